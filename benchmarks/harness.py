"""Timing ftmv beside its peers, in one run, on equal threads."""

import argparse
import os
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import ftmv

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Race(NamedTuple):
    """One job. Each runner returns its score; a peer takes its number of processes.

    `share` is the part of the job that the peers are timed on.
    """

    ours: Callable[[], float]
    peers: dict[str, Callable[[int], float]]
    share: float = 1.0


class Row(NamedTuple):
    """A line of the table. `prepare` makes the data only if the line is run."""

    title: str
    target: float
    prepare: Callable[[], Race]


def simulate(
    ntrials: int, nfeatures: int, effect: float = 2.0, nclasses: int = 2
) -> tuple[Any, Any]:
    """Return trials with correlated noise, around class means of length `effect`."""
    rng = np.random.default_rng(ntrials + nfeatures)
    Y = np.arange(ntrials) % nclasses + 1
    X = rng.standard_normal((ntrials, nfeatures))
    X += rng.standard_normal((ntrials, 20)) @ rng.standard_normal((20, nfeatures)) / np.sqrt(20)
    X += effect * (rng.standard_normal((nclasses, nfeatures)) / np.sqrt(nfeatures))[Y - 1]
    return X, Y


def folds(ntrials: int, count: int) -> tuple[list[Any], list[tuple[Any, Any]]]:
    """Return the same folds for ftmv and for scikit-learn. Neighbouring trials stay together."""
    fold = np.arange(ntrials) // 2 % count
    splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(count)]
    return [test + 1 for _, test in splits], splits


def fastest(run: Callable[[], float], seconds: float = 0.5) -> tuple[float, float]:
    """Return the least time of the runs that fit in `seconds` (at least one), and the score."""
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        score = run()
        times.append(time.perf_counter() - start)
    return min(times), score


def run_table(rows: Iterable[Row]) -> None:
    """Print a Markdown table of the rows that the command line asks for."""
    parser = argparse.ArgumentParser()
    parser.add_argument("-k", default="", help="only rows whose title holds this text")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, CORES}))
    options = parser.parse_args()
    # Once it has freed a large block, the C library reuses memory. A row timed before that would
    # charge the peer for page faults that a longer analysis does not have.
    np.empty(4_000_000)
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    ratios = " | ".join(f"{count} thread{'s' * (count > 1)}" for count in options.threads)
    print(f"| Work | Fastest peer | ftmv | Peer | Scores | Target | {ratios} |")
    print("|---" * (6 + len(options.threads)) + "|")
    for row in rows:
        if options.k in row.title:
            race = row.prepare()
            race.ours()  # Compiles.
            results = [_run(race, options.threads[0])]
            race = race._replace(peers={results[0][0]: race.peers[results[0][0]]})
            results += [_run(race, count) for count in options.threads[1:]]
            name, ours, peer, scores = results[0]
            ratios = " | ".join(f"{each[2] / each[1]:,.1f}" for each in results)
            print(
                f"| {row.title} | {name} | {_shown(ours)} | {_shown(peer)} | {scores} | "
                f"{row.target:,g} | {ratios} |",
                flush=True,
            )


def _run(race: Race, count: int) -> tuple[str, float, float, str]:
    """With several cores, a peer gets the better of BLAS threads and (warm) processes."""
    with threadpool_limits(count), ftmv.threads(count):
        ours, our_score = fastest(race.ours)
        timed = {name: fastest(lambda peer=peer: peer(1)) for name, peer in race.peers.items()}
        name = min(timed, key=lambda each: timed[each][0])
        peer, peer_score = timed[name]
        if count > 1:
            race.peers[name](count)
            peer = min(peer, fastest(lambda: race.peers[name](count))[0])
    return name, ours, peer / race.share, f"{our_score:.3f}, {peer_score:.3f}"


def _shown(seconds: float) -> str:
    unit, factor = next(
        each for each in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * each[1] >= 1
    )
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"
