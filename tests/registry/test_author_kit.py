"""The template and the authors' page, laid out as pip would install them."""

import inspect
import json
import re
import shutil
import tomllib
from pathlib import Path

import ftmv
from ftmv.testing import suite
from tests.registry.installing import declare, run

ROOT = Path(__file__).parents[2]
TEMPLATE = ROOT / "plugins" / "template"
PAGE = (ROOT / "docs" / "writing-methods.md").read_text(encoding="utf-8")


def declare_project(folder, source):
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    declare(folder, project["name"], project["entry-points"]["ftmv"], project["version"])


def test_the_template_passes_its_own_tests(tmp_path):
    shutil.copytree(TEMPLATE / "src", tmp_path, dirs_exist_ok=True)
    declare_project(tmp_path, TEMPLATE)
    run(["-m", "pytest", "-p", "no:cacheprovider", TEMPLATE], tmp_path)


def test_the_page_leads_from_an_empty_folder_to_the_command_line(tmp_path):
    (tmp_path / "ftmv_means").mkdir()
    (tmp_path / "ftmv_means" / "__init__.py").touch()
    for name, text in re.findall(r"```\w+\n# (\S+\.(?:py|toml))\n(.*?)```", PAGE, re.DOTALL):
        with (tmp_path / name).open("a") as file:
            file.write(text)
    declare_project(tmp_path, tmp_path)
    listed = [line.split() for line in run(["-m", "ftmv", "methods"], tmp_path).stdout.splitlines()]
    assert re.search(r"```text\n(.*)", PAGE)[1].split() in listed
    X, Y = ftmv.testing.example_data()
    ftmv.save(tmp_path / "data.mat", X=X, Y=Y)
    options = ["--mva", "ft_mv_means", "--metric", "worst", "--sigtest", "midp", "--json"]
    done = run(["-m", "ftmv", "crossvalidate", tmp_path / "data.mat", *options], tmp_path)
    scores = json.loads(done.stdout)
    assert scores["performance"] > 0.8 and scores["pvalue"] < 0.001


def test_the_page_explains_every_trait_and_check():
    annotations = inspect.get_annotations(ftmv.ft_mv_method)
    traits = [name for name, kind in annotations.items() if "ClassVar" in str(kind)]
    names = [name for name in [*traits, *suite._BY_NAME] if not name.startswith("_")]
    assert [name for name in names if f"| `{name}` |" not in PAGE] == []
