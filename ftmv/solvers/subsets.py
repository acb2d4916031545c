"""Cutting one set of features out of many, inside a compiled loop."""

import numpy as np

from ftmv.solvers.jit import Array, compiled


@compiled
def cut(features: Array, columns: Array) -> Array:
    """Return trials by `columns`, from an array of features by trials."""
    out = np.empty((features.shape[1], len(columns)))
    for j in range(len(columns)):
        source = features[columns[j]]
        for i in range(len(source)):
            out[i, j] = source[i]
    return out


@compiled
def column_means(X: Array) -> Array:
    """Return the mean row. It is exact in a constant column."""
    mean, first = np.zeros(X.shape[1]), X[0]
    for i in range(len(X)):
        row = X[i]
        for j in range(len(mean)):
            mean[j] += row[j] - first[j]
    for j in range(len(mean)):
        mean[j] = first[j] + mean[j] / len(X)
    return mean


@compiled
def subtract(X: Array, row: Array) -> None:
    """Subtract `row` from each row of X, in place."""
    for i in range(len(X)):
        target = X[i]
        for j in range(len(row)):
            target[j] -= row[j]


@compiled
def joined(bounds: Array, columns: Array, chosen: Array) -> Array:
    """Return `columns[bounds[s]:bounds[s + 1]]` for each chosen s, end to end."""
    total = 0
    for s in chosen:
        total += bounds[s + 1] - bounds[s]
    out, filled = np.empty(total, columns.dtype), 0
    for s in chosen:
        source, target = columns[bounds[s] : bounds[s + 1]], out[filled:]
        for j in range(len(source)):
            target[j] = source[j]
        filled += len(source)
    return out


@compiled
def sum_rows(terms: Array, bounds: Array, columns: Array) -> Array:
    """Return, for each set, the sum of its rows of `terms`."""
    out = np.zeros((len(bounds) - 1, terms.shape[1]))
    for s in range(len(out)):
        target, start, stop = out[s], bounds[s], bounds[s + 1]
        # Four rows at a time: storing the sum is what takes the time.
        while start + 4 <= stop:
            a, b = terms[np.uint32(columns[start])], terms[np.uint32(columns[start + 1])]
            c, d = terms[np.uint32(columns[start + 2])], terms[np.uint32(columns[start + 3])]
            for i in range(len(target)):
                target[i] += a[i] + b[i] + c[i] + d[i]
            start += 4
        for j in range(start, stop):
            a = terms[np.uint32(columns[j])]
            for i in range(len(target)):
                target[i] += a[i]
    return out
