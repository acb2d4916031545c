"""Measures one script's rows for run.py, which reads a line of JSON for each."""

import cProfile
import importlib
import json
import os
import pstats
import sys
import time
import traceback
import warnings
from functools import cache, partial
from typing import Any
from unittest import mock

import numpy as np
from harness import (
    CORES,
    USES_CPU_TIME,
    Figure,
    Race,
    Row,
    Run,
    Unavailable,
    clock,
    duration,
    fastest,
    gil_share,
    megabytes,
    on_threads,
    operations_a_second,
    timed,
)
from joblib import Parallel, delayed

from ftmv.parallel import threads

# A shorter row of the sweep need only match its peer.
SHORT = 0.1
# A longer row should gain this much from a second thread, and leave the GIL free.
LONG, LEAST_GAIN, MOST_GIL = 0.5, 1.6, 0.03
TOO_LONG_TO_REPEAT = 20


def raced(row: Row, script: str) -> dict[str, str]:
    """Return the cells of a row of a table of races."""
    with on_threads(1):
        race = row.prepare()
        first = timed(race.ours)  # It may compile, so it counts only if it is the fastest.
        is_enough = row.table == "sweep" and first.seconds > TOO_LONG_TO_REPEAT
        ours = first if is_enough else fastest(race.ours, race.patience)
        ours = ours._replace(seconds=min(ours.seconds, first.seconds))
        name, peer = fastest_peer(race)
    target = 1 if row.table == "sweep" and ours.seconds < SHORT else row.target
    on_all = ""
    if not (USES_CPU_TIME or race.one_thread):
        on_all = shown(ratio_on_all_cores(race, name, script), target)
    floor = race.floor and race.floor / operations_a_second()
    cells = {
        "Work": row.title,
        "Interface": row.interface,
        "Fastest peer": name,
        "ftmv": duration(ours.seconds),
        "Peer": duration(peer.seconds / race.share),
        "Scores": "" if np.isnan(peer.score) else f"{ours.score:.3f}, {peer.score:.3f}",
        "Target": f"{target:,g}",
        "One thread": shown(peer.seconds / race.share / ours.seconds, target),
        "All cores": on_all,
        "Above the floor": shown(ours.seconds / floor) if floor else "",
        **use_of_threads(race, ours.seconds if row.interface != "command line" else 0),
        "Peak MB": f"{megabytes(ours.peak)}, {megabytes(peer.peak)}",
    }
    unused = ("Interface", "Scores", "All cores", "Above the floor") * (row.table == "sweep")
    return {column: cell for column, cell in cells.items() if column not in unused}


def shown(ratio: float, target: float = 0) -> str:
    text = f"{ratio:,.{2 if ratio < 3 else 1 if ratio < 100 else 0}f}"
    return f"**{text}** ▼" if ratio < target else text


def use_of_threads(race: Race, seconds: float) -> dict[str, str]:
    """Return a long job's gain from a second thread, and its share of time with the GIL."""
    if not LONG < seconds < TOO_LONG_TO_REPEAT or USES_CPU_TIME or CORES == 1:
        return {"Two threads": "", "GIL": ""}
    times = {1: [seconds], 2: []}
    # In turn, so that a slow spell of the machine falls on both alike.
    for count in (2, 1, 2, 1, 2)[: 5 if seconds < 3 * LONG else 1]:
        with on_threads(count):
            times[count].append(timed(race.ours).seconds)
    gain = min(times[1]) / min(times[2])
    with on_threads(1):
        share = gil_share(race.ours)
    held = "n/a" if share is None else f"**{share:.0%}** ▲" if share > MOST_GIL else f"{share:.0%}"
    return {"Two threads": shown(gain, LEAST_GAIN), "GIL": held}


def fastest_peer(race: Race) -> tuple[str, Run]:
    runs = {name: fastest(partial(peer, 1), race.patience) for name, peer in race.peers.items()}
    return min(runs.items(), key=lambda each: each[1].seconds)


def ratio_on_all_cores(race: Race, name: str, script: str) -> float:
    """The peer gets the better of BLAS threads and warm processes."""
    with on_threads(CORES):
        ours = fastest(race.ours, race.patience).seconds
        peer = fastest(partial(race.peers[name], 1), race.patience).seconds
        if race.forks:
            warm_processes(script)
            peer = min(peer, fastest(partial(race.peers[name], CORES), race.patience).seconds)
    return peer / race.share / ours


@cache
def warm_processes(script: str) -> None:
    """Start joblib's workers, which are then reused, and have each import the peers."""

    def load() -> None:
        importlib.import_module(script)
        time.sleep(0.2)

    Parallel(CORES, batch_size=1)(delayed(load)() for _ in range(2 * CORES))


def profile(row: Row) -> None:
    """Print where ftmv's time goes. Its tasks stay in this thread, which cProfile follows."""
    run = threads._Job.run
    with on_threads(1), mock.patch.object(threads._Job, "run", lambda job, _: run(job, 0)):
        race, profiler = row.prepare(), cProfile.Profile(time.process_time)
        race.ours()
        profiler.runcall(race.ours)
    print(f"\n{row.title}")
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(12)


def report(row: Row | Figure, script: str) -> dict[str, Any]:
    start = clock()
    try:
        if isinstance(row, Row):
            found = {"table": row.table, "lines": [raced(row, script)]}
        else:
            with on_threads(1 if USES_CPU_TIME else CORES):
                found = {"table": row.table, "lines": row.measure()}
    except (Unavailable, ImportError) as error:
        found = {"problem": f"left out: {error}"}
    except Exception as error:
        traceback.print_exc()
        found = {"problem": f"failed: {error!r:.200}", "failed": True}
    return {"title": row.title, "seconds": clock() - start, **found}


def main(script: str, action: str, *texts: str) -> None:
    # Whatever the libraries print goes to stderr.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    os.environ |= {"PYTHONWARNINGS": "ignore", "MNE_LOGGING_LEVEL": "error"}
    # Once it has freed a large block, the C library reuses memory. A row timed before that would
    # charge the peer for page faults that a longer analysis does not have.
    np.empty(4_000_000)
    for row in importlib.import_module(script).rows():
        name = f"{row.title} {getattr(row, 'interface', '')} {row.table}"
        if texts and not any(text in name for text in texts):
            continue
        if action == "measure":
            print(json.dumps(report(row, script)), file=results, flush=True)
        elif isinstance(row, Row):
            profile(row)


if __name__ == "__main__":
    main(*sys.argv[1:])
