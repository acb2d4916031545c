"""The squared hinge loss for many labelings, from one inverse of the kernel matrix.

If every trial lay inside the margin, α = R t would be a least-squares fit to the signs t, and R
does not depend on the labels. A trial beyond the margin has α = 0, and its own score as its target.
So only the block of R among those few trials is solved, until their set no longer changes.
"""

import numpy as np

from ftmv.solvers.compile.blas import solve_vector
from ftmv.solvers.compile.jit import ZERO, Array, compiled
from ftmv.solvers.compile.tiles import clear_rows, factorise, multiplied, solve_columns
from ftmv.solvers.compile.vectors import LANES, filled, load, padded, store, summed

# An inverse pays for one labeling up to the first size, and stays in the cache up to the second.
_FEW_TRIALS, _MOST_TRIALS = 64, 600
_FEWEST_LABELINGS = 4
# The inverse of a worse conditioned matrix would lose digits that Newton's method keeps.
_MOST_CONDITION = 1e6
_MOST_REVISIONS = 15


@compiled
def shares_inverse(Y: Array) -> bool:
    """Say whether one inverse is the quickest way to these labelings."""
    (count, n), differences = Y.shape, 0
    if n > (_FEW_TRIALS if count < _FEWEST_LABELINGS else _MOST_TRIALS):
        return False
    for a in range(1, count):
        for i in range(n):
            differences += abs(Y[a, i]) != abs(Y[0, i])
    return differences == 0


@compiled
def dual_hinges(G: Array, Y: Array, penalty: float, solutions: Array, fitted: Array) -> None:
    """Fill in each labeling's α and bias, and its scores. The bias is NaN where that fails."""
    count, n = Y.shape
    R, room, signs = padded(n, n), padded(n, n), padded(count, n)
    # The ridge, the bias's weights, α, and how far each target moves.
    rows, beyond, moves = padded(4, n), np.empty(n, np.uint64), np.empty(n)
    clear_rows(signs, ZERO)
    clear_rows(rows, ZERO)
    for a in range(count):
        solutions[a, n] = np.nan
        for i in range(n):
            signs[a, i] = 1.0 if Y[a, i] > 0 else -1.0
    for i in range(n):
        rows[0, i] = penalty / abs(Y[0, i])
    if not _invert(G, rows, room, R):
        return
    inside = multiplied(signs, R, n)
    for a in range(count):
        size = 0
        for j in range(0, n, LANES):
            store(rows, 2, j, load(inside, a, j))
            store(rows, 3, j, filled(0.0))
        for _ in range(_MOST_REVISIONS):
            # Of α and the move, each trial has one: it says on which side the trial belongs.
            kept, earlier, size = 0, size, 0
            for i in range(n):
                stays = signs[a, i] * rows[3, i] > 0
                beyond[size] = i
                size += stays | (signs[a, i] * rows[2, i] < 0)
                kept += stays
            if kept == earlier == size:
                _record(signs, a, rows, solutions, fitted)
                break
            for k in range(size):
                store(room, k, (size - 1) // LANES * LANES, filled(0.0))
                store(room, k, k - k % LANES, filled(0.0))
                moves[k] = -inside[a, beyond[k]]
                for m in range(np.uint64(k), np.uint64(size)):
                    room[k, m] = R[beyond[k], beyond[m]]
            if size == n or not factorise(room, size):
                break
            solve_vector(room, size, moves)
            for j in range(0, n, LANES):
                alpha = load(inside, a, j)
                for k in range(size):
                    alpha = alpha + load(R, beyond[k], j) * moves[k]
                store(rows, 2, j, alpha)
                store(rows, 3, j, filled(0.0))
            for k in range(size):
                rows[2, beyond[k]], rows[3, beyond[k]] = 0.0, moves[k]


@compiled
def _invert(G: Array, rows: Array, factor: Array, R: Array) -> bool:
    """Set R, the inverse of G + ridge among vectors that sum to 0, and the bias's weights."""
    n, condition, total = len(G), 0.0, 0.0
    clear_rows(R, ZERO)
    for i in range(n):
        store(factor, i, factor.shape[1] - LANES, filled(0.0))
        for j in range(np.uint64(i - i % LANES), np.uint64(n)):
            factor[i, j] = G[i, j]
        factor[i, i] += rows[0, i]
        R[i, i], condition = 1.0, condition + abs(G[i, i]) / rows[0, i]
    if not (condition < _MOST_CONDITION and factorise(factor, n)):
        return False
    solve_columns(factor, n, R)
    for j in range(0, n, LANES):
        sums = filled(0.0)
        for i in range(n):
            sums = sums + load(R, i, j)
        store(rows, 1, j, sums)
        total += summed(sums)
    for i in range(n):
        for j in range(0, n, LANES):
            store(R, i, j, load(R, i, j) - load(rows, 1, j) * (rows[1, i] / total))
    for i in range(n):
        rows[1, i] /= total
    return True


@compiled
def _record(signs: Array, a: int, rows: Array, solutions: Array, fitted: Array) -> None:
    n, bias = fitted.shape[1], 0.0
    for i in range(n):
        target = signs[a, i] + rows[3, i]
        solutions[a, i], fitted[a, i] = rows[2, i], target - rows[0, i] * rows[2, i]
        bias += rows[1, i] * target
    solutions[a, n] = bias
