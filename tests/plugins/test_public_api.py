"""The bundled plugins import only what a stranger's may."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[2] / "plugins"
PUBLIC = ("ftmv", "ftmv.io", "ftmv.fieldtrip", "ftmv.testing")


def private_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names = (each.name for each in node.names)
            yield from (name for name in names if name.startswith("ftmv.") and name not in PUBLIC)
        elif isinstance(node, ast.ImportFrom) and str(node.module).split(".")[0] == "ftmv":
            module = import_module("ftmv._names" if node.module == "ftmv" else node.module)
            public = module.__all__ if node.module in PUBLIC else []
            yield from (f"{node.module}.{a.name}" for a in node.names if a.name not in public)


@pytest.mark.parametrize(
    "plugin", ["ftmv_sklearn", "ftmv_mne", "ftmv_matlab", "ftmv_torch", "template/src"]
)
def test_a_plugin_imports_public_names_only(plugin):
    paths = list((PLUGINS / plugin).rglob("*.py"))
    assert paths and [name for path in paths for name in private_imports(path)] == []
