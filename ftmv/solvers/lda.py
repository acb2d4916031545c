"""Linear discriminants with a shrunk covariance, (1 - λ)·S + λ·mean(diag S)·I.

The trials are standardised: each feature has mean 0, and variance 1 or 0. `labels` is labelings
by trials of NumPy class indices. A λ of NaN stands for the estimate of Ledoit and Wolf (2004).
Solutions are λs by labelings by classes by (coefficients, then the bias); an absent class has
the bias -inf. The trials' products are formed once; a labeling only removes its class means.
"""

import numpy as np

from ftmv.solvers.blas import (
    NO,
    YES,
    add_column_products,
    cholesky,
    dot,
    product,
    row_products,
    solve_vector,
    times,
)
from ftmv.solvers.jit import Array, compiled
from ftmv.solvers.subsets import cut

# With less shrinkage, a singular covariance would not factorise.
_LEAST = 1e-11


@compiled
def _class_means(X: Array, labels: Array, nclasses: int) -> tuple[Array, Array]:
    counts, means = np.zeros(nclasses), np.zeros((nclasses, X.shape[1]))
    for i in range(len(X)):
        counts[labels[i]] += 1
    for i in range(len(X)):
        source, target, share = X[i], means[labels[i]], 1 / counts[labels[i]]
        for j in range(len(source)):
            target[j] += share * source[j]
    return counts, means


@compiled
def _factorise(
    within: Array, norms: Array, nfeatures: float, shrinkage: float, factor: Array
) -> tuple[float, float]:
    """Factorise (1 - λ)·within/n + ridge·I; return λ and the ridge.

    `within` has the class-centred trials' products, by trials or by features, and `norms` their
    squared lengths.
    """
    n, size, trace, squares = len(norms), len(within), 0.0, 0.0
    for j in range(size):
        row = within[j, j:]
        trace += row[0] / n
        squares += (2 * dot(row, row) - row[0] ** 2) / n**2
    if np.isnan(shrinkage):
        distance, noise = squares - trace**2 / nfeatures, (dot(norms, norms) / n - squares) / n
        shrinkage = min(max(noise, 0.0) / distance, 1.0) if distance > 1e-14 * squares else 0.0
    # Trials that all lie on their class's mean leave no shape to estimate.
    is_flat = trace < 1e-13 * nfeatures
    shrinkage = 1.0 if is_flat else shrinkage
    least = _LEAST
    while True:
        ridge = max(shrinkage, least) * (1e-6 if is_flat else trace / nfeatures)
        for j in range(size):
            source, target = within[j, j:], factor[j, j:]
            for k in range(len(source)):
                target[k] = source[k] * ((1 - shrinkage) / n)
            target[0] += ridge
        if cholesky(factor, size) or least > 1:
            return shrinkage, ridge
        least *= 100


@compiled
def _varying(products: Array, ntrials: int) -> float:
    """Return how many features vary, each of which adds n - 1 to the trace."""
    trace = 0.0
    for j in range(len(products)):
        trace += products[j, j]
    return max(np.floor(trace / max(ntrials - 1, 1) + 0.5), 1.0)


@compiled
def primal(
    X: Array, scatter: Array, labels: Array, nclasses: int, shrinkages: Array
) -> tuple[Array, Array]:
    """Return weights and the λs used, given XᵀX (its upper triangle)."""
    n, p = X.shape
    solutions, used = (
        np.empty((len(shrinkages), len(labels), nclasses, p + 1)),
        np.empty((len(shrinkages), len(labels))),
    )
    within, factor, norms = np.empty((p, p)), np.empty((p, p)), np.empty(n)
    for labeling in range(len(labels)):
        counts, means = _class_means(X, labels[labeling], nclasses)
        for i in range(n):
            row, mean, total = X[i], means[labels[labeling, i]], 0.0
            for j in range(p):
                total += (row[j] - mean[j]) ** 2
            norms[i] = total
        for j in range(p):
            source, target = scatter[j, j:], within[j, j:]
            for m in range(p - j):
                target[m] = source[m]
            for k in range(nclasses):
                weight, mean = counts[k] * means[k, j], means[k, j:]
                for m in range(p - j):
                    target[m] -= weight * mean[m]
        for s in range(len(shrinkages)):
            used[s, labeling], _ = _factorise(
                within, norms, _varying(scatter, n), shrinkages[s], factor
            )
            for k in range(nclasses):
                solution = solutions[s, labeling, k]
                for j in range(p):
                    solution[j] = means[k, j]
                solve_vector(factor, p, solution)
                solution[p] = np.log(counts[k] / n) - dot(means[k], solution) / 2
    return solutions, used


@compiled
def dual(G: Array, labels: Array, nclasses: int, shrinkages: Array) -> tuple[Array, Array]:
    """Return a coefficient a trial and the λs used, given X Xᵀ, by Woodbury's identity."""
    n = len(G)
    solutions, used = (
        np.empty((len(shrinkages), len(labels), nclasses, n + 1)),
        np.empty((len(shrinkages), len(labels))),
    )
    within, factor, norms, between = (
        np.empty((n, n)),
        np.empty((n, n)),
        np.empty(n),
        np.zeros((nclasses, nclasses)),
    )
    for labeling in range(len(labels)):
        y = labels[labeling]
        # Each class mean's products with the trials, with the means, and with the centred trials.
        counts, with_trials = _class_means(G, y, nclasses)
        with_centred = np.empty((nclasses, n))
        between[:] = 0.0
        for k in range(nclasses):
            for i in range(n):
                between[k, y[i]] += with_trials[k, i] / counts[y[i]]
            for i in range(n):
                with_centred[k, i] = with_trials[k, i] - between[k, y[i]]
        for i in range(n):
            for j in range(i, n):
                within[i, j] = G[i, j] - with_trials[y[j], i] - with_centred[y[i], j]
            norms[i] = within[i, i]
        for s in range(len(shrinkages)):
            shrinkage, ridge = _factorise(within, norms, _varying(G, n), shrinkages[s], factor)
            used[s, labeling] = shrinkage
            for k in range(nclasses):
                solution, sums = solutions[s, labeling, k], np.zeros(nclasses)
                for i in range(n):
                    solution[i] = with_centred[k, i] * ((1 - shrinkage) / n)
                solve_vector(factor, n, solution)
                for i in range(n):
                    sums[y[i]] += solution[
                        i
                    ]  # 0 but for rounding, which a small ridge would magnify.
                for i in range(n):
                    solution[i] = (((y[i] == k) + sums[y[i]]) / counts[y[i]] - solution[i]) / ridge
                solution[n] = np.log(counts[k] / n) - dot(with_trials[k], solution) / 2
    return solutions, used


@compiled
def score_subsets(
    train: Array,
    test: Array,
    bounds: Array,
    columns: Array,
    labels: Array,
    nclasses: int,
    shrinkages: Array,
) -> Array:
    """Train and test on each set `columns[bounds[s]:bounds[s + 1]]` of features by trials.

    The log scores are λs by labelings by sets by test trials by classes.
    """
    ntest = test.shape[1]
    scores, column = (
        np.empty((len(shrinkages), len(labels), len(bounds) - 1, ntest, nclasses)),
        np.empty(ntest),
    )
    for s in range(len(bounds) - 1):
        chosen = columns[bounds[s] : bounds[s + 1]]
        X, U = cut(train, chosen), cut(test, chosen)
        if len(chosen) < len(X):
            scatter = np.zeros((len(chosen), len(chosen)))
            add_column_products(X, len(X), 1.0, scatter)
            solutions = primal(X, scatter, labels, nclasses, shrinkages)[0]
        else:
            solutions = dual(row_products(X), labels, nclasses, shrinkages)[0]
            U = product(U, NO, X, YES)
        for c in range(len(shrinkages)):
            for labeling in range(len(labels)):
                for k in range(nclasses):
                    solution = solutions[c, labeling, k]
                    times(U, solution, column)
                    for i in range(ntest):
                        scores[c, labeling, s, i, k] = column[i] + solution[-1]
    return scores
