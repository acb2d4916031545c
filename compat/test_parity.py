"""The parity cases: what a user types, and the numbers that the original (or its correction) gives.

A check passes if the squeezed shapes agree, NaN and inf coincide, and the largest error is within
atol + rtol * max|expected|. Cases on the 69digits data are read beside it, where it is present.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io

FOLDER = Path(__file__).parent / "cases"
ON_REAL_DATA = [
    "cv-proportion-exact",
    "digits-svm",
    "digits-naive",
    "digits-filterer-klr",
    "digits-gridsearch",
    "digits-nested-gridsearch",
    "digits-searchlight",
    "digits-reconstruction",
    "glmnet-69digits",
    "blogreg-69digits",
    "blogreg-69digits-coupled",
    "sopls-69digits-reconstruction",
]


# Some cases stop a solver after a few steps, to compare it there.
pytestmark = pytest.mark.filterwarnings("ignore:.*(has not converged|More than pmax):UserWarning")


def cases_in(folder):
    return [case for path in sorted(folder.glob("*.json")) for case in json.loads(path.read_text())]


def read(path):
    def as_users_hold_it(value):
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            return value
        return value.ravel() if value.ndim == 2 and 1 in value.shape else value

    return {name: as_users_hold_it(value) for name, value in scipy.io.loadmat(path).items()}


def run(case, folder):
    scope = {"np": np, **read(folder / case["input"])}
    exec("from ftmv import *\n" + case["python"], scope)
    expected = read(folder / case["expected"])
    for check in case["checks"]:
        got, want = (
            np.squeeze(np.asarray(each[check["name"]], float)) for each in (scope, expected)
        )
        if got.size == want.size == 0:
            continue
        assert got.shape == want.shape, check["name"]
        if check.get("up_to") == "column-sign":
            got = got * np.where((got * want).sum(axis=0) < 0, -1, 1)
        allowed = check["atol"] + check["rtol"] * abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=allowed, err_msg=check["name"])


@pytest.mark.parametrize("case", cases_in(FOLDER), ids=lambda case: case["id"])
def test_synthetic_case(case):
    run(case, FOLDER)


@pytest.mark.parametrize("name", ON_REAL_DATA)
def test_case_on_69digits(name, shared):
    folder = shared / "fmm" / "cases"
    (case,) = (each for each in cases_in(folder) if each["id"] == name)
    if name == "digits-filterer-klr":
        # The original averaged the folds' ten weights, though they were those of different voxels.
        case["python"] += """
own = [a.mvmethods[2].primal for a in m.mva]
traced = np.zeros((len(own), X.shape[1]))
for row, a, weights in zip(traced, m.mva, own):
    row[a.mvmethods[1].subset.astype(int) - 1] = weights
np.testing.assert_allclose(w, traced.mean(axis=0))
w = np.mean(own, axis=0)"""
    run(case, folder)
