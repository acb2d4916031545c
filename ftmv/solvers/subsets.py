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
