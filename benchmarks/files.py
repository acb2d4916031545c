"""Loading MAT files beside bare h5py and pymatreader, and what a cfg adds to a crossvalidator.

Run with `python benchmarks/files.py`. Each load runs in a new process, after its imports, on a
file in the system's cache. Times are the best of the repeats; the peak is the rise in resident
memory. Both files are version 7.3, and are written to a temporary folder. The two ways to
cross-validate take turns in this process, after a first run each.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil
import pymatreader

import ftmv.io.mat73  # noqa: F401  (imported ahead of the clock, as the peers are)
from ftmv import ft_mv_crossvalidator, ft_mv_standardizer, ft_mv_svm, ft_timelockstatistics
from ftmv.io import load, save

CHANNELS, SAMPLES = 274, 600


def history(depth: int) -> dict[str, Any]:
    """Return a cfg as FieldTrip leaves it after `depth` steps."""
    cfg: dict[str, Any] = {}
    for step in range(depth):
        cfg = {
            **{f"option{number}": "no" for number in range(40)},
            "channel": [f"EEG{number:03}" for number in range(64)],
            "trl": np.ones((2000, 3)),
            "version": {"name": f"ft_step{step}"},
            "previous": cfg,
        }
    return cfg


def write_timelock(path: Path, gigabytes: float, compressed: bool) -> int:
    """Write a timelock structure, and return the bytes in its trials."""
    trials = max(2, round(gigabytes * 1e9 / (8 * CHANNELS * SAMPLES)))
    data = {
        "label": [f"MEG{number:03}" for number in range(CHANNELS)],
        "time": np.arange(SAMPLES) / 600,
        "trial": np.zeros((2, CHANNELS, SAMPLES)),
        "dimord": "rpt_chan_time",
        "cfg": history(3),
    }
    save(path, "-v7.3", data=data)
    # Written a slice at a time, so that making the file takes little memory.
    layout = {"chunks": (1, 8, trials), "compression": 1} if compressed else {}
    block = np.random.default_rng(0).normal(size=(CHANNELS, trials))
    with h5py.File(path, "r+") as file:
        del file["data/trial"]
        dataset = file.create_dataset("data/trial", (SAMPLES, CHANNELS, trials), float, **layout)
        dataset.attrs["MATLAB_class"] = np.bytes_("double")
        for sample in range(SAMPLES):
            dataset[sample] = block + sample
        return dataset.nbytes


def write_raw(path: Path, trials: int, depth: int) -> None:
    random = np.random.default_rng(0)
    data = {
        "label": [f"EEG{number:03}" for number in range(32)],
        "trial": [random.normal(size=(32, 32)) for _ in range(trials)],
        "time": [np.arange(32) / 128] * trials,
        "trialinfo": random.integers(1, 3, trials),
        "cfg": history(depth),
    }
    save(path, "-v7.3", data=data)


def with_ftmv(path: Path) -> Any:
    return load(path).data.trial


def with_h5py(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["data/trial"][()]


def with_pymatreader(path: Path) -> Any:
    return pymatreader.read_mat(path)["data"]["trial"]


def measure(read: Callable[[Path], Any], path: Path) -> tuple[float, int]:
    """Return the seconds and the peak rise in memory, in bytes, of one load."""
    # On a virtual machine, the first touch of idle memory takes up to ten times as long as a load.
    np.ones(path.stat().st_size // 8)
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    result = read(path)
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    sizes.append(process.memory_info().rss)
    del result
    return seconds, max(sizes) - sizes[0]


def compare(peer: Callable[[Path], Any], path: Path, repeats: int) -> list[tuple[float, int]]:
    """Return the best time and highest peak of ftmv and of a peer, run in turns."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        runs = [pool.submit(measure, read, path).result() for read in [with_ftmv, peer] * repeats]
    return [(min(s for s, _ in runs[n::2]), max(b for _, b in runs[n::2])) for n in (0, 1)]


def statistics_overhead(repeats: int) -> None:
    """Print how much longer ft_timelockstatistics takes than the validator that it runs."""
    # Column-major, as from a file.
    X = np.random.default_rng(0).normal(size=(300, CHANNELS, 300)).T
    Y = np.arange(300) % 2 + 1
    label = [f"MEG{number:03}" for number in range(CHANNELS)]
    for order, trial in (("from a file", X), ("in C order", np.ascontiguousarray(X))):
        data = {"label": label, "time": np.arange(300) / 300, "trial": trial}
        runs = [
            partial(ft_timelockstatistics, {"method": "crossvalidate", "design": Y}, data),
            partial(bare_validator, trial, Y),
        ]
        seconds = [timeit.timeit(run, number=1) for run in runs * (repeats + 1)][2:]
        ours, bare = min(seconds[::2]), min(seconds[1::2])
        print(f"Cross-validation, 300 x {CHANNELS} x 300 {order}")
        print(
            f"  time  ft_timelockstatistics {ours:.3f} s, crossvalidator {bare:.3f} s: "
            f"{ours / bare - 1:+.0%} (aim: +20%)"
        )


def bare_validator(X: np.ndarray, Y: np.ndarray) -> float:
    return ft_mv_crossvalidator(mva=[ft_mv_standardizer(), ft_mv_svm()]).train(X, Y).performance()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1.0, help="size of the timelock data")
    parser.add_argument("--compressed", action="store_true", help="gzip it, as MATLAB does")
    parser.add_argument("--trials", type=int, default=2000, help="trials in the raw data")
    parser.add_argument("--depth", type=int, default=12, help="length of its cfg.previous chain")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-files", action="store_true", help="time only the cross-validation")
    options = parser.parse_args()

    statistics_overhead(options.repeats)
    if options.no_files:
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.mat"
        nbytes = write_timelock(path, options.gigabytes, options.compressed)
        (ours, our_peak), (theirs, their_peak) = compare(with_h5py, path, options.repeats)
        print(f"Timelock, {nbytes / 1e9:.2f} GB")
        print(f"  time  ftmv {ours:.3f} s, h5py {theirs:.3f} s: {ours / theirs:.2f} x (aim: 1.3)")
        print(
            f"  peak  ftmv {our_peak / nbytes:.2f} x the data (aim: 1.3), "
            f"h5py {their_peak / nbytes:.2f} x"
        )

        write_raw(path, options.trials, options.depth)
        (ours, our_peak), (theirs, their_peak) = compare(with_pymatreader, path, options.repeats)
        print(f"Raw, {options.trials} trials, history {options.depth} deep")
        print(
            f"  time  ftmv {ours:.3f} s, pymatreader {theirs:.3f} s: "
            f"{theirs / ours:.1f} x faster (aim: 2)"
        )
        print(
            f"  peak  ftmv {our_peak / 1e6:.0f} MB, pymatreader {their_peak / 1e6:.0f} MB: "
            f"{our_peak / their_peak:.2f} x"
        )


if __name__ == "__main__":
    main()
