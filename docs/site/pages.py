"""MkDocs hooks. The site has the checkout's layout, so that links work in both."""

import re
import runpy
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
REFERENCE = "docs/reference.md"
_INCLUDED = [
    "*.md",
    "LICENSE",
    "docs/**/*.md",
    "docs/images/*",
    "docs/site/*.css",
    "compat/*.md",
    "examples/*.py",
    "benchmarks/**/*.py",
    "benchmarks/results.md",
]


def on_config(config: Any) -> None:
    """Take the navigation from the README's list of pages."""
    manual = (ROOT / "README.md").read_text("utf-8").partition("\n## Manual\n")[2]
    rows = re.findall(r"^\| ([^|\[]+) \| (.*\]\(.*) \|$", manual, re.MULTILINE)
    config.nav = [{"Home": "README.md"}] + [
        {section: [{title: page} for title, page in re.findall(r"\[(.+?)\]\((.+?\.md)\)", links)]}
        for section, links in rows
    ]


def on_files(files: Files, config: Any) -> Files:
    """Replace the pages of the folder docs by those of the whole checkout."""
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = sorted(path for pattern in _INCLUDED for path in ROOT.glob(pattern))
    where = str(ROOT), config.site_dir, config.use_directory_urls
    return Files(theme + [File(path.relative_to(ROOT).as_posix(), *where) for path in paths])


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Fill the reference page from the docstrings."""
    if page.file.src_uri != REFERENCE:
        return markdown
    return markdown + runpy.run_path(str(Path(__file__).with_name("reference.py")))["reference"]()
