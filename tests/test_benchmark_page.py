"""The benchmarks' tables are rewritten row by row, and nothing else on the page changes."""

import pytest

from benchmarks.page import put, table_of

PAGE = "Before\n\n<!-- a -->\n<!-- /a -->\n\n<!-- b -->\n<!-- /b -->\n\nAfter\n"


@pytest.fixture
def page(tmp_path):
    path = tmp_path / "page.md"
    path.write_text(PAGE)
    put(path, "a", [{"Work": "svm", "Time": "1"}, {"Work": "svm, wide", "Time": "2"}])
    return path


def with_table(*lines):
    return PAGE.replace("<!-- /a -->", "\n".join(["", *lines, "", "<!-- /a -->"]))


def test_a_row_is_replaced_in_place_and_a_new_one_comes_last(page):
    put(page, "a", [{"Work": "lda", "Time": "3"}, {"Work": "svm", "Time": "4"}])
    rows = "| svm | 4 |", "| svm, wide | 2 |", "| lda | 3 |"
    assert page.read_text() == with_table("| Work | Time |", "|---|---|", *rows)


def test_a_whole_run_drops_the_rows_that_no_longer_exist(page):
    put(page, "a", [{"Work": "lda", "Time": "3"}], keep_others=False)
    assert page.read_text() == with_table("| Work | Time |", "|---|---|", "| lda | 3 |")


def test_rows_of_other_columns_are_not_mixed_in(page):
    put(page, "a", [{"Work": "lda", "Peak": "3"}])
    assert page.read_text() == with_table("| Work | Peak |", "|---|---|", "| lda | 3 |")


def test_a_table_reads_back_with_its_empty_cells(page):
    lines = [{"Work": "lda", "Peak": ""}, {"Work": "svm", "Peak": "3"}]
    put(page, "a", lines)
    assert (table_of(page, "a"), table_of(page, "b")) == (lines, [])


def test_a_missing_table_is_named(page):
    with pytest.raises(ValueError, match="<!-- c -->"):
        put(page, "c", [{"Work": "lda"}])
