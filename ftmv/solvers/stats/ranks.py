"""The area under the ROC curve."""

import numpy as np

from ftmv.solvers.arrays.views import entries
from ftmv.solvers.compile.jit import NO, YES, ZERO, Array, as_input, compiled
from ftmv.solvers.compile.rows import paired_rows
from ftmv.solvers.compile.tiles import loaded
from ftmv.solvers.compile.vectors import LANES, filled, load, padded, store

# Up to this many trials, comparing all pairs is quicker than sorting.
_FEW_TRIALS = 256
# With more labelings of each row of scores, one order serves them all.
_FEW_LABELINGS = 2
_IN_CACHE = 2**15


def area_under_curve(scores: Array, positive: Array) -> Array:
    """Return the chance that a positive trial outscores another, along the last axis.

    Ties count half. The result is NaN if a score is, or if either kind of trial is absent.
    """
    shape, rows = paired_rows(scores.shape[:-1], positive.shape[:-1])
    n = scores.shape[-1]
    kinds, by_trial = as_input(positive, bool).reshape(-1, n), np.moveaxis(scores, -1, 0)
    if n <= _FEW_TRIALS and by_trial.flags.c_contiguous:
        return _by_pairs(as_input(by_trial).reshape(n, -1), YES, kinds, rows).reshape(shape)
    flat = as_input(scores).reshape(-1, n)
    if n <= _FEW_TRIALS:
        return _by_pairs(flat, NO, kinds, rows).reshape(shape)
    if rows.shape[1] <= _FEW_LABELINGS * len(flat):
        return _by_sorting(flat, kinds, rows).reshape(shape)
    return _by_ranks(flat, kinds, rows, np.argsort(flat, axis=-1)).reshape(shape)


def _by_sorting(scores: Array, positive: Array, rows: Array) -> Array:
    """Sort each kind's scores, which is several times quicker than finding their order."""
    areas, step = np.full(rows.shape[1], np.nan), max(1, _IN_CACHE // scores.shape[1])
    by_labeling = np.argsort(rows[1], kind="stable").reshape(len(positive), -1)
    for kinds, problems in zip(positive, by_labeling, strict=True):
        order, negatives = np.argsort(kinds, kind="stable"), int((~kinds).sum())
        for start in range(0, len(problems) if 0 < negatives < len(kinds) else 0, step):
            some = problems[start : start + step]
            sides = entries(scores, rows[0, some], order)
            sides[:, :negatives].sort()
            sides[:, negatives:].sort()
            areas[some] = _of_sorted(sides, negatives)
    return areas


@compiled
def _of_sorted(sides: Array, negatives: int) -> Array:
    """Each row has the negative trials' rising scores, then the positive ones'. NaN sorts last."""
    areas = np.empty(len(sides))
    for s in range(len(sides)):
        low, high = sides[s, :negatives], sides[s, negatives:]
        # Bisecting for all the positive trials in step has no branch to mispredict.
        below, width = np.zeros(len(high), np.uint64), negatives
        while width > 1:
            half = np.uint64(width // 2)
            for i in range(len(high)):
                below[i] += half * np.uint64(low[below[i] + half] < high[i])
            width -= width // 2
        wins, tied = 0.0, 0
        for i in range(len(high)):
            beaten = np.int64(below[i]) + (low[below[i]] < high[i])
            tied = max(tied, beaten)
            while tied < negatives and low[tied] == high[i]:
                tied += 1
            wins += beaten + tied
        is_known = low[-1] == low[-1] and high[-1] == high[-1]
        areas[s] = wins / (2 * negatives * len(high)) if is_known else np.nan
    return areas


@compiled
def _by_pairs(scores: Array, is_by_trial: bool, positive: Array, rows: Array) -> Array:
    """Compare a vector's lanes of problems at once. `scores` may be trials by problems."""
    areas, n = np.empty(rows.shape[1]), positive.shape[1]
    # The negative and the positive trials' scores, padded with NaN, which wins and loses nothing.
    sides, places = padded(2 * n + 4, LANES), np.empty(n, np.uint64)
    sums, pairs = padded(2, LANES), np.empty(LANES)
    placed, negatives, positives, start = -1, 0, 0, 0
    while start < len(areas):
        lanes, most_negatives, most_positives, run = min(LANES, len(areas) - start), 0, 0, 1
        # Neighbouring problems of one labeling are loaded as they lie.
        while (
            run < lanes
            and rows[0, start + run] == rows[0, start] + run
            and rows[1, start + run] == rows[1, start]
        ):
            run += 1
        is_run = is_by_trial and 2 * run >= LANES and rows[0, start] + LANES <= scores.shape[1]
        lanes = run if is_run else lanes
        for i in range(0 if is_run else len(sides)):
            store(sides, i, 0, filled(np.nan))
        for lane in range(lanes):
            if rows[1, start + lane] != placed:
                placed, negatives, positives = rows[1, start + lane], 0, 0
                for i in range(n):
                    is_positive = positive[placed, i]
                    places[i] = n + 4 + positives if is_positive else negatives
                    positives += is_positive
                    negatives += not is_positive
            row = np.uint64(rows[0, start + lane])
            for i in range(0 if is_run else n):
                sides[places[i], lane] = scores[i, row] if is_by_trial else scores[row, i]
            pairs[lane] = 2 * positives * negatives
            most_negatives = max(most_negatives, negatives)
            most_positives = max(most_positives, positives)
        for i in range(n if is_run else 0):
            store(sides, places[i], 0, load(scores, i, rows[0, start]))
        for i in range(most_negatives, most_negatives + 3):
            store(sides, i, 0, filled(np.nan))
        _compare(sides, most_negatives, n + 4, most_positives, sums)
        for lane in range(lanes):
            areas[start + lane] = sums[0, lane] / pairs[lane] if sums[1, lane] == n else np.nan
        start += lanes
    return areas


@compiled
def _compare(sides: Array, negatives: int, first: int, positives: int, sums: Array) -> None:
    """Set `sums` to twice the wins of the rows from `first` on, and the count of known scores."""
    e = f = g = h = known = filled(0.0)
    for j in range(0, negatives, 4):
        a, b, c, d = loaded(sides, j, ZERO)
        known = known + (a >= a) + (b >= b) + (c >= c) + (d >= d)
        for i in range(first, first + positives):
            x = load(sides, i, 0)
            e, f, g, h = e + (x > a), f + (x > b), g + (x > c), h + (x > d)
            e, f, g, h = e + (x >= a), f + (x >= b), g + (x >= c), h + (x >= d)
    for i in range(first, first + positives):
        known = known + (load(sides, i, 0) >= load(sides, i, 0))
    store(sums, 0, 0, e + f + g + h)
    store(sums, 1, 0, known)


@compiled
def _by_ranks(scores: Array, positive: Array, rows: Array, order: Array) -> Array:
    areas, n = np.empty(rows.shape[1]), scores.shape[1]
    for s in range(len(areas)):
        row, rising, kinds = scores[rows[0, s]], order[rows[0, s]], positive[rows[1, s]]
        wins = positives = negatives = tied_positives = tied_negatives = 0.0
        for rank in range(n):
            i = rising[rank]
            tied_positives += kinds[i]
            tied_negatives += not kinds[i]
            if rank == n - 1 or row[rising[rank + 1]] != row[i]:
                wins += tied_positives * (negatives + tied_negatives / 2)
                positives, negatives = positives + tied_positives, negatives + tied_negatives
                tied_positives = tied_negatives = 0.0
        # NaN sorts last.
        areas[s] = np.nan if np.isnan(row[rising[n - 1]]) else wins / (positives * negatives)
    return areas
