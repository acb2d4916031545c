"""Comparing loaded values exactly, and running Octave."""

import shutil
import subprocess
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse

from ftmv.io import Opaque


def assert_same(first, second, where="value"):
    """Assert equal types, shapes, dtypes and values, at every depth."""
    assert type(first) is type(second), where
    assert getattr(first, "shape", None) == getattr(second, "shape", None), where
    if isinstance(first, Mapping):
        assert set(first) == set(second), where
        for name in first:
            assert_same(first[name], second[name], f"{where}.{name}")
    elif isinstance(first, list):
        assert getattr(first, "fields", None) == getattr(second, "fields", None), where
        for index, pair in enumerate(zip(first, second, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(first, Opaque):
        assert (first.classname, first.problem) == (second.classname, second.problem), where
    elif isinstance(first, pd.DataFrame):
        assert first.to_csv() == second.to_csv(), where
    elif isinstance(first, pd.Categorical):
        assert list(first.categories) == list(second.categories), where
        np.testing.assert_array_equal(first.codes, second.codes, where)
    elif issparse(first):
        np.testing.assert_array_equal(first.toarray(), second.toarray(), where, strict=True)
    elif isinstance(first, str):
        assert first == second, where
    else:
        np.testing.assert_array_equal(first, second, where, strict=True)


def octave(script, folder):
    """Run a script in a folder, and return the lines that it prints."""
    if shutil.which("octave") is None:
        pytest.skip("Octave is not installed")
    (folder / "job.m").write_text(script, encoding="utf-8")
    command = ["octave", "--no-gui", "--no-window-system", "--norc", "--quiet", "job.m"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
