import importlib
import sys
import textwrap

import pytest

import ftmv
from ftmv.io.models import codecs
from ftmv.registry import discovery, lookup
from tests.registry.installing import install, offering


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Return a function that installs a plugin for this test, with `code` in <package>_code."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = set(vars(ftmv))

    def forget():
        for cached in (discovery._discovered, lookup._imported, lookup._converted_package):
            cached.cache_clear()
        importlib.invalidate_caches()

    def add(package="mine", code="", hook=None, **answers):
        (tmp_path / f"{package}_code.py").write_text(textwrap.dedent(code))
        install(tmp_path, package, hook or offering(**answers))
        forget()

    yield add
    forget()
    for name, module in list(sys.modules.items()):
        if str(vars(module or sys).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
    for name in set(vars(ftmv)) - names:
        if name.startswith("ft_mv_"):
            delattr(ftmv, name)
    for table in (codecs.BY_NAME, codecs.BY_TYPE):
        for key in [key for key, codec in table.items() if codec.name.startswith("mine.")]:
            del table[key]


@pytest.fixture
def command(capsys):
    """Return a function that runs `ftmv ...` in this process, and gives what it printed."""
    from ftmv.cli import main

    def run(*arguments, status=0):
        found, printed = main(arguments), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
