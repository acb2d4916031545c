import json
import shlex

import pytest

from ftmv.cli import main


class Command:
    """Runs `ftmv ...` in this process, in an empty folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, status=0):
        try:
            found = main(shlex.split(line))
        except SystemExit as stop:
            found = stop.code
        printed = self._capsys.readouterr()
        assert found == status, printed.err
        return printed

    def json(self, line):
        return json.loads(self(f"{line} --json").out)

    def error(self, line, status=1):
        printed = self(line, status)
        assert printed.out == "" and printed.err.count("\n") == 1, printed
        return printed.err


@pytest.fixture
def ftmv(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)
