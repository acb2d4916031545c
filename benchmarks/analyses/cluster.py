"""Two cores against one, the cost of checkpoints, and an estimate for a cluster.

The Dask workers are two local processes with a thread each. Every time is the least of three.
"""

import atexit
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster
from harness import Figure, duration
from inputs import simulate

import ftmv
from ftmv.base.backend import backend_of
from ftmv.inference.null import _SCORES_A_BLOCK
from ftmv.parallel import cluster
from ftmv.parallel.chunks import run_chunks

# The estimate's job: a whole brain at 3 mm, on nodes that each run one worker with 16 threads.
NTRIALS, NSPHERES, NPERM, NCORES, NNODES = 200, 50_000, 1000, 256, 16
# How ftmv cuts it: each block of permutations is a job.
BLOCK = _SCORES_A_BLOCK // NSPHERES


@cache
def workers() -> Client:
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    local = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    atexit.register(local.close)
    client = Client(local)
    atexit.register(client.close)
    return client


def validator(method: Any) -> Any:
    return ftmv.ft_mv_crossvalidator(mva=[ftmv.ft_mv_standardizer(), method], nfolds=5)


def searchlight(method: Any, side: int) -> Any:
    return ftmv.ft_mv_searchlight(
        indims=[side] * 3, radius=2, nspheres=0, validator=validator(method)
    )


def timed(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def least(run: Callable[[], Any]) -> float:
    return min(timed(run) for _ in range(3))


def scaling(title: str, analysis: Any, nfeatures: int, result: str) -> list[dict[str, str]]:
    X, Y = simulate(NTRIALS, nfeatures, effect=6)
    found = []

    def run(threads: int = 1, keeps: bool = False, parallel: Any = False) -> None:
        with ftmv.threads(threads), tempfile.TemporaryDirectory() as folder:
            analysis.parallel, analysis.checkpoint = parallel, folder if keeps else None
            found.append(getattr(analysis.train(X, Y), result))

    ways = {
        "One thread": {},
        "2 threads": {"threads": 2},
        "2 processes": {"parallel": 2},
        "2 Dask workers": {"parallel": workers()},
        "Checkpoint": {"keeps": True},
    }
    # In turn, so that a slow spell of the machine falls on all alike.
    rounds = [[timed(partial(run, **way)) for way in ways.values()] for _ in range(3)]
    one, *several, kept = np.min(rounds, axis=0)
    cells = [duration(one), *(f"{one / each:.2f}" for each in several), f"{kept / one - 1:+.1%}"]
    difference = np.max(np.abs(np.array(found) - found[0]))
    return [{"Work": title, **dict(zip(ways, cells, strict=True)), "Differ": f"{difference:.0e}"}]


@cache
def costs() -> tuple[float, float, float]:
    """Return the seconds that a job, one more task, and a byte to one worker take."""

    def nothing(shared: Any, item: int) -> int:
        return item

    def job(nchunks: int, data: Any = None) -> float:
        def run() -> None:
            with backend_of(ftmv.ft_mv_crossvalidator(parallel=workers())):
                run_chunks(nothing, data, range(nchunks), workers=1, title="nothing")

        # Each chunk is then a task of its own.
        with mock.patch.object(cluster, "TASKS_A_SECOND", 1e9):
            return least(run)

    bare, data = job(6), np.ones((NTRIALS, NSPHERES))
    return bare, (job(506) - bare) / 500, (job(6, ftmv.Trials(data)) - bare) / (2 * data.nbytes)


def cost_lines() -> list[dict[str, str]]:
    a_job, a_task, a_byte = costs()
    seconds = {"A job": a_job, "One more task": a_task, "100 MB to one worker": 1e8 * a_byte}
    return [{"Cost": name, "Time": duration(each)} for name, each in seconds.items()]


def estimate(name: str, method: Any) -> list[dict[str, str]]:
    a_job, a_task, a_byte = costs()
    side = 7
    X, Y = simulate(NTRIALS, side**3)
    test = ftmv.ft_mv_permutation(validator=searchlight(method, side), nperm=BLOCK)
    with ftmv.threads(1):
        a_sphere = least(lambda: test.train(X, Y)) / (side**3 * (BLOCK + 1))
    work = a_sphere * NSPHERES * (NPERM + 1)
    njobs = math.ceil(NPERM / BLOCK) + 1
    # After a first task for each worker, a short job has one more, and a long one many.
    paid_for = cluster.TASKS_A_SECOND * work / NCORES / njobs
    ntasks = NNODES + (NNODES if paid_for < 2 * NCORES else paid_for)
    overhead = njobs * (a_job + a_task * ntasks)
    transfer = a_byte * 8 * NTRIALS * NSPHERES * NNODES
    seconds = {"Computing": work / NCORES, "Scheduling": overhead, "Transfer": transfer}
    seconds["Estimate"] = sum(seconds.values())
    alone = {"A sphere, once": duration(a_sphere), "One core": f"{work / 3600:.1f} h"}
    times = {part: f"{each:.1f} s" for part, each in seconds.items()}
    return [{"Method": name, **alone, **times}]


def rows() -> Iterator[Figure]:
    light = searchlight(ftmv.ft_mv_svm(), 24)
    light.validator.nfolds = 10
    test = ftmv.ft_mv_permutation(validator=validator(ftmv.ft_mv_svm()), nperm=20_000)
    for title, *arguments in [
        ("svm searchlight, 13,824 spheres, 10 folds", light, 24**3, "value"),
        ("20,000 permutations of an svm, 200 x 3,000", test, 3000, "null"),
    ]:
        yield Figure("scaling", title, partial(scaling, title, *arguments))
    yield Figure("dask", "Dask's costs", cost_lines)
    for name, method in [("svm", ftmv.ft_mv_svm()), ("lda", ftmv.ft_mv_lda())]:
        yield Figure("estimate", f"cluster estimate, {name}", partial(estimate, name, method))
