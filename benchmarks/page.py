"""The tables of a Markdown page, each between the comments <!-- name --> and <!-- /name -->."""

import re
from collections.abc import Sequence
from pathlib import Path

Line = dict[str, str]


def put(page: Path, table: str, lines: Sequence[Line], keep_others: bool = True) -> None:
    """Write lines into a table. Each replaces, in place, the line with the same first cell."""
    text = page.read_text("utf-8")
    found = re.search(rf"<!-- {table} -->\n(.*?)<!-- /{table} -->", text, re.DOTALL)
    if found is None:
        raise ValueError(f"{page} needs the lines <!-- {table} --> and <!-- /{table} -->.")
    header = formatted(list(lines[0]))
    old = found[1].strip().splitlines()
    kept = old[2:] if keep_others and old[:1] == [header] else []
    new = [formatted(list(line.values())) for line in lines]
    by_name = {each.split(" | ")[0]: each for each in kept + new}
    body = "\n".join([header, "|---" * len(lines[0]) + "|", *by_name.values()])
    # Replaced in one step, so that an interruption cannot leave half a page.
    draft = page.with_suffix(".draft")
    draft.write_text(f"{text[: found.start(1)]}\n{body}\n\n{text[found.end(1) :]}", "utf-8")
    draft.replace(page)


def table_of(page: Path, table: str) -> list[Line]:
    """Return the lines of a table."""
    body = page.read_text("utf-8").partition(f"<!-- {table} -->")[2].partition("<!--")[0]
    rows = [[cell.strip() for cell in row.split("|")[1:-1]] for row in body.strip().splitlines()]
    return [dict(zip(rows[0], row, strict=True)) for row in rows[2:]]


def formatted(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
