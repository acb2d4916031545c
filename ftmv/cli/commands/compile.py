"""`ftmv compile`: fills the cache of compiled code, by running a small job of each kind."""

import multiprocessing
import warnings
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor

from ftmv.cli.warm_up import JOBS
from ftmv.errors import FtmvError
from ftmv.parallel.progress import progress
from ftmv.parallel.threads import core_count, threads
from ftmv.solvers.compile.cache import writable_folder

# Each takes about 300 MB, and more would mostly compile what another already does.
_MOST_PROCESSES = 8


def run(options: Namespace) -> None:
    """Compile on all cores, and print where the code is kept."""
    if (folder := writable_folder()) is None:
        raise FtmvError(
            "Compiled code cannot be kept, as the cache folder cannot be written. Set "
            "NUMBA_CACHE_DIR to one that can."
        )
    context = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(min(core_count(), _MOST_PROCESSES), context) as pool,
        progress(len(JOBS), "compiling") as advance,
    ):
        for _ in pool.map(_run_job, JOBS):
            advance(1)
    print(f"The compiled code is in {folder}")


def _run_job(name: str) -> None:
    with warnings.catch_warnings(action="ignore"), threads(1):
        JOBS[name]()
