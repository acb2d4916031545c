"""Products and factors of `padded` matrices that fit in the cache, four rows by a vector at a time.

At these sizes BLAS spends most of a call on copying, and takes a lock that threads wait for.
A symmetric matrix is held from the vector on each row's diagonal on, and a factor from the
diagonal on. What lies before is undefined.
"""

from typing import Any

import numpy as np

from ftmv.solvers.compile.jit import ZERO, Array, compiled
from ftmv.solvers.compile.vectors import LANES, filled, load, padded, store

# Rows of a product whose share of a vector's columns stays in the first cache.
_DEPTH = 128


@compiled
def _tile(A: Array, B: Array, start: int, stop: int, i: int, j: int) -> Any:
    """Return rows i to i + 3 of AᵀB at the columns from j on, summed over `start:stop`."""
    a = b = c = d = filled(0.0)
    u, v, w, x = np.uint64(i), np.uint64(i + 1), np.uint64(i + 2), np.uint64(i + 3)
    for k in range(np.uint64(start), np.uint64(stop)):
        row = load(B, k, j)
        a, b, c, d = a + row * A[k, u], b + row * A[k, v], c + row * A[k, w], d + row * A[k, x]
    return a, b, c, d


@compiled
def row_tile(A: Array, B: Array, start: int, stop: int, i: int, j: int) -> Any:
    """Return rows i to i + 3 of A B at the columns from j on, summed over `start:stop`."""
    a = b = c = d = filled(0.0)
    u, v, w, x = np.uint64(i), np.uint64(i + 1), np.uint64(i + 2), np.uint64(i + 3)
    for k in range(np.uint64(start), np.uint64(stop)):
        row = load(B, k, j)
        a, b, c, d = a + row * A[u, k], b + row * A[v, k], c + row * A[w, k], d + row * A[x, k]
    return a, b, c, d


@compiled
def loaded(A: Array, i: int, j: int) -> Any:
    """Return the vectors of rows i to i + 3, from column j on."""
    return load(A, i, j), load(A, i + 1, j), load(A, i + 2, j), load(A, i + 3, j)


@compiled
def stored(A: Array, i: int, j: int, a: Any, b: Any, c: Any, d: Any) -> None:
    """Set what `loaded` returns."""
    store(A, i, j, a)
    store(A, i + 1, j, b)
    store(A, i + 2, j, c)
    store(A, i + 3, j, d)


@compiled
def clear_rows(A: Array, start: int) -> None:
    """Set the rows from `start` on to 0."""
    for i in range(start, len(A)):
        for j in range(0, A.shape[1], LANES):
            store(A, i, j, filled(0.0))


@compiled
def transposed(A: Array, nrows: int, ncolumns: int) -> Array:
    """Return the transpose of a corner, padded with 0."""
    out = padded(ncolumns, nrows)
    for j in range(len(out)):
        store(out, j, out.shape[1] - LANES, filled(0.0))
    for start in range(0, nrows, 8):
        for j in range(np.uint64(ncolumns)):
            for i in range(np.uint64(start), np.uint64(min(start + 8, nrows))):
                out[j, i] = A[i, j]
    clear_rows(out, ncolumns)
    return out


@compiled
def symmetric_product(A: Array, B: Array, count: int, base: Array, out: Array) -> None:
    """Set `out` to `base` + AᵀB over their first `count` rows. An empty `base` counts as 0."""
    for start in range(0, count, _DEPTH):
        for j in range(0, out.shape[1], LANES):
            for i in range(0, min(j + LANES, len(out)), 4):
                a, b, c, d = _tile(A, B, start, min(start + _DEPTH, count), i, j)
                if start or len(base):
                    e, f, g, h = loaded(out, i, j) if start else loaded(base, i, j)
                    a, b, c, d = a + e, b + f, c + g, d + h
                stored(out, i, j, a, b, c, d)


@compiled
def multiplied(A: Array, B: Array, count: int) -> Array:
    """Return A B, over the first `count` rows of B."""
    out = padded(len(A), B.shape[1])
    for j in range(0, B.shape[1], LANES):
        for i in range(0, len(A), 4):
            a, b, c, d = row_tile(A, B, ZERO, count, i, j)
            stored(out, i, j, a, b, c, d)
    return out


@compiled
def complete(R: Array, n: int) -> None:
    """Make the padding below an n-by-n matrix that of the identity."""
    for i in range(n, (n + 3) // 4 * 4):
        store(R, i, i - i % LANES, filled(0.0))
        R[i, i] = 1.0


@compiled
def factorise(R: Array, n: int) -> bool:
    """Turn the n-by-n matrix into its Cholesky factor. Return whether it is positive definite.

    The padding beside it must be 0.
    """
    complete(R, n)
    p = q = r = s = pq = pr = ps = qr = qs = rs = 0.0
    for i in range(0, n, 4):
        for j in range(i - i % LANES, n, LANES):
            (a, b, c, d), (e, f, g, h) = loaded(R, i, j), _tile(R, R, ZERO, i, i, j)
            a, b, c, d = a - e, b - f, c - g, d - h
            if j <= i:
                stored(R, i, j, a, b, c, d)
                p = 1 / np.sqrt(R[i, i])
                pq, pr, ps = R[i, i + 1] * p, R[i, i + 2] * p, R[i, i + 3] * p
                q = 1 / np.sqrt(R[i + 1, i + 1] - pq * pq)
                qr, qs = (R[i + 1, i + 2] - pq * pr) * q, (R[i + 1, i + 3] - pq * ps) * q
                r = 1 / np.sqrt(R[i + 2, i + 2] - pr * pr - qr * qr)
                rs = (R[i + 2, i + 3] - pr * ps - qr * qs) * r
                s = 1 / np.sqrt(R[i + 3, i + 3] - ps * ps - qs * qs - rs * rs)
                if not (p > 0 and q > 0 and r > 0 and s > 0 and p + q + r + s < np.inf):
                    return False
            a = a * p
            b = (b - a * pq) * q
            c = (c - a * pr - b * qr) * r
            stored(R, i, j, a, b, c, (d - a * ps - b * qs - c * rs) * s)
    return True


@compiled
def solve_columns(R: Array, n: int, B: Array) -> None:
    """Replace each column of B by its solution, given a factor. The padding below must be 0."""
    end = (n + 3) // 4 * 4
    for j in range(0, B.shape[1], LANES):
        for i in range(0, end, 4):
            (a, b, c, d), (e, f, g, h) = loaded(B, i, j), _tile(R, B, ZERO, i, i, j)
            a = (a - e) * (1 / R[i, i])
            b = (b - f - a * R[i, i + 1]) * (1 / R[i + 1, i + 1])
            c = (c - g - a * R[i, i + 2] - b * R[i + 1, i + 2]) * (1 / R[i + 2, i + 2])
            d = d - h - a * R[i, i + 3] - b * R[i + 1, i + 3] - c * R[i + 2, i + 3]
            stored(B, i, j, a, b, c, d * (1 / R[i + 3, i + 3]))
        for i in range(end - 4, -1, -4):
            (a, b, c, d), (e, f, g, h) = loaded(B, i, j), row_tile(R, B, i + 4, end, i, j)
            d = (d - h) * (1 / R[i + 3, i + 3])
            c = (c - g - d * R[i + 2, i + 3]) * (1 / R[i + 2, i + 2])
            b = (b - f - d * R[i + 1, i + 3] - c * R[i + 1, i + 2]) * (1 / R[i + 1, i + 1])
            a = a - e - d * R[i, i + 3] - c * R[i, i + 2] - b * R[i, i + 1]
            stored(B, i, j, a * (1 / R[i, i]), b, c, d)
