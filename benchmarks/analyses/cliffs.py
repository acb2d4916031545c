"""One step off the tuned rows: many classes, other steps, and folds that are drawn again.

With `average`, MNE gets pseudo-trials that were made before the split, so the scores differ.
The release of commit 38afb4d is a peer only where ftmv is not yet as much faster as it should be.
"""

import subprocess
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pipelines
from analyses import over_time, searchlight
from harness import (
    CORES,
    Race,
    Row,
    Run,
    Unavailable,
    least_arithmetic,
    on_threads,
    scratch,
    whole_process,
)
from inputs import shape_text, simulate
from pipelines import SHRINKAGE_LDA, Pair, scaled
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import ftmv

CHECKOUT = Path(__file__).resolve().parents[2]
TIME_BY_TIME = """
import time, warnings, numpy as np, ftmv
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
X, Y = rng.standard_normal((300, 64, 200)), rng.permutation(300) % 2 + 1
cv = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_lda(), nfolds=5, metric="auc")
test = ftmv.ft_mv_permutation(ftmv.ft_mv_timeresolved(cv, generalize=True), correctm="cluster")
test.nperm = 100
test.train(X[..., :4], Y)
start = time.perf_counter()
print(test.train(X, Y).value.mean(), time.perf_counter() - start)
"""


@cache
def release() -> dict[str, str]:
    """Return the environment in which Python imports the release."""
    folder = scratch()
    archive = subprocess.run(
        ["git", "archive", "38afb4d", "ftmv"], cwd=CHECKOUT, capture_output=True
    )
    if archive.returncode:
        raise Unavailable("the release is not in this checkout's history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}


def first_run() -> Race:
    def run(**environment: str) -> Run:
        with on_threads(CORES):
            script = CHECKOUT / "benchmarks" / "first_run.py"
            return whole_process(script, NUMBA_CACHE_DIR=str(scratch()), **environment)

    return Race(run, {"release": lambda jobs: run(**release())}, one_thread=True)


def time_by_time() -> Race:
    def run(**environment: str) -> Run:
        found = whole_process("-c", TIME_BY_TIME, score=str.split, **environment)
        return Run(float(found.score[1]), float(found.score[0]), found.peak)

    return Race(run, {"release": lambda jobs: run(**release())}, one_thread=True)


def pairs(method: Any, X: Any) -> Pair:
    ours = [ftmv.ft_mv_standardizer, ftmv.ft_mv_one_against_one(mva=method)]
    return ours, scaled(SVC=SVC(kernel="linear", C=5 / X.shape[1]))


def pca_lda(X: Any) -> Pair:
    ours = [ftmv.ft_mv_standardizer, ftmv.ft_mv_pca(proportion=30), ftmv.ft_mv_lda]
    return ours, scaled(**{"PCA, LDA": make_pipeline(PCA(30), SHRINKAGE_LDA)})


def many_classes(method: Any, nclasses: int, ntimes: int) -> Race:
    n, build = 20 * nclasses, partial(pairs, method)
    X, Y = simulate(n, 128 * ntimes, 4 * ntimes**0.5, nclasses)
    if ntimes == 1:
        race, nfolds = pipelines.validated(lambda: (X, Y), build), 10
    else:
        race, nfolds = over_time.race(lambda: (X.reshape(n, 128, -1), Y), build), 5
    nproblems = nfolds * nclasses * (nclasses - 1) // 2
    return race._replace(floor=ntimes * (n * n * 128 + least_arithmetic(36, 36, nproblems)))


def shuffled_epochs(shape: tuple[int, int, int], is_even: bool = True) -> tuple[Any, Any]:
    X, Y = over_time.epochs(shape)
    order = np.random.default_rng(0).permutation(len(X))
    order = order if is_even else order[(Y[order] == 1) | (np.arange(len(X)) % 3 > 0)]
    return X[order], Y[order]


def betas(build: Any, nclasses: int) -> Race:
    """Twelve runs of eight betas, of which one run is left out at a time."""
    mask = searchlight.ball(10)
    X, Y = simulate(96, int(mask.sum()), 6, nclasses)
    runs = np.arange(96) // 8
    return searchlight.race(X, Y, build(X[:, :33]), mask, 2, nsampled=20, nperm=200, runs=runs)


def rows() -> Iterator[Row]:
    for k in (24, 92):
        title = f"pairwise svm, {k} classes, {shape_text([20 * k, 128])}"
        yield Row(title, 3, partial(many_classes, ftmv.ft_mv_svm, k, 1))
        for name, method in [("svm", ftmv.ft_mv_svm), ("lda", ftmv.ft_mv_lda)]:
            title = f"timeresolved, pairwise {name}, {k} classes, {shape_text([20 * k, 128, 10])}"
            yield Row(title, 5, partial(many_classes, method, k, 10))
    meg, eeg = (400, 306, 100), (300, 64, 200)
    for title, build, shape, nperm, options in [
        ("timeresolved, lda", pipelines.lda, meg, 0, None),
        ("timeresolved, standardizer + pca + lda", pca_lda, meg, 0, None),
        ("timeresolved, leave-one-out lda", pipelines.lda, eeg, 0, {"nfolds": np.inf}),
        ("20 permutations, timeresolved, lda, 5 repeats", pipelines.lda, eeg, 20, {}),
        ("20 permutations, timeresolved, lda, balance", pipelines.lda, eeg, 20, {"balance": True}),
        ("20 permutations, timeresolved, lda, average", pipelines.lda, eeg, 20, {"average": 5}),
    ]:
        data = partial(shuffled_epochs, shape, "balance" not in title)
        options = {"nfolds": 5, "repeats": 5} | options if nperm else options
        prepare = partial(over_time.race, data, build, nperm=nperm, options=options)
        yield Row(f"{title}, {shape_text(shape)}", 2, prepare)
    for title, build, k in [("8-class lda", pipelines.lda, 8), ("svm", pipelines.svm, 2)]:
        title = f"200 permutations, searchlight by run, {title}, 96 betas"
        yield Row(title, 2, partial(betas, build, k))
    title = f"100 permutations, time x time, AUC, clusters, {shape_text(eeg)}"
    yield Row(title, 2, time_by_time, "command line")
    yield Row("a first run of four analyses, on all cores", 2.5, first_run, "command line")
