"""The machine, start-up time, peak memory, growth with size and Ctrl-C. Needs Linux or macOS.

Each figure comes from a new process. Memory is that whole process's peak, data included.
"""

import contextlib
import platform
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib import metadata
from pathlib import Path

from harness import CORES, Figure, duration, megabytes, scratch, whole_process
from inputs import shape_text
from threadpoolctl import ThreadpoolController

PACKAGES = (
    "numpy scipy numba torch scikit-learn mne nilearn pyriemann braindecode hmmlearn statsmodels"
)
# Each job prints the seconds that it took, after its imports and data.
CLOCKED = """
import time, numpy as np, ftmv
Y = np.arange({ntrials}) % 2
X = np.random.default_rng(0).standard_normal(({nfeatures}, {ntrials})).T
X = X if "{order}" == "F" else X.T.reshape({ntrials}, -1)
{job}
print("ready", flush=True)
start = time.perf_counter()
run()
print(time.perf_counter() - start)
"""
VALIDATION = """
cv = ftmv.ft_mv_crossvalidator(mva=[ftmv.ft_mv_standardizer, ftmv.ft_mv_svm])
run = lambda: cv.train(X, Y).model
"""
PEER = """
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
peer = make_pipeline(StandardScaler(), SVC(kernel="linear"))
run = lambda: cross_validate(peer, X, Y, cv=10, return_estimator=True)
"""
SEARCHLIGHT = """
validator = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_{method}, nfolds=5, sigtest="mcnemar")
light = ftmv.ft_mv_searchlight(indims=[10, 10, 10], radius={radius}, validator=validator)
light.train(X[:, :1000], Y)
light.indims = [25, 20, X.shape[1] // 500]
run = lambda: light.train(X, Y).model()
"""
BLOGREG = """
distances = np.square(np.indices((37, 37, 37)) - 18).sum(axis=0)
mask = distances <= np.sort(distances, axis=None)[X.shape[1] - 1]
X[:, distances.T[mask.T] < 10] += Y[:, None] / 2
run = lambda: ftmv.ft_mv_blogreg(mask=mask, coupling=10, scale=0.01).train(X, Y)
"""
REGION_NET = """
net = ftmv.ft_mv_{method}(regions=[150] * (X.shape[1] // 150), epochs=1, device="cpu")
net.train(X[:20], Y[:20])
run = lambda: net.train(X, Y)
"""
# The first analysis, on a corner of the data, only compiles.
GROWTH = """
Y = np.random.default_rng(1).permutation(np.arange(len(X)) % {nclasses})
cv = ftmv.ft_mv_crossvalidator(mva={mva}, nfolds={nfolds}, compact=True)
analysis, X = {analysis}, X.reshape(len(X), -1, {ntimes})
analysis.train(X[Y < 3, :, :2], Y[Y < 3])
run = lambda: analysis.train({data})
"""
FIRST_MAP = """
import numpy as np, ftmv
X, Y = np.random.default_rng(0).standard_normal((40, 8, 10)), np.arange(40) % 2
over_time = ftmv.ft_mv_timeresolved(ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_lda))
ftmv.ft_mv_permutation(over_time, nperm=100, correctm="cluster").train(X, Y)
"""


def machine() -> list[dict[str, str]]:
    processor, versions = platform.machine(), [f"Python {platform.python_version()}"]
    with contextlib.suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    for name in PACKAGES.split():
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    libraries = ThreadpoolController().select(user_api="blas").info()
    kernels = [
        f"{each['internal_api']} for {each.get('architecture', 'any')}" for each in libraries
    ]
    return [
        {"Part": "Machine", "Used": f"{CORES} cores of {processor}, {platform.system()}"},
        {"Part": "BLAS", "Used": ", ".join(sorted(set(kernels)))},
        {"Part": "Software", "Used": ", ".join(versions)},
    ]


def start_up(title: str, *arguments: str) -> list[dict[str, str]]:
    """The first run has an empty cache of compiled code."""
    run = partial(whole_process, *arguments, score=len, NUMBA_CACHE_DIR=str(scratch()))
    first, *later = (run().seconds for _ in range(4))
    return [{"Whole process": title, "First": duration(first), "Later": duration(min(later))}]


def memory(title: str, job: str, ntrials: int, nfeatures: int, order: str) -> list[dict[str, str]]:
    code = CLOCKED.format(ntrials=ntrials, nfeatures=nfeatures, order=order, job=job)
    run = whole_process("-c", code, score=lambda output: float(output.split()[-1]))
    return [memory_line(title, run.score, 8 * ntrials * nfeatures, run.peak)]


def memory_line(title: str, seconds: float, nbytes: int, peak: float) -> dict[str, str]:
    sizes = {"Data MB": megabytes(nbytes), "Peak MB": megabytes(peak)}
    return {
        "Work": title,
        "Time": duration(seconds),
        **sizes,
        "Peak / data": f"{peak / nbytes:.2f}",
    }


def growth_jobs() -> Iterator[tuple[str, str, int, int, str]]:
    """Yield analyses at a usual and at ten times that number of classes, folds or subjects."""
    usual = {"nclasses": 2, "mva": "ftmv.ft_mv_lda()", "nfolds": 5, "ntimes": 10, "data": "X, Y"}
    usual["analysis"] = "ftmv.ft_mv_timeresolved(cv)"

    def job(title: str, ntrials: int, nfeatures: int, **options: object) -> tuple:
        return title, GROWTH.format(**usual | options), ntrials, nfeatures, "C"

    pairs = {"mva": "ftmv.ft_mv_one_against_one(mva=ftmv.ft_mv_svm())", "analysis": "cv"}
    for n in (20, 200):
        yield job(f"one-against-one svm, {n} classes", 10 * n, 60, nclasses=n, **pairs)
    test = "ftmv.ft_mv_permutation(cv, nperm=100)"
    for n in (100, 1000):
        yield job(f"100 permutations of lda, {n} classes", 10 * n, 60, nclasses=n, analysis=test)
    for n in (300, 3000):
        yield job("leave-one-out lda over time", n, 320, nfolds="np.inf")
    for n in (10, 100):
        data = f"np.split(X, {n}), np.split(Y, {n})"
        yield job(f"lda over time, {n} subjects", 200 * n, 3200, ntimes=100, data=data)
    yield job("lda over 100 times, 1,800 classes", 21_600, 1700, nclasses=1800, ntimes=100)


def time_to_stop() -> list[dict[str, str]]:
    job = SEARCHLIGHT.format(method="svm", radius=3)
    code = "import signal; signal.signal(2, signal.default_int_handler)"
    code += CLOCKED.format(ntrials=200, nfeatures=200_000, order="F", job=job)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        child.stdout.readline()
        time.sleep(3)
        assert child.poll() is None
        start = time.perf_counter()
        child.send_signal(signal.SIGINT)
        child.wait()
        assert child.returncode == -signal.SIGINT, child.returncode
    seconds = duration(time.perf_counter() - start)
    return [{"Work": "svm searchlight, 200 x 200,000", "From Ctrl-C to exit": seconds}]


def rows() -> Iterator[Figure]:
    yield Figure("machine", "the machine", machine)
    for title, *arguments in [
        ("`import ftmv`", "-c", "import ftmv"),
        ("`from ftmv import *`", "-c", "from ftmv import *"),
        ("`ftmv demo`", "-m", "ftmv", "demo"),
        ("`ftmv compile`", "-m", "ftmv", "compile"),
        ("A small cluster test of lda over time", "-c", FIRST_MAP),
    ]:
        yield Figure("start-up", title, partial(start_up, title, *arguments))
    yield Figure("interrupt", "Ctrl-C", time_to_stop)
    jobs = [
        ("standardizer + svm, row-major", VALIDATION, 216, 164_000, "C"),
        ("standardizer + svm, column-major", VALIDATION, 216, 164_000, "F"),
        ("scikit-learn's scaler + SVC, keeping the models", PEER, 216, 164_000, "C"),
        ("blogreg, coupled", BLOGREG, 200, 20_005, "C"),
    ]
    for method, radius, nvoxels in [("naive", 2, 20_000), ("svm", 2, 10_000), ("lda", 3, 4000)]:
        title = f"searchlight with selection, {method}, radius {radius}"
        job = SEARCHLIGHT.format(method=method, radius=radius)
        # Column-major, as MAT files load, which costs ftmv a copy.
        jobs += [(title, job, 200, times * nvoxels, "F") for times in (1, 10)]
    for method in ("vqvae", "mixer"):
        job = REGION_NET.format(method=method)
        jobs += [(f"{method}, an epoch", job, ntrials, 4500, "C") for ntrials in (200, 2000)]
    for name, job, ntrials, nfeatures, order in [*jobs, *growth_jobs()]:
        title = f"{name}, {shape_text([ntrials, nfeatures])}"
        yield Figure("memory", title, partial(memory, title, job, ntrials, nfeatures, order))
