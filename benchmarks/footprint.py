"""Start-up time, peak memory, growth with size and Ctrl-C: python benchmarks/footprint.py

Each figure comes from a new process. Memory is that whole process's peak, data included.
Needs Linux or macOS.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time

import psutil

VALIDATION = """
import numpy as np, ftmv
X = np.random.default_rng(0).standard_normal((164_000, 216)).T
X = X if "{order}" == "F" else X.T.reshape(216, -1)
mva = [ftmv.ft_mv_standardizer, ftmv.ft_mv_svm]
ftmv.ft_mv_crossvalidator(mva=mva).train(X, np.arange(216) % 2).model
print(X.nbytes)
"""
PEER = """
import numpy as np
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
X = np.random.default_rng(0).standard_normal((216, 164_000))
peer = make_pipeline(StandardScaler(), SVC(kernel="linear"))
cross_validate(peer, X, np.arange(216) % 2, cv=10, return_estimator=True)
print(X.nbytes)
"""
SEARCHLIGHT = """
import time, numpy as np, ftmv
# Column-major, as MAT files load, which costs ftmv a copy.
X, Y = np.random.default_rng(0).standard_normal(({nvoxels}, 200)).T, np.arange(200) % 2
validator = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_{method}, nfolds=5, sigtest="mcnemar")
indims = [50, 40, {nvoxels} // 2000]
light = ftmv.ft_mv_searchlight(indims=indims, radius={radius}, validator=validator)
small = light.fresh()
small.indims = [10, 10, 10]
small.train(X[:, :1000], Y)
print("ready", flush=True)
start = time.perf_counter()
light.train(X, Y).model()
print(X.nbytes, time.perf_counter() - start)
"""


def seconds(arguments: list[str], **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments],
        check=True,
        capture_output=True,
        env={**os.environ, **environment},
    )
    return time.perf_counter() - start


def peak(code: str) -> tuple[float, list[float]]:
    """Return the peak in bytes, and the numbers on the last line of output."""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        lines = child.stdout.readlines()
        usage = os.wait4(child.pid, 0)[2]
    return usage.ru_maxrss * (1 if psutil.MACOS else 1024), [float(x) for x in lines[-1].split()]


def time_to_stop() -> float:
    code = "import signal; signal.signal(2, signal.default_int_handler)"
    code += SEARCHLIGHT.format(nvoxels=200_000, method="svm", radius=3)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        child.stdout.readline()
        time.sleep(3)
        assert child.poll() is None
        start = time.perf_counter()
        child.send_signal(signal.SIGINT)
        child.wait()
        assert child.returncode == -signal.SIGINT, child.returncode
    return time.perf_counter() - start


def main() -> None:
    print("| Measure | Result |\n|---|---|")
    importing = min(seconds(["-c", "import ftmv"]) for _ in range(5))
    print(f"| `python -c 'import ftmv'` | {importing:.3f} s |")
    with tempfile.TemporaryDirectory() as cache:
        first, *later = (seconds(["-m", "ftmv", "demo"], NUMBA_CACHE_DIR=cache) for _ in range(4))
    print(f"| `ftmv demo`: first, with compiling; later | {first:.1f} s; {min(later):.2f} s |")
    for name, code in [
        ("row-major", VALIDATION.format(order="C")),
        ("column-major", VALIDATION.format(order="F")),
        ("scikit-learn, keeping its folds' models", PEER),
    ]:
        used, (size,) = peak(code)
        print(
            f"| 10-fold standardizer + svm, 216 x 164,000, {name} | {used / size:.2f} x the data |",
            flush=True,
        )
    for method, radius in ("naive", 2), ("svm", 2), ("lda", 3):
        for nvoxels in 20_000, 200_000:
            used, (size, took) = peak(
                SEARCHLIGHT.format(nvoxels=nvoxels, method=method, radius=radius)
            )
            print(
                f"| Searchlight with selection, {method}, radius {radius}, 200 x {nvoxels:,} "
                f"({size / 1e6:.0f} MB) | {took:.1f} s, {used / 1e6:.0f} MB |",
                flush=True,
            )
    print(f"| From Ctrl-C to exit, in a searchlight | {time_to_stop():.2f} s |")


if __name__ == "__main__":
    main()
