"""Passes over chosen rows that would otherwise be copied first."""

import numpy as np

from ftmv.solvers.compile.jit import ZERO, Array, compiled
from ftmv.solvers.compile.tiles import clear_rows, row_tile, stored
from ftmv.solvers.compile.vectors import LANES, load, padded, store


@compiled
def pick_sets(
    values: Array, rows: Array, shift: Array, gain: Array, sets: Array, centre: Array, out: Array
) -> None:
    """Fill `out`, sets by rows by columns, with a view's columns in each set, less `centre`."""
    for s in range(len(sets)):
        columns = sets[s]
        offsets, factors = np.empty(len(columns)), np.empty(len(columns))
        is_run = True
        for j in range(len(columns)):
            offsets[j], factors[j] = shift[columns[j]], gain[columns[j]]
            is_run &= columns[j] == columns[0] + j
        for i in range(len(rows)):
            target = out[s, i]
            if is_run:
                source = values[rows[i], columns[0] :]
                for j in range(len(columns)):
                    target[j] = (source[j] - offsets[j]) * factors[j] - centre[j]
            else:
                source = values[rows[i]]
                for j in range(len(columns)):
                    value = source[np.uint64(columns[j])]
                    target[j] = (value - offsets[j]) * factors[j] - centre[j]


@compiled
def score_sets(
    view: tuple[Array, Array, Array, Array],
    sets: Array,
    centre: Array,
    weights: Array,
    levels: Array,
    out: Array,
) -> None:
    """Fill `out`, rows by weights by sets, with `levels` plus the products of `pick_sets`' values.

    `weights` has a column for each of the sets' columns. A set that starts with -1 gives NaN.
    """
    (values, rows, shift, gain), (count, p) = view, sets.shape
    W, columns = padded(len(weights), p), np.empty((p, count), np.uint32)
    V, offsets, factors = padded(p, LANES), padded(p, count), padded(p, count)
    edge, first = padded(4, LANES), padded(len(W), 1)
    for A in (W, V, offsets, factors, first):
        clear_rows(A, ZERO)
    for m in range(len(weights)):
        first[m, 0] = levels[m]
        for j in range(p):
            W[m, j] = weights[m, j]
    for j in range(p):
        for s in range(count):
            columns[j, s] = column = max(sets[s, j], 0)
            offsets[j, s], factors[j, s] = (
                shift[column],
                gain[column] if sets[s, 0] >= 0 else np.nan,
            )
    for i in range(len(rows)):
        source, target = values[rows[i]], out[i]
        for s in range(0, count, LANES):
            # One vector's sets at a time stay in the first cache.
            for j in range(np.uint64(p)):
                for lane in range(np.uint64(min(LANES, count - s))):
                    V[j, lane] = source[columns[j, np.uint64(s) + lane]]
            for j in range(p):
                scaled = (load(V, j, 0) - load(offsets, j, s)) * load(factors, j, s)
                store(V, j, 0, scaled - centre[j])
            for m in range(0, len(weights), 4):
                a, b, c, d = row_tile(W, V, ZERO, p, m, ZERO)
                a, b, c, d = (
                    a + first[m, 0],
                    b + first[m + 1, 0],
                    c + first[m + 2, 0],
                    d + first[m + 3, 0],
                )
                if s + LANES <= count and m + 4 <= len(weights):
                    stored(target, m, s, a, b, c, d)
                    continue
                stored(edge, ZERO, ZERO, a, b, c, d)
                for k in range(np.uint64(min(4, len(weights) - m))):
                    for lane in range(np.uint64(min(LANES, count - s))):
                        target[np.uint64(m) + k, np.uint64(s) + lane] = edge[k, lane]


@compiled
def has_rows(values: Array, rows: Array, expected: Array) -> bool:
    """Say whether `values[rows]` equals `expected`, which has as many rows."""
    differences = abs(values.shape[1] - expected.shape[1])
    for i in range(0 if differences else len(rows)):
        source, target = values[rows[i]], expected[i]
        for j in range(len(source)):
            differences += source[j] != target[j]
    return differences == 0
