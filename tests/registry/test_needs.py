"""Whether a toolbox is there, and the command that adds it."""

import json
import sys
from types import SimpleNamespace

import pytest

from ftmv import Needs, PluginError, require


@pytest.fixture
def toolboxes(plugin, tmp_path):
    """A package with a module, which fails on import, and a folder that is no package."""
    for folder in "box", "only_m_files":
        (tmp_path / folder).mkdir()
    (tmp_path / "box" / "__init__.py").write_text("raise OSError('no library')")
    (tmp_path / "box" / "engine.py").touch()


@pytest.mark.parametrize(
    ("module", "is_there"),
    [
        ("box", True),
        ("box.engine", True),
        ("json.tool", True),
        ("box.other", False),
        ("box.engine.deeper", False),
        ("absent.engine", False),
        ("only_m_files", False),
        ("only_m_files.engine", False),
    ],
)
def test_a_module_is_found_without_importing_it(toolboxes, module, is_there):
    assert Needs(module).installed() == (module if is_there else None)
    assert "box" not in sys.modules


def test_the_first_alternative_that_works_is_taken(toolboxes):
    assert require(Needs("absent") | Needs("box") | Needs("json") | Needs("sys")) is json
    with pytest.raises(PluginError, match="Mine needs box, which is installed.*no library"):
        require(Needs("absent") | Needs("box"), user="Mine")
    with pytest.raises(PluginError, match="absent.a or gone, .*pip install absent, or get gone$"):
        require(Needs("absent.a") | Needs("gone", install="get gone"))


def test_an_extra_is_installed_from_where_ftmv_was(monkeypatch, tmp_path):
    folder = tmp_path / "my ftmv"
    folder.mkdir()
    git = {"url": "https://example.org/ftmv.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    anywhere = '".[torch]" in a checkout of ftmv'
    for source, expected in [
        ({"url": folder.as_uri(), "dir_info": {"editable": True}}, f'-e "{folder}[torch]"'),
        ({"url": folder.as_uri(), "dir_info": {}}, f'"{folder}[torch]"'),
        (git, '"ftmv[torch] @ git+https://example.org/ftmv.git@abc"'),
        ({"url": (folder / "moved").as_uri(), "dir_info": {}}, anywhere),
        ({"url": (folder / "ftmv.whl").as_uri(), "archive_info": {}}, anywhere),
    ]:
        installed = SimpleNamespace(read_text=lambda _, source=source: json.dumps(source))
        monkeypatch.setattr("ftmv.registry.needs.distribution", lambda _, d=installed: d)
        with pytest.raises(PluginError) as caught:
            require("absent", extra="torch")
        assert str(caught.value).endswith(f"Add it with: pip install {expected}")
