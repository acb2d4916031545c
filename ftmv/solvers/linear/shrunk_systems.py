"""Shrunk covariances within the classes, solved for one labeling in each lane of a vector.

Small systems are factorised side by side. Large ones differ little from each other, as shuffled
labels explain little: the first lane's factor then makes conjugate gradients converge at once.
Entry (i, j) of an array of lanes is `load(A, i, j * LANES)`.
"""

from typing import Any, NamedTuple

import numpy as np

from ftmv.solvers.compile.blas import padded_cholesky
from ftmv.solvers.compile.jit import ZERO, Array, compiled
from ftmv.solvers.compile.tiles import clear_rows, loaded, solve_columns, stored
from ftmv.solvers.compile.vectors import LANES, filled, load, padded, root, store, summed

# A smaller pivot, as a share of its diagonal entry, has lost too many digits.
_LEAST_PIVOT = 1e-6
# So has a direction with less than this share of the first lane's curvature.
_LEAST_CURVATURE = 1e-4
# The squared residual, as a share of the first one.
_CONVERGED = 1e-22
_MOST_STEPS = 80


class Systems(NamedTuple):
    """shares[0]·(T - Σ counts·mean·meanᵀ) + shares[1] / units on the diagonal, of p features.

    T is a symmetric matrix of `tiles`. The others are lanes; `means` is features by classes.
    """

    T: Array
    p: int
    means: Array
    counts: Array
    units: Array
    shares: Array


@compiled
def cost_of_solving(p: float, nclasses: int) -> tuple[float, float]:
    """Return about how many multiplications a lane takes by factorising, and by iterating."""
    width = 1 if nclasses == 2 else nclasses
    factorising = p**3 / 4 * (1 + p / 200) + 2 * nclasses * p * p
    return factorising, (8 + nclasses) * width * p * (p + 20 + 3 * nclasses) + p**3 / 60


@compiled
def solve_systems(systems: Systems, B: Array) -> None:
    """Replace each column of B by its solution, or by NaN where that would not be accurate."""
    factorising, iterating = cost_of_solving(float(systems.p), len(systems.counts))
    if factorising < iterating:
        _by_factors(systems, B)
    else:
        _by_gradients(systems, B)


@compiled
def _by_gradients(systems: Systems, B: Array) -> None:
    T, p, means, counts, units, shares = systems
    # The preconditioner is M = share·T + diagonal. T x follows from M x, unless share is tiny.
    factor, diagonal = padded(p, p), np.empty(p)
    n = 0.0
    for c in range(len(counts)):
        n += counts[c, 0]
    share = max(shares[0, 0], 0.01 / n)
    for i in range(p):
        for j in range(i - i % LANES, p, LANES):
            store(factor, i, j, load(T, i, j) * share)
        diagonal[i] = shares[1, 0] / units[i, 0]
        factor[i, i] += diagonal[i]
    is_sound = padded_cholesky(factor, p)
    for i in range(p):
        is_sound &= factor[i, i] ** 2 > _LEAST_PIVOT * (T[i, i] * share + diagonal[i])
    zero, one, ratio = filled(0.0), filled(1.0), load(shares, 0, 0) / share
    # The columns are the solution, the residual, the step, M times the step, and its image.
    x, r, step, bent, image = 0, LANES, 2 * LANES, 3 * LANES, 4 * LANES
    work, descent = padded(p, 6 * LANES), padded(p, LANES)
    clear_rows(descent, p)
    for k in range(0, B.shape[1], LANES):
        clear_rows(work, ZERO)
        for j in range(p):
            store(work, j, r, load(B, j, k))
            own = load(shares, 1, 0) / load(units, j, 0) - ratio * diagonal[j]
            store(work, j, 5 * LANES, own)
        goal, last, unsettled, lost = zero, one, one, zero
        for attempt in range(_MOST_STEPS if is_sound else 0):
            for j in range(p):
                store(descent, j, 0, load(work, j, r))
            solve_columns(factor, p, descent)
            gain = _inner(work, r, descent, 0, p)
            goal = goal if attempt else gain * _CONVERGED
            unsettled, lost = (gain > goal) * unsettled, lost + gain * 0.0
            if not summed(unsettled):
                break
            momentum, last = gain / last * unsettled, gain + (one - unsettled)
            for j in range(p):
                store(work, j, step, load(descent, j, 0) + load(work, j, step) * momentum)
                store(work, j, bent, load(work, j, r) + load(work, j, bent) * momentum)
                own = load(work, j, 5 * LANES) * load(work, j, step)
                store(work, j, image, load(work, j, bent) * ratio + own)
            for c in range(len(counts)):
                along = (
                    _inner(work, step, means, c * LANES, p)
                    * load(counts, c, 0)
                    * load(shares, 0, 0)
                )
                for j in range(p):
                    store(work, j, image, load(work, j, image) - load(means, j, c * LANES) * along)
            bend = _inner(work, step, work, image, p) + (one - unsettled)
            is_bent = bend > _inner(work, step, work, bent, p) * unsettled * _LEAST_CURVATURE
            length = gain * unsettled * is_bent / (bend * is_bent)
            for j in range(p):
                store(work, j, x, load(work, j, x) + load(work, j, step) * length)
                store(work, j, r, load(work, j, r) - load(work, j, image) * length)
        for j in range(p):
            store(B, j, k, load(work, j, x) + lost + zero / (one - unsettled))


@compiled
def _inner(A: Array, a: int, B: Array, b: int, p: int) -> Any:
    total = filled(0.0)
    for j in range(p):
        total = total + load(A, j, a) * load(B, j, b)
    return total


@compiled
def _by_factors(systems: Systems, B: Array) -> None:
    T, p, means, counts, units, shares = systems
    size, width, share = len(B), B.shape[1] // LANES, load(shares, 0, 0)
    # A spare column spreads the rows over the cache.
    A, sums = padded(size + width, (size + 1) * LANES), padded(len(counts), LANES)
    for i in range(p):
        for k in range(len(counts)):
            store(sums, k, 0, load(means, i, k * LANES) * load(counts, k, 0))
        for j in range(i + 1):
            entry = filled(T[np.uint64(j), np.uint64(i)])
            for k in range(len(counts)):
                entry = entry - load(sums, k, 0) * load(means, j, k * LANES)
            store(A, i, j * LANES, entry * share)
        store(A, i, i * LANES, load(A, i, i * LANES) + load(shares, 1, 0) / load(units, i, 0))
    for i in range(p, len(A)):
        for j in range(min(i + 1, size)):
            is_given = size <= i < size + width
            store(A, i, j * LANES, load(B, j, (i - size) * LANES) if is_given else filled(i == j))
    _factorise(A, size)
    _solve_backwards(A, size)
    for j in range(p):
        for k in range(width):
            store(B, j, k * LANES, load(A, size + k, j * LANES))


@compiled
def _factorise(A: Array, size: int) -> None:
    """Factorise by Cholesky's method, and solve forwards. A nearly singular lane becomes NaN.

    The first `size` rows hold a lower triangle, and the others right-hand sides, both in fours.
    The diagonal gets the reciprocals of the factor's. What lies above it is undefined.
    """
    for i in range(0, len(A), 4):
        # Four rows by two columns, as loading the entries is what takes the time.
        for j in range(0, min(i + 4, size), 2):
            here, after = j * LANES, (j + 1) * LANES
            (a, b, c, d), (e, f, g, h) = loaded(A, i, here), loaded(A, i, after)
            first, second = load(A, j, here), load(A, j + 1, after)
            for k in range(0, here, LANES):
                (w, x, y, z), u, v = loaded(A, i, k), load(A, j, k), load(A, j + 1, k)
                a, b, c, d = a - w * u, b - x * u, c - y * u, d - z * u
                e, f, g, h = e - w * v, f - x * v, g - y * v, h - z * v
            between = load(A, j + 1, here)
            if j >= i:
                first = _reciprocal_root(a if j == i else c, first)
                between = (b if j == i else d) * first
                second = _reciprocal_root((f if j == i else h) - between * between, second)
            a, b, c, d = a * first, b * first, c * first, d * first
            e, f, g, h = e - a * between, f - b * between, g - c * between, h - d * between
            if j <= i:
                stored(A, i, here, a, b, c, d)
                stored(A, i, after, e * second, f * second, g * second, h * second)
            else:
                store(A, j + 1, here, between)
            if j >= i:
                store(A, j, here, first)
                store(A, j + 1, after, second)


@compiled
def _reciprocal_root(pivot: Any, diagonal: Any) -> Any:
    is_sound = pivot > diagonal * _LEAST_PIVOT
    return is_sound / root(pivot * is_sound)


@compiled
def _solve_backwards(A: Array, size: int) -> None:
    """Finish the solutions that `_factorise` began."""
    for i in range(size, len(A), 4):
        for j in range(size - 1, -1, -1):
            a = b = c = d = filled(0.0)
            for k in range(j + 1, size):
                (w, x, y, z), u = loaded(A, i, k * LANES), load(A, k, j * LANES)
                a, b, c, d = a + w * u, b + x * u, c + y * u, d + z * u
            (w, x, y, z), u = loaded(A, i, j * LANES), load(A, j, j * LANES)
            stored(A, i, j * LANES, (w - a) * u, (x - b) * u, (y - c) * u, (z - d) * u)
