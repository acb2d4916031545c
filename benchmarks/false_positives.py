"""How often each test rejects at 5% when there is no effect: python benchmarks/false_positives.py

A map counts as rejected if any of its cells is. The row "design ignored" shuffles single
trials whatever the design, to show that these situations do break a careless test.
"""

import argparse
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.signal
import scipy.stats
from joblib import Parallel, delayed

import ftmv

CORRECTIONS = ["max", "cluster", "tfce", "fdr"]
CARELESS = "crossvalidator, design ignored"
REFUSED = "Refused by the check of sorted trials"
CHANNELS, TIMES, SUBJECTS = 2, 4, 10


class Experiment(NamedTuple):
    """Labels, their design, and the matrix that mixes white noise into dependent trials."""

    Y: Any
    mixing: Any
    nfolds: float
    groups: Any = None
    blocks: Any = None
    metric: str = "auc"
    # Fewer where the folds are drawn again, as each permutation is then a full run.
    nperm: int = 99
    # Folds that leak lift scores above chance, so a group test needs a design without them.
    without_leak: Any = None

    def noise(self, rng: np.random.Generator, *shape: int) -> Any:
        """Return trials that say nothing of the labels, smooth along the last axis."""
        white = rng.standard_normal((self.mixing.shape[1], *shape))
        return np.tensordot(self.mixing, scipy.signal.lfilter([1], [1, -0.5], white), 1)


def with_offsets(owner: Any) -> Any:
    return np.hstack([np.eye(len(owner)), 2.0 * (owner[:, None] == np.unique(owner))])


def independent_trials(rng: np.random.Generator) -> Experiment:
    return Experiment(np.repeat([1, 2], 12), np.eye(24), 3)


def unequal_classes(rng: np.random.Generator) -> Experiment:
    return Experiment(np.repeat([1, 2], [24, 6]), np.eye(30), 3)


def run_effects(rng: np.random.Generator) -> Experiment:
    """Each run has an offset, and its own share of each class."""
    Y = np.concatenate([rng.permutation(np.arange(10) < count) for count in (2, 5, 8)]) + 1
    runs = np.repeat(np.arange(3), 10)
    return Experiment(Y, with_offsets(runs), 3, groups=runs)


def autocorrelated_blocks(rng: np.random.Generator) -> Experiment:
    """Two runs of six blocks; or one of 12, with folds that split the blocks."""
    blocks = np.repeat(np.arange(12), 4)
    Y = rng.permuted(np.tile([1, 2], (2, 3)), axis=1).ravel()[blocks]
    mixing = scipy.signal.lfilter([1], [1, -0.8], np.eye(48), axis=0)
    in_runs = Experiment(Y, np.kron(np.eye(2), mixing[:24, :24]), 2, blocks // 6, blocks)
    if rng.random() < 0.5:
        return in_runs
    Y = rng.permutation(Y[::4])[blocks]
    return Experiment(Y, mixing, 2, blocks=blocks, nperm=39, without_leak=in_runs)


def subjects_labels(rng: np.random.Generator) -> Experiment:
    """Ten subjects, each with an offset, a label and a number of trials."""
    subjects = np.repeat(np.arange(10), rng.integers(2, 6, 10))
    Y, mixing = subjects % 2 + 1, with_offsets(subjects)
    if rng.random() < 0.5:
        return Experiment(Y, mixing, np.inf, groups=subjects, metric="bac")
    return Experiment(Y, mixing, 2, groups=subjects, nperm=39)


SITUATIONS = [
    independent_trials,
    unequal_classes,
    run_effects,
    autocorrelated_blocks,
    subjects_labels,
]


def rejections(experiment: Experiment, rng: np.random.Generator) -> dict[str, bool]:
    """Run each test on one experiment."""
    Y, groups, blocks, seed = (
        experiment.Y,
        experiment.groups,
        experiment.blocks,
        rng.integers(2**31),
    )
    X = experiment.noise(rng, CHANNELS, TIMES)
    cv = ftmv.ft_mv_crossvalidator(
        mva=ftmv.ft_mv_lda, nfolds=experiment.nfolds, metric=experiment.metric
    )
    over_time = ftmv.ft_mv_timeresolved(validator=cv)

    def tested(analysis: Any, X: Any, groups: Any, blocks: Any) -> Any:
        test = ftmv.ft_mv_permutation(
            validator=analysis, nperm=experiment.nperm, init=seed, correctm="no"
        )
        return test.train(X, Y, groups, blocks=blocks)

    # Each subject of the group gets time points of its own, so that one run scores them all.
    own = experiment.without_leak or experiment
    everyones = own.noise(rng, CHANNELS, SUBJECTS, TIMES).reshape(len(Y), CHANNELS, -1)
    scores = over_time.train(everyones, own.Y, own.groups).value
    maps = {
        "timeresolved": tested(over_time, X, groups, blocks),
        "searchlight": tested(ftmv.ft_mv_searchlight(validator=cv, radius=1), X, groups, blocks),
        "group": ftmv.ft_mv_group(scores.reshape(SUBJECTS, TIMES), 0.5, init=seed, correctm="no"),
    }
    found = {"crossvalidator": tested(cv, X, groups, blocks).mask}
    for name, result in maps.items():
        found |= {f"{name}, {each}": result.corrected(each).mask.any() for each in CORRECTIONS}
    return found | {CARELESS: tested(cv, X, None, np.arange(len(Y))).mask}


def count_rejections(situation: Any, numbers: range) -> Counter[str]:
    counts: Counter[str] = Counter()
    with ftmv.threads(1):
        for number in numbers:
            rng = np.random.default_rng([SITUATIONS.index(situation), number])
            try:
                counts.update({k: int(v) for k, v in rejections(situation(rng), rng).items()})
            except ftmv.InputError as error:
                if "correlated beyond their label" not in str(error):
                    raise
                counts[REFUSED] += 1
    return counts


def table(experiments: int = 1000) -> list[dict[str, str]]:
    """Return each test's line of percentages. A rate beyond sampling error is an AssertionError."""
    parts = [range(experiments)[start : start + 50] for start in range(0, experiments, 50)]
    jobs = list(itertools.product(SITUATIONS, parts))
    found = Parallel(-1)(delayed(count_rejections)(*job) for job in jobs)
    columns: dict[str, Counter[str]] = defaultdict(Counter)
    for (situation, _), counts in zip(jobs, found, strict=True):
        columns[situation.__name__.replace("_", " ")].update(counts)
    lines = [
        {"Test": test} | {k: f"{100 * v[test] / experiments:.1f}" for k, v in columns.items()}
        for test in dict.fromkeys([*found[0], REFUSED])
    ]
    careful = [n for each in columns.values() for test, n in each.items() if test != CARELESS]
    limit = scipy.stats.binom.isf(0.05 / len(careful), experiments, 0.05)
    assert max(careful) <= limit, f"A rate exceeds {limit / experiments:.1%}: {lines}"
    allowed = dict.fromkeys(columns, f"{100 * limit / experiments:.1f}")
    return [*lines, {"Test": "Sampling error allows"} | allowed]


def rows() -> Iterator[Any]:
    from harness import Figure  # The tests import this module without the harness.

    # Fewer than alone, to fit a run of all benchmarks.
    yield Figure("false-positives", "False positives", table)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--experiments", type=int, default=1000)
    lines = table(parser.parse_args().experiments)
    for cells in [lines[0].keys(), ["---"] * len(lines[0]), *(each.values() for each in lines)]:
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
