"""The test scores of `lda` for many sets of features, folds, labelings and λs.

Scores have a last axis of log scores by class; of two classes, just the second's log odds.
"""

import numpy as np

from ftmv.solvers.compile.blas import product
from ftmv.solvers.compile.jit import NO, Array, compiled
from ftmv.solvers.compile.subsets import centred_columns, pseudo_trials
from ftmv.solvers.compile.tiles import multiplied
from ftmv.solvers.linear.lda_rows import Settings, on_rows, room_for


@compiled
def score_folds(
    values: Array,
    sets: tuple[Array, Array],
    folds: tuple[Array, Array],
    labels: Array,
    sizes: Array,
    settings: Settings,
) -> Array:
    """Train and test on each set of columns of `values`, in each fold, under each labeling.

    `sets` is (bounds, columns). `folds` is (bounds, rows): each fold's training rows and then its
    test rows, with a column for each trial that they average. `sizes` is from `class_sizes`. Return
    λs by labelings by sets by all test rows by scores.
    """
    (bounds, columns), (ends, rows) = sets, folds
    nfolds, count, ntest, most = len(ends) // 2, len(settings.shrinkages), 0, 0
    for f in range(nfolds):
        ntest, most = (
            ntest + ends[2 * f + 2] - ends[2 * f + 1],
            max(most, ends[2 * f + 1] - ends[2 * f]),
        )
    width, are_averaged = 1 if sizes.shape[2] == 2 else sizes.shape[2], rows.shape[1] > 1
    out = np.empty((count, len(labels), len(bounds) - 1, ntest, width))
    counts = np.empty(sizes.shape[2])
    for s in range(len(bounds) - 1):
        p, done = bounds[s + 1] - bounds[s], 0
        X = centred_columns(values, columns[bounds[s] : bounds[s + 1]], len(values))
        room = room_for(X, len(values), p, most, settings.downdates and not are_averaged)
        for f in range(nfolds):
            train, test = (
                rows[ends[2 * f] : ends[2 * f + 1]],
                rows[ends[2 * f + 1] : ends[2 * f + 2]],
            )
            U, Z = pseudo_trials(X, test), pseudo_trials(X, train) if are_averaged else X
            own, y = np.empty(len(train), np.intp), np.empty(len(train), np.intp)
            for a in range(len(labels)):
                for i in range(len(train)):
                    own[i], y[i] = (
                        i if are_averaged else train[i, 0],
                        labels[a, np.uint64(train[i, 0])],
                    )
                weights, bias = on_rows(Z, p, own, y, counts, settings, room)
                scores = multiplied(U, weights, p)
                for c in range(count):
                    _with_bias(scores, bias, c * width, out[c, a, s, done : done + len(test)])
            done += len(test)
    return out


@compiled
def class_sizes(folds: tuple[Array, Array], labels: Array, nclasses: int) -> Array:
    """Return the numbers of training rows, as labelings by folds by classes."""
    ends, rows = folds
    sizes = np.zeros((len(labels), len(ends) // 2, nclasses))
    for a in range(len(labels)):
        for f in range(sizes.shape[1]):
            for i in range(ends[2 * f], ends[2 * f + 1]):
                sizes[a, f, labels[a, rows[i, 0]]] += 1
    return sizes


@compiled
def _with_bias(scores: Array, bias: Array, first: int, out: Array) -> None:
    for i in range(len(out)):
        for k in range(out.shape[1]):
            out[i, k] = scores[i, np.uint64(first + k)] + bias[np.uint64(first + k)]


@compiled
def set_scores(solutions: Array, basis: Array, out: Array) -> None:
    """Fill `out`, problems by test trials by scores. `basis` has a column for each test trial."""
    (count, ntest, width), size = out.shape, len(basis)
    weights, bias = np.empty((count * width, size)), np.empty(count * width)
    for row in range(len(weights)):
        own, target = solutions[row // width], weights[row]
        if width == 1:
            for j in range(size):
                target[j] = own[1, j] - own[0, j]
            bias[row] = own[1, size] - own[0, size]
        else:
            for j in range(size):
                target[j] = own[row % width, j]
            bias[row] = own[row % width, size]
    scores = product(weights, NO, basis, NO)
    for row in range(len(weights)):
        column = out[row // width, :, row % width]
        for i in range(ntest):
            column[i] = scores[row, i] + bias[row]
