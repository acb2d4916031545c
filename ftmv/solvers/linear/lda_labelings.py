"""The discriminants of `lda` for many labelings at once, one in each lane of a vector.

The scatter T of a fold's centred trials does not depend on the labels, and that within the classes
is T less the classes' means. Side by side, even the smallest problems keep the multipliers busy.

An array of lanes has a vector for each entry: entry (i, j) is `load(A, i, j * LANES)`.
"""

from typing import Any, NamedTuple

import numpy as np

from ftmv.solvers.compile.jit import ZERO, Array, compiled
from ftmv.solvers.compile.subsets import centred_columns, pseudo_trials
from ftmv.solvers.compile.tiles import clear_rows, multiplied, symmetric_product, transposed
from ftmv.solvers.compile.vectors import LANES, filled, load, padded, store
from ftmv.solvers.linear.lda import LEAST, NONE, TOTAL, of_ridge, shrunk
from ftmv.solvers.linear.lda_rows import Settings
from ftmv.solvers.linear.shrunk_systems import Systems, solve_systems

# With a smaller share of a feature's scatter within the classes, subtracting would lose digits.
_LEAST_WITHIN = 1e-3


class _Fold(NamedTuple):
    """The n centred training trials Z, also squared and transposed; T; and the test trials."""

    Z: Array
    squared: Array
    turned: Array
    T: Array
    U: Array
    n: int
    p: int
    nfeatures: float


@compiled
def score_folds(
    values: Array,
    sets: tuple[Array, Array],
    folds: tuple[Array, Array],
    labels: Array,
    sizes: Array,
    settings: Settings,
) -> tuple[Array, Array]:
    """Return the scores of `lda_batch.score_folds`, and which labelings must be solved alone."""
    (bounds, columns), (ends, rows), (count, nfolds, nclasses) = sets, folds, sizes.shape
    width, ntest, failed = 1 if nclasses == 2 else nclasses, 0, np.zeros(count, np.bool_)
    priors = np.empty((count, nfolds, width))
    for f in range(nfolds):
        ntest += ends[2 * f + 2] - ends[2 * f + 1]
        for a in range(count):
            among = sizes[a, f, 0] if width == 1 else ends[2 * f + 1] - ends[2 * f]
            for k in range(width):
                priors[a, f, k] = np.log(sizes[a, f, k + (width == 1)] / among)
    out = np.empty((len(settings.shrinkages), count, len(bounds) - 1, ntest, width))
    for s in range(len(bounds) - 1):
        p, done = bounds[s + 1] - bounds[s], 0
        X = centred_columns(values, columns[bounds[s] : bounds[s + 1]], len(values))
        for f in range(nfolds):
            start, middle, stop = ends[2 * f], ends[2 * f + 1], ends[2 * f + 2]
            fold = _prepared(X, p, rows[start:stop], middle - start)
            members, counts = padded(fold.n, nclasses * LANES), padded(nclasses, LANES)[:nclasses]
            for a in range(0, count, LANES):
                lanes = min(LANES, count - a)
                clear_rows(members, ZERO)
                for lane in range(LANES):
                    own = np.uint64(a + min(lane, lanes - 1))
                    for k in range(nclasses):
                        counts[k, lane] = sizes[own, f, k]
                    for i in range(np.uint64(fold.n)):
                        y = labels[own, np.uint64(rows[np.uint64(start) + i, 0])]
                        members[i, np.uint64(y * LANES + lane)] = 1.0
                means, units, moments = _moments(fold, members, counts, settings.scale)
                for c in range(len(out)):
                    shares = _shrunk(fold, counts, units, moments, settings, c)
                    scores = _scores(fold, Systems(fold.T, p, means, counts, units, shares), width)
                    for lane in range(lanes):
                        target = out[c, a + lane, s, done:]
                        for k in range(np.uint64(width)):
                            column = np.uint64(np.int64(k) * LANES + lane)
                            failed[a + lane] |= np.isnan(scores[0, column])
                            for i in range(np.uint64(stop - middle)):
                                target[i, k] = scores[i, column] + priors[a + lane, f, k]
            done += stop - middle
    return out, failed


@compiled
def _prepared(X: Array, p: int, rows: Array, n: int) -> _Fold:
    """`rows` has the n training rows, then the test rows."""
    columns = np.empty(p, np.int32)
    for j in range(p):
        columns[j] = j
    both = centred_columns(pseudo_trials(X, rows), columns, n)
    squared, U, T = padded(n, p), padded(max(len(rows) - n, 1), p), padded(p, p)
    clear_rows(squared, n)
    clear_rows(U, len(rows) - n)
    for i in range(len(rows)):
        for j in range(0, p, LANES):
            if i < n:
                store(squared, i, j, load(both, i, j) * load(both, i, j))
            else:
                store(U, i - n, j, load(both, i, j))
    symmetric_product(both, both, n, T[:0], T)
    nfeatures = 0.0
    for j in range(p):
        nfeatures += T[j, j] > 0
    return _Fold(
        both[: len(squared)], squared, transposed(both, n, p), T, U, n, p, max(nfeatures, 1.0)
    )


@compiled
def _moments(fold: _Fold, members: Array, counts: Array, scale: int) -> tuple[Array, Array, Array]:
    """Return the classes' means, the squared gains (NaN if unsound), and what `shrunk` needs."""
    n, p, zero, one = fold.n, fold.p, filled(0.0), filled(1.0)
    means, units, trace, total = multiplied(fold.turned, members, n), padded(p, LANES), zero, zero
    for j in range(p):
        whole = fold.T[j, j]
        within = filled(whole)
        for k in range(len(counts)):
            size = load(counts, k, 0)
            mean = load(means, j, k * LANES) / (size + (one > size))
            store(means, j, k * LANES, mean)
            within = within - size * mean * mean
        is_sound = within > whole * _LEAST_WITHIN
        unit = is_sound * n / (is_sound * (filled(whole) if scale == TOTAL else within))
        store(units, j, 0, unit if whole > 0 else one)
        trace, total = trace + within * load(units, j, 0), total + within
    if scale == NONE:
        common = filled(n * fold.nfeatures) / total + trace * 0.0
        trace = common * total
        for j in range(p):
            store(units, j, 0, common)
    moments = padded(3, LANES)
    squares, fourth = _fourth_moments(fold, members, counts, means, units)
    store(moments, 0, 0, trace / n)
    store(moments, 1, 0, squares / n**2)
    store(moments, 2, 0, fourth)
    return means, units, moments


@compiled
def _fourth_moments(fold: _Fold, members: Array, counts: Array, means: Array, units: Array) -> Any:
    """Return the scaled scatter's summed squares, and the class-centred trials' summed lengths⁴."""
    p, nclasses, squares, fourth = fold.p, len(counts), filled(0.0), filled(0.0)
    weighted, lengths = padded(p, nclasses * LANES), padded(nclasses, LANES)
    for j in range(p):
        unit = load(units, j, 0)
        row = unit * fold.T[j, j] * (fold.T[j, j] / 2)
        for m in range(np.uint64(j + 1), np.uint64(p)):
            row = row + load(units, m, 0) * fold.T[j, m] ** 2
        squares = squares + row * unit * 2.0
        for k in range(nclasses):
            store(weighted, j, k * LANES, load(means, j, k * LANES) * unit)
    for k in range(nclasses):
        for m in range(k + 1):
            inner = filled(0.0)
            for j in range(p):
                inner = inner + load(weighted, j, k * LANES) * load(means, j, m * LANES)
            squares = squares + inner * inner * load(counts, k, 0) * load(counts, m, 0) * (
                1 + (m < k)
            )
            store(lengths, k, 0, inner)
    norms, overlaps = multiplied(fold.squared, units, p), multiplied(fold.Z, weighted, p)
    for i in range(fold.n):
        norm, shared = load(norms, i, 0), filled(0.0)
        for k in range(nclasses):
            overlap = load(overlaps, i, k * LANES)
            norm = norm + (load(lengths, k, 0) - overlap * 2.0) * load(members, i, k * LANES)
            shared = shared + overlap * overlap * load(counts, k, 0)
        squares, fourth = squares - shared * 2.0, fourth + norm * norm
    return squares, fourth


@compiled
def _shrunk(
    fold: _Fold, counts: Array, units: Array, moments: Array, settings: Settings, c: int
) -> Array:
    """Return the `shares` of Systems, for the λ at this index."""
    shares, own = padded(2, LANES), np.empty(len(counts))
    for lane in range(LANES):
        shrinkage = settings.shrinkages[c]
        if settings.ridge == settings.ridge:
            shrinkage = of_ridge(settings.ridge, np.sqrt(units[0, lane]), settings.scale)
        for k in range(len(own)):
            own[k] = counts[k, lane]
        found = moments[0, lane], moments[1, lane], moments[2, lane]
        shrinkage, level = shrunk(found, fold.nfeatures, own, shrinkage)
        shares[0, lane], shares[1, lane] = (1 - shrinkage) / fold.n, max(shrinkage, LEAST) * level
    return shares


@compiled
def _scores(fold: _Fold, systems: Systems, width: int) -> Array:
    """Return test trials by scores, without the priors."""
    means, weights = systems.means, padded(fold.p, width * LANES)
    clear_rows(weights, fold.p)
    for j in range(fold.p):
        for k in range(0, width * LANES, LANES):
            mean = load(means, j, k)
            store(weights, j, k, load(means, j, LANES) - mean if width == 1 else mean)
    solve_systems(systems, weights)
    scores = multiplied(fold.U, weights, fold.p)
    for k in range(0, width * LANES, LANES):
        level = filled(0.0)
        for j in range(fold.p):
            mean = load(means, j, k)
            level = level + load(weights, j, k) * (
                load(means, j, LANES) + mean if width == 1 else mean
            )
        for i in range(len(scores)):
            store(scores, i, k, load(scores, i, k) - level * 0.5)
    return scores
