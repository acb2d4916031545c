"""Other training sets from the same trials: bootstrap resamples, pseudo-trials and subsamples."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ftmv import checks
from ftmv.data.targets import Design, listed
from ftmv.data.trials import Trials
from ftmv.errors import InputError
from ftmv.solvers.compile.jit import Array
from ftmv.splits.folds import Fold, Units, holds_labels, rank_in_class, row_ranks


def bootstrap_folds(units: Units, like: Units, count: int, rng: np.random.Generator) -> list[Fold]:
    """Return folds that train on units drawn with replacement, and test the others.

    Units are drawn within the classes that they have in `like`, and again until one of each is
    left to test.
    """
    strata = _bootstrap_strata(like)
    classes = [units.testable[strata == stratum] for stratum in np.unique(strata)]
    # One trial has no variance, which the scores of a regression need.
    least = 2 if len(classes) == 1 and len(units) > 3 and not units.grouped else 1
    folds = []
    for repeat in range(count):
        draws = np.ones(len(units.keys), int)
        for members in classes:
            while len(members) > 1 and np.count_nonzero(draws[members] == 0) < least:
                drawn = rng.integers(len(members), size=len(members))
                draws[members] = np.bincount(drawn, minlength=len(members))
        copies = draws[units.of_row]
        train = np.repeat(np.arange(len(copies)), copies)
        folds.append(Fold(train, np.flatnonzero((copies == 0) & units.labelled), repeat))
    return folds


def _bootstrap_strata(units: Units) -> Array:
    """Units that hold the same classes are one stratum, and those like no other are another."""
    strata = row_ranks(units.class_counts() > 0)
    return np.where(np.bincount(strata)[strata] > 1, strata, -1)


def averaged(
    folds: list[Fold], X: Trials, Y: Design, size: int, rng: np.random.Generator
) -> list[Fold]:
    """Return the folds with means of `size` trials, of one class and group, in place of trials."""
    classes = row_ranks(np.nan_to_num(Y.values, nan=np.inf))
    groups = 0 if X.groups is None else np.unique(X.groups, return_inverse=True)[1]
    cells = np.unique(classes + groups * len(Y), return_inverse=True)[1]
    bundled, found = partial(_bundled, X, Y, classes, cells, size, rng), []
    for fold in folds:
        test, bundles = train, train_bundles = bundled(fold.train, "training")
        if not np.bincount(fold.train, minlength=len(Y))[fold.test].any():
            test, test_bundles = bundled(fold.test, "test")
            bundles = np.concatenate([train_bundles, test_bundles])
        found.append(
            replace(fold, training=train, test=test, bundles=bundles[bundles[:, 0].argsort()])
        )
    return found


def _bundled(
    X: Trials,
    Y: Design,
    classes: Array,
    cells: Array,
    size: int,
    rng: np.random.Generator,
    rows: Array,
    side: str,
) -> tuple[Array, Array]:
    """Return the rows that stand for the pseudo-trials, and the rows that each averages.

    Trials left over are dropped, as a mean of fewer would be noisier and could betray its class.
    A trial is in one pseudo-trial, which has as many copies as its trials have on average.
    """
    rows, copies = rows[Y.labelled[rows]], None
    if not len(rows):
        return rows, np.empty((0, size), np.intp)
    origins = X.origin[rows]
    if (origins[1:] <= origins[:-1]).any():
        _, first, copies = np.unique(origins, return_index=True, return_counts=True)
        rows = rows[first]
    classes, cells = classes[rows], cells[rows]
    order, sizes = np.lexsort([rng.random(len(rows)), cells]), np.bincount(cells)
    ends = sizes.cumsum() - sizes % size
    places = np.sort(order[np.arange(len(rows)) < ends[cells[order]]].reshape(-1, size), axis=1)
    (lost,) = (np.bincount(classes[places[:, 0]], minlength=len(Y))[classes] == 0).nonzero()
    if len(lost):
        where = "" if X.groups is None else " in each of its groups"
        advice = (
            "Average fewer trials, or use fewer folds."
            if Y.settled or len(lost) < len(rows)
            else "A regression can average only trials with equal Y; else set average=1."
        )
        raise InputError(
            f"average={size} needs {size} trials of a class, but a {side} set has fewer of "
            f"{listed(Y.given[rows[lost[0]]])}{where}. {advice}"
        )
    times = 1 if copies is None else np.rint(copies[places].mean(axis=1)).astype(int)
    return np.sort(rows[places[:, 0]].repeat(times)), rows[places]


def growing_order(
    rows: Array, Y: Design, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """Return the labelled rows, shuffled so that every beginning has the classes' shares.

    Each class comes once before any comes twice. With `groups`, a class's trials come group by
    group, so that a small set also has few groups.
    """
    rows = rng.permutation(rows[Y.labelled[rows]])
    if groups is not None and len(rows):
        codes = np.unique(groups[rows], return_inverse=True)[1]
        rows = rows[np.argsort(rng.permutation(codes.max() + 1)[codes], kind="stable")]
    if not holds_labels(Y):
        return rows
    codes = Y.codes[rows]
    return rows[np.argsort(rank_in_class(codes) / np.bincount(codes)[codes], kind="stable")]


def as_sizes(value: Any, name: str) -> Array:
    """Allow numbers of trials, or shares of them. Keep them sorted, with inf for all."""
    wanted = "a list of numbers of trials, or of shares from 0 to 1"
    sizes = checks.numbers(value, name, wanted)
    if not ((sizes >= 0) & ((sizes < 1) | (sizes == np.floor(sizes)))).all():
        raise checks.must_be(name, wanted, value)
    counts = sizes[(sizes > 1) & np.isfinite(sizes)]
    if counts.size and ((sizes > 0) & (sizes < 1)).any():
        raise checks.must_be(name, "numbers of trials or shares, not some of each", value)
    return np.unique(sizes if counts.size else np.where(sizes == 1, np.inf, sizes))


def count_of(size: float, available: int) -> int:
    """Return how many of the available trials one of `as_sizes` asks for."""
    return max(round(size * available), 1) if 0 < size < 1 else int(min(size, available))


def subsampled(
    fold: Fold, Y: Design, size: float, rng: np.random.Generator, groups: Array | None
) -> Fold:
    """Return the fold with fewer labelled training trials. A share keeps two of each class."""
    order = growing_order(fold.train, Y, rng, groups)
    codes = Y.codes[order] if Y.settled and Y.noutputs == 1 else np.zeros(len(order), int)
    least = max(len(np.unique(codes)), 2)
    if size >= 1 and np.isfinite(size) and not least <= size <= len(order):
        raise InputError(
            f"sizes holds {size:.0f}, but a fold can train on {least} to {len(order)} trials. "
            "Give sizes in that range, or shares from 0 to 1."
        )
    count = count_of(size, len(order))
    if count == len(order):
        return fold
    chosen = (np.arange(len(order)) < count) | (size < 1) & (rank_in_class(codes) < 2)
    unlabelled = fold.train[~Y.labelled[fold.train]]
    return replace(fold, training=np.sort(np.concatenate([order[chosen], unlabelled])))
