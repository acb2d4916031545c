"""Solvers are compiled piece by piece and partly in a second process, and survive its failures."""

import os
import pty
import subprocess
import sys

import pytest

from ftmv.cli import main

SOLVE = """
import numpy as np
from ftmv.solvers.compile import blas, emitter, linking
{before}
A = np.array([[4.0, 2.0], [2.0, 10.0]])
print(blas.cholesky(A, 2), *A[np.triu_indices(2)], linking.Solver.is_supported)
{after}
"""
SOLVED = ["True", "2.0", "1.0", "3.0"]


def run(folder, before="", after="", **more):
    command = [sys.executable, "-W", "error", "-c", SOLVE.format(before=before, after=after)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    return subprocess.check_output(command, env=environment, text=True, **more).split()


def test_callees_are_kept_for_other_callers_and_the_terminal_is_told_once(tmp_path):
    ours, theirs = pty.openpty()
    assert run(tmp_path, stderr=theirs) == [*SOLVED, "True"]
    assert os.read(ours, 1000).decode().count("compiling") == 1
    other = "from ftmv.solvers.compile import tiles as t; blas.padded_cholesky(np.eye(16), 16)\n"
    other += "s = t.factorise.bodies.stats; print(len(s.cache_hits), len(s.cache_misses))"
    assert run(tmp_path, after=other) == [*SOLVED, "True", "1", "0"]


def test_memory_is_freed_by_the_plain_counts(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_NRT_STATS", "1")
    count = "from numba.core.runtime import rtsys; s = rtsys.get_allocation_stats()\n"
    count += "print(s.mi_alloc > 1, s.mi_alloc - s.mi_free)"
    assert run(tmp_path, after=count) == [*SOLVED, "True", "True", "0"]


@pytest.mark.parametrize(
    ("before", "is_supported"),
    [
        ("import sys; sys.executable = '/no/such/python'", "True"),
        ("import os; emitter._process(os.getpid()).kill()", "True"),
        ("del linking._Library.close", "False"),
    ],
    ids=["no second process", "it dies", "numba has changed"],
)
def test_a_failure_only_costs_time(before, is_supported, tmp_path):
    assert run(tmp_path, before) == [*SOLVED, is_supported]


def test_a_greeting_at_start_up_is_not_taken_for_machine_code(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('This-is-a-cluster')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    alive = "import os; print(emitter._process(os.getpid()).poll())"
    assert run(tmp_path, after=alive, timeout=120)[-6:] == [*SOLVED, "True", "None"]


def test_a_users_function_that_calls_a_solver_runs_twice(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(
        "import ftmv\nfrom ftmv.solvers.compile.blas import cholesky\n"
        "@ftmv.compiled\ndef is_definite(A):\n    return cholesky(A, len(A))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for _ in range(2):
        assert run(tmp_path, "import own; print(own.is_definite(np.eye(3)))")[0] == "True"


def test_compile_needs_a_folder(monkeypatch, tmp_path, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setattr("ftmv.solvers.compile.cache.folders", lambda: [tmp_path / "file" / "in"])
    assert main(["compile"]) == 1
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


@pytest.mark.slow
def test_after_compile_the_usual_analyses_compile_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert str(tmp_path) in subprocess.check_output(
        [sys.executable, "-m", "ftmv", "compile"], text=True
    )
    kept = set(tmp_path.rglob("*"))
    subprocess.check_call([sys.executable, "-m", "ftmv", "demo"])
    subprocess.check_call([sys.executable, "benchmarks/first_run.py"])
    assert set(tmp_path.rglob("*")) == kept
