"""The discriminants of `lda` on some rows of a centred matrix of `tiles`, as a fold trains on.

Where the rows are most of the matrix, their scatter is that of all rows less the others'. The
others then leave no trace in the result but rounding, and `_DOWNDATABLE` bounds that.
"""

from typing import NamedTuple

import numpy as np

from ftmv.solvers.compile.jit import ZERO, Array, compiled
from ftmv.solvers.compile.tiles import (
    clear_rows,
    solve_columns,
    symmetric_product,
    transposed,
)
from ftmv.solvers.compile.vectors import LANES, filled, load, padded, store, summed
from ftmv.solvers.linear.lda import of_ridge, scaling, shrunk_factor

# A feature's scatter over all rows may be this many times that within the classes.
_DOWNDATABLE = 100.0


class Settings(NamedTuple):
    """The λs; a ridge that replaces them, or NaN; the scale; and whether problems share rows."""

    shrinkages: Array
    ridge: float
    scale: int
    downdates: bool


class Room(NamedTuple):
    """The scatter of all `nrows` rows, or an empty one; and memory that each problem reuses."""

    nrows: int
    total: Array
    within: Array
    factor: Array
    left: Array
    right: Array


@compiled
def room_for(X: Array, nrows: int, p: int, most: int, downdates: bool) -> Room:
    """Prepare for problems of at most `most` rows of p features."""
    size, downdates = min(p, most), downdates and p < most and 3 * most > 2 * nrows
    total = padded(p * downdates, p)
    if downdates:
        symmetric_product(X, X, nrows, total[:0], total)
    blocks = padded(most, p), padded(most * downdates, p)
    return Room(nrows, total, padded(size, size), padded(size, size), *blocks)


@compiled
def on_rows(
    X: Array, p: int, rows: Array, y: Array, counts: Array, settings: Settings, room: Room
) -> tuple[Array, Array]:
    """Return the weights and the biases, with each λ's scores side by side. Fill in `counts`.

    Two classes have one score, the second's log odds. A row may be listed several times.
    """
    n, nclasses, nfeatures = len(rows), len(counts), 0.0
    means, squares = _class_moments(X, rows, y, counts)
    mean, gain, varies = scaling(counts, means, squares, settings.scale)
    for j in range(p):
        nfeatures += varies[j]
    nfeatures, gains, is_primal = max(nfeatures, 1.0), gain.reshape(1, -1), p < n
    # A smaller problem takes a corner of the room, with its own padding.
    size = p if is_primal else n
    within, factor = _corner(room.within, size), _corner(room.factor, size)
    is_downdated = is_primal and _downdate(X, p, rows, counts, means, squares, gains, room, within)
    centred = room.left[: 0 if is_downdated else (n + 3) // 4 * 4]
    norms = _class_centred(X, rows, y, means, gains, centred)
    turned = centred if is_primal else transposed(centred, n, p)
    if not is_downdated:
        symmetric_product(turned, turned, n if is_primal else p, within[:0], within)
    width, count = 1 if nclasses == 2 else nclasses, len(settings.shrinkages)
    # The gaps between the classes' means and a point: the first class's mean, or that of all.
    gaps, solved, levels = padded(p, width), padded(p, width), padded(1, width)
    clear_rows(gaps, ZERO)
    for j in range(p if width == 1 else 0):
        mean[j] = means[0, j]
    for k in range(np.uint64(width)):
        own = np.uint64(1) if width == 1 else k
        for j in range(np.uint64(p if width == 1 or counts[k] else 0)):
            gaps[j, k] = (means[own, j] - mean[j]) * gain[j]
    weights, bias = padded(p, (count - 1) * width + gaps.shape[1]), np.empty(width * count)
    clear_rows(weights, ZERO)
    for c in range(count):
        shrinkage = settings.shrinkages[c]
        if settings.ridge == settings.ridge:
            shrinkage = of_ridge(settings.ridge, gain[0], settings.scale)
        shrinkage, ridge = shrunk_factor(within, size, norms, nfeatures, counts, shrinkage, factor)
        for j in range(len(gaps)):
            for k in range(0, width, LANES):
                store(solved, j, k, load(gaps, j, k))
        if is_primal:
            solve_columns(factor, size, solved)
        else:
            _by_woodbury(centred, factor, n, p, width, (1 - shrinkage) / n, ridge, solved)
        for k in range(0, width, LANES):
            level = filled(0.0)
            for j in range(p):
                store(weights, j, c * width + k, load(solved, j, k) * gain[j])
                level = level + load(solved, j, k) * (load(gaps, j, k) + 2 * mean[j] * gain[j])
            store(levels, 0, k, level)
        for k in range(width):
            prior = counts[1] / counts[0] if width == 1 else counts[k] / n
            bias[c * width + k] = np.log(prior) - levels[0, k] / 2
    return weights, bias


@compiled
def _corner(room: Array, size: int) -> Array:
    height, width = (size + 3) // 4 * 4, (size + LANES - 1) // LANES * LANES
    if (height, width) == room.shape:
        return room
    return room.reshape(-1)[: height * width].reshape(height, width)


@compiled
def _class_moments(X: Array, rows: Array, y: Array, counts: Array) -> tuple[Array, Array]:
    """Return each class's mean and summed squared deviations. Both are 0 if it is absent."""
    ends, ordered = np.zeros(len(counts) + 1, np.uint64), np.empty(len(rows), np.uint64)
    for i in range(len(rows)):
        ends[np.uint64(y[i] + 1)] += np.uint64(1)
    for k in range(len(counts)):
        counts[k], ends[k + 1] = ends[k + 1], ends[k + 1] + ends[k]
    for i in range(len(rows)):
        own = np.uint64(y[i])
        ordered[ends[own]] = rows[i]
        ends[own] += np.uint64(1)
    means, squares = padded(len(counts), X.shape[1]), padded(len(counts), X.shape[1])
    start = np.uint64(0)
    for k in range(len(counts)):
        for j in range(0, X.shape[1], LANES):
            # Deviations from the first row make one pass accurate, and a constant exact.
            sums = spread = filled(0.0)
            origin = load(X, ordered[start], j) if counts[k] else sums
            for i in range(start, ends[k]):
                deviation = load(X, ordered[i], j) - origin
                sums, spread = sums + deviation, spread + deviation * deviation
            offset = sums * (1 / max(counts[k], 1.0))
            store(means, k, j, origin + offset)
            store(squares, k, j, spread - sums * offset)
        start = ends[k]
    return means, squares


@compiled
def _class_centred(X: Array, rows: Array, y: Array, means: Array, gain: Array, out: Array) -> Array:
    """Return the scaled, class-centred rows' squared lengths. Keep the rows if `out` has room."""
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        row, k, total = rows[i], y[i], filled(0.0)
        for j in range(0, X.shape[1], LANES):
            scaled = (load(X, row, j) - load(means, k, j)) * load(gain, 0, j)
            total = total + scaled * scaled
            if len(out):
                store(out, i, j, scaled)
        norms[i] = summed(total)
    clear_rows(out, len(rows))
    return norms


@compiled
def _downdate(
    X: Array,
    p: int,
    rows: Array,
    counts: Array,
    means: Array,
    squares: Array,
    gain: Array,
    room: Room,
    within: Array,
) -> bool:
    """Set the scaled scatter within the classes from `room.total`, if that is quick and sound."""
    total, left, right = room.total, room.left, room.right
    if not len(total):
        return False
    for j in range(p):
        spread = 0.0
        for k in range(len(counts)):
            spread += squares[k, j]
        if not total[j, j] <= _DOWNDATABLE * spread:
            return False
    uses, count = np.zeros(room.nrows), 0
    for i in range(len(rows)):
        uses[np.uint64(rows[i])] += 1
    for i in range(room.nrows + len(counts)):
        k = i - room.nrows
        weight = uses[i] - 1 if k < 0 else -counts[k]
        if weight:
            if 4 * count > 3 * len(rows):
                return False
            for j in range(0, p, LANES):
                row = load(X, i, j) if k < 0 else load(means, k, j)
                store(left, count, j, row * weight)
                store(right, count, j, row)
            count += 1
    symmetric_product(left, right, count, total, within)
    for i in range(p):
        for j in range(i - i % LANES, p, LANES):
            store(within, i, j, load(within, i, j) * gain[0, i] * load(gain, 0, j))
    return True


@compiled
def _by_woodbury(
    C: Array, factor: Array, n: int, p: int, width: int, share: float, ridge: float, B: Array
) -> None:
    """Solve (share·CᵀC + ridge·I) x = b for `width` columns of B, given the factor with C Cᵀ."""
    rows, along = transposed(B, p, width), padded(n, width)
    clear_rows(along, ZERO)
    for k in range(width):
        for i in range(n):
            total = filled(0.0)
            for j in range(0, p, LANES):
                total = total + load(C, i, j) * load(rows, k, j)
            along[i, k] = summed(total)
    solve_columns(factor, n, along)
    for k in range(width):
        for j in range(0, p, LANES):
            total = filled(0.0)
            for i in range(n):
                total = total + load(C, i, j) * along[i, k]
            store(rows, k, j, (load(rows, k, j) - total * share) * (1 / ridge))
        for j in range(p):
            B[j, k] = rows[k, j]
