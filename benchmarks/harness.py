"""What a benchmark script declares, and the clocks that time it.

A script has a function `rows`, which yields a Row for each race and a Figure for each result that
has no peer. run.py runs them.
"""

import atexit
import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import ftmv
from ftmv.parallel.threads import core_count, thread_count

CORES = core_count()
# The seconds for which a short job is repeated.
PATIENCE = 0.25
# run.py's options travel in the environment, so that they reach every process.
USES_CPU_TIME = "FTMV_BENCHMARK_CPU" in os.environ
PEERS_PYTHON = os.environ.get("FTMV_BENCHMARK_PEERS")
clock = time.process_time if USES_CPU_TIME else time.perf_counter

# A child inherits its parent's peak memory, so a small process stands between the two.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])
sys.exit(bool(status))
"""


class Run(NamedTuple):
    """A job's time, its score and its peak memory in bytes, if that is known."""

    seconds: float
    score: float
    peak: float | None = None


class Race(NamedTuple):
    """One job. A runner returns its score, or a Run if it has to measure itself.

    A peer takes its number of processes, which is always 1 unless it `forks`. `share` is the part
    of the job that the peers are timed on. `one_thread` is for peers that cannot have more.
    `floor` is the least arithmetic that the job needs, if that is known: see `least_arithmetic`.
    """

    ours: Callable[[], float | Run]
    peers: dict[str, Callable[[int], float | Run]]
    share: float = 1.0
    forks: bool = True
    one_thread: bool = False
    patience: float = PATIENCE
    floor: float | None = None


class Row(NamedTuple):
    """A line of a table of races. `prepare` makes the data only if the line is run."""

    title: str
    target: float
    prepare: Callable[[], Race]
    interface: str = "objects"
    table: str = "races"


class Figure(NamedTuple):
    """Lines of a small table. `measure` gives each as its cells by column, the first naming it."""

    table: str
    title: str
    measure: Callable[[], list[dict[str, str]]]


class Unavailable(Exception):
    """A row needs a peer or data that this machine lacks."""


def shared(*parts: str) -> Path:
    """Return the path of some real data."""
    path = Path(__file__).resolve().parents[2].joinpath("shared", "data", *parts)
    if not path.exists():
        raise Unavailable(f"{path} is missing")
    return path


def scratch() -> Path:
    """Return a new folder, which lasts as long as this process."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@contextlib.contextmanager
def on_threads(count: int) -> Iterator[None]:
    """Give ftmv, BLAS, OpenMP and torch the same number of threads."""
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(count)
    with threadpool_limits(count), ftmv.threads(count):
        yield


def timed(run: Callable[[], Any]) -> Run:
    start = clock()
    result = run()
    return result if isinstance(result, Run) else Run(clock() - start, result)


def weighed(run: Callable[[], Any]) -> Run:
    """Time a run, and on Linux note how far it raises this process's resident memory."""
    if sys.platform != "linux":
        return timed(run)
    # Freed memory that the C library still holds would hide the rise.
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = _status("VmRSS")
    start = clock()
    result = run()
    seconds = clock() - start
    return result if isinstance(result, Run) else Run(seconds, result, _status("VmHWM") - before)


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def fastest(run: Callable[[], Any], seconds: float = PATIENCE) -> Run:
    """Return the least time of the runs that fit in `seconds`, and the first one's memory."""
    runs = [weighed(run)]
    spent = runs[0].seconds
    while spent < seconds:
        runs.append(timed(run))
        spent += runs[-1].seconds
    return runs[0]._replace(seconds=min(each.seconds for each in runs))


def least_arithmetic(n: int, p: int, nfolds: int, nsets: int = 1, nlabelings: int = 1) -> float:
    """Return the operations of a linear method on sets of n trials by p features.

    Each set needs one Gram or covariance product, and a factorisation in each fold. Each labeling
    then needs a product with the trials and two triangular solves in each fold.
    """
    size = min(n, p)
    return nsets * (n * p * size + nfolds * (size**3 / 3 + nlabelings * 2 * size * (n + size)))


@cache
def operations_a_second() -> float:
    """Return the speed of a large matrix product on one thread."""
    A = np.ones((1000, 1000))
    with on_threads(1):
        return 2e9 / fastest(lambda: (A @ (A + 1))[0, 0]).seconds


def gil_share(run: Callable[[], Any]) -> float | None:
    """Return the share of a run's time in which the GIL is held; None if py-spy may not look."""
    rate, samples = 200, scratch() / "samples"
    command = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
    command += ["--format=raw", f"--rate={rate}", f"--output={samples}", f"--pid={os.getpid()}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as spy:
        spy.stdout.readline()  # It has begun.
        start = time.perf_counter()
        run()
        seconds = time.perf_counter() - start
        spy.send_signal(signal.SIGINT)
        counts = re.search(rb"Samples: (\d+) Errors: (\d+)", spy.stdout.read())
    # It fails to read a stack that changes meanwhile, which only a holder of the GIL does.
    return counts and min(1.0, (int(counts[1]) + int(counts[2])) / rate / seconds)


def whole_process(
    *arguments: Any, score: Callable[[str], float] = float, **environment: str
) -> Run:
    """Run Python with these arguments, on the threads now allowed. `score` reads its output."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(thread_count()))
    done = subprocess.run(
        [sys.executable, "-Sc", _LAUNCHER, sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        # An installed package has its bytecode, so a checkout must be free to write its own.
        env=os.environ | threads | {"PYTHONDONTWRITEBYTECODE": ""} | environment,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip()[-500:])
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    wall, cpu, peak = json.loads(usage)
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(cpu if USES_CPU_TIME else wall, score(output), peak * unit)


def duration(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e3), ("µs", 1e6))
    unit, factor = next((each for each in units if seconds * each[1] >= 1), units[-1])
    return f"{float(f'{seconds * factor:.3g}'):,g} {unit}"


def megabytes(size: float | None) -> str:
    if size is None:
        return "n/a"
    return f"{size / 1e6:,.0f}" if size >= 1e6 else "<1"
