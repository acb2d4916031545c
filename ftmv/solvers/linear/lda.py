"""Linear discriminants with a shrunk covariance, (1 - λ)·S + λ·mean(diag S)·I.

The trials are centred, and scaled so that each feature that varies has variance 1 within the
classes. `y` has each trial's class as a NumPy index. A λ may also be AUTO or POOLED.
Solutions are λs by classes by (coefficients, then the bias); an absent class has the bias -inf.
"""

import numpy as np

from ftmv.solvers.compile.blas import dot, padded_cholesky, solve_vector
from ftmv.solvers.compile.jit import Array, compiled
from ftmv.solvers.compile.vectors import LANES, filled, load, padded, store, summed

# With less shrinkage, a singular covariance would not factorise.
LEAST = 1e-11
# The estimate of Ledoit and Wolf (2004) for one class's trials, and for those of all classes.
AUTO, POOLED = -1.0, -2.0
# A λ of RIDGE + r is the shrinkage that adding r·I to the scatter amounts to.
RIDGE = 1.0
# A feature's variance within the classes counts as at least this share of its whole variance.
LEAST_WITHIN = 1e-8
# The variances that scaling brings to 1: each within the classes, each whole one, or the least.
WITHIN, TOTAL, NONE = 0, 1, 2


@compiled
def scaling(counts: Array, means: Array, squares: Array, scale: int) -> tuple[Array, Array, Array]:
    """Return the mean, 1 over the deviation that `scale` names, and 1 for a feature that varies.

    The arguments are the classes' sizes, and their moments as classes by features.
    """
    p, n, first = means.shape[1], 0.0, 0
    for k in range(len(counts)):
        n, first = n + counts[k], k if counts[k] > counts[first] else first
    out = np.zeros((4, p))
    mean, gain, varies, between = out[0], out[1], out[2], out[3]
    for k in range(len(counts)):
        share = counts[k] / n
        for j in range(p if share else 0):
            # From one class's mean, so that a constant feature's is exact.
            mean[j] += share * (means[k, j] - means[first, j])
            gain[j] += squares[k, j]
    for j in range(p):
        mean[j] += means[first, j]
    for k in range(len(counts)):
        for j in range(p if counts[k] else 0):
            between[j] += counts[k] * (means[k, j] - mean[j]) ** 2
    for j in range(p):
        spread = gain[j] + between[j] if scale == TOTAL else max(gain[j], LEAST_WITHIN * between[j])
        gain[j], varies[j] = np.sqrt(n / spread) if spread > 0 else 1.0, spread > 0
    if scale == NONE:
        # Under this one, no feature is small enough to pass for constant.
        common = 0.0
        for j in range(p):
            common = max(common, gain[j] * varies[j])
        gain[:] = common if common else 1.0
    return mean, gain, varies


@compiled
def of_ridge(ridge: float, gain: float, scale: int) -> float:
    """Return the λ of a ridge. With NONE it is in the data's units, before their common `gain`."""
    return RIDGE + max(ridge * gain**2 if scale == NONE else ridge, 1e-15)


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
def shrunk(
    moments: tuple[float, float, float], nfeatures: float, counts: Array, shrinkage: float
) -> tuple[float, float]:
    """Return λ and mean(diag S), given the classes' sizes in `counts`.

    `moments` are the trace of S, its summed squares, and the class-centred trials' summed lengths⁴.
    """
    (trace, squares, fourth), n, nclasses = moments, 0.0, 0
    # Trials that all lie on their class's mean leave no shape to estimate.
    if trace < 1e-5 * nfeatures:
        return 1.0, 1.0
    for k in range(len(counts)):
        n, nclasses = n + counts[k], nclasses + (counts[k] > 0)
    if shrinkage > RIDGE:
        added = shrinkage - RIDGE
        shrinkage = added / (added + n * trace / nfeatures)
    if shrinkage < 0:
        distance, noise = squares - trace**2 / nfeatures, (fourth / n - squares) / n
        pooled = min(max(noise, 0.0) / distance, 1.0) if distance > 1e-14 * squares else 0.0
        # λ = noise / (noise + structure), and a K-th of the trials has K times the noise.
        times = nclasses if shrinkage == AUTO else 1
        shrinkage = times * pooled / (1 + (times - 1) * pooled)
    return shrinkage, trace / nfeatures


@compiled
def shrunk_factor(
    within: Array,
    size: int,
    norms: Array,
    nfeatures: float,
    counts: Array,
    shrinkage: float,
    factor: Array,
) -> tuple[float, float]:
    """Factorise (1 - λ)·within/n + ridge·I; return λ and the ridge.

    `within` has the class-centred trials' products, by trials or by features: a symmetric matrix
    of `tiles` with `size` rows, padded with 0.
    """
    n, trace, near, far = len(norms), 0.0, filled(0.0), filled(0.0)
    for i in range(size):
        start, beyond = i - i % LANES, filled(0.0)
        entries = load(within, i, start)
        trace, near = trace + within[i, i], near + entries * entries
        for j in range(start + LANES, size, LANES):
            entries = load(within, i, j)
            beyond = beyond + entries * entries
        far = far + beyond
    squares = summed(near + far * 2.0) / n**2
    shrinkage, level = shrunk((trace / n, squares, dot(norms, norms)), nfeatures, counts, shrinkage)
    least, share = LEAST, (1 - shrinkage) / n
    while True:
        ridge = max(shrinkage, least) * level
        for i in range(size):
            for j in range(i - i % LANES, size, LANES):
                store(factor, i, j, load(within, i, j) * share)
            factor[i, i] = within[i, i] * share + ridge
        if padded_cholesky(factor, size) or least > 1:
            return shrinkage, ridge
        least *= 100


@compiled
def summary(X: Array, y: Array, nclasses: int) -> tuple[Array, Array, Array]:
    """Return the classes' sizes and means, and each trial's squared distance from its mean."""
    (counts, means), norms = _class_means(X, y, nclasses), np.empty(len(X))
    for i in range(len(X)):
        row, mean, total = X[i], means[y[i]], 0.0
        for j in range(len(row)):
            total += (row[j] - mean[j]) ** 2
        norms[i] = total
    return counts, means, norms


@compiled
def primal(
    scatter: Array, classes: tuple[Array, Array, Array], nfeatures: float, shrinkages: Array
) -> tuple[Array, Array]:
    """Return weights and the λs used, given XᵀX (its upper triangle) and the classes' `summary`.

    `nfeatures` is the number of features that vary.
    """
    counts, means, norms = classes
    n, p, used = len(norms), len(scatter), np.empty(len(shrinkages))
    solutions = np.empty((len(shrinkages), len(counts), p + 1))
    within, factor = padded(p, p), padded(p, p)
    for j in range(p):
        store(within, j, within.shape[1] - LANES, filled(0.0))
        source, target = scatter[j, j:], within[j, j:p]
        for m in range(p - j):
            target[m] = source[m]
        for k in range(len(counts)):
            weight, mean = counts[k] * means[k, j], means[k, j:]
            for m in range(p - j):
                target[m] -= weight * mean[m]
        for m in range(j - j % LANES, j):
            within[j, m] = within[m, j]
    for s in range(len(shrinkages)):
        used[s], _ = shrunk_factor(within, p, norms, nfeatures, counts, shrinkages[s], factor)
        for k in range(len(counts)):
            solution = solutions[s, k]
            for j in range(p):
                solution[j] = means[k, j]
            solve_vector(factor, p, solution)
            solution[p] = np.log(counts[k] / n) - dot(means[k], solution) / 2
    return solutions, used


@compiled
def dual(
    G: Array, y: Array, nclasses: int, nfeatures: float, shrinkages: Array
) -> tuple[Array, Array]:
    """Return a coefficient a trial and the λs used, given X Xᵀ, by Woodbury's identity."""
    n = len(G)
    solutions, used = np.empty((len(shrinkages), nclasses, n + 1)), np.empty(len(shrinkages))
    within, factor, norms = padded(n, n), padded(n, n), np.empty(n)
    # Each class mean's products with the trials, with the means, and with the centred trials.
    counts, with_trials = _class_means(G, y, nclasses)
    between, with_centred = np.zeros((nclasses, nclasses)), np.empty((nclasses, n))
    for k in range(nclasses):
        for i in range(n):
            between[k, y[i]] += with_trials[k, i] / counts[y[i]]
        for i in range(n):
            with_centred[k, i] = with_trials[k, i] - between[k, y[i]]
    for i in range(n):
        store(within, i, within.shape[1] - LANES, filled(0.0))
        for j in range(i - i % LANES, n):
            within[i, j] = G[i, j] - with_trials[y[j], i] - with_centred[y[i], j]
        norms[i] = within[i, i]
    for s in range(len(shrinkages)):
        shrinkage, ridge = shrunk_factor(within, n, norms, nfeatures, counts, shrinkages[s], factor)
        used[s] = shrinkage
        for k in range(nclasses):
            solution, sums = solutions[s, k], np.zeros(nclasses)
            for i in range(n):
                solution[i] = with_centred[k, i] * ((1 - shrinkage) / n)
            solve_vector(factor, n, solution)
            # These are 0 but for rounding, which a small ridge would magnify.
            for i in range(n):
                sums[y[i]] += solution[i]
            for i in range(n):
                solution[i] = (((y[i] == k) + sums[y[i]]) / counts[y[i]] - solution[i]) / ridge
            solution[n] = np.log(counts[k] / n) - dot(with_trials[k], solution) / 2
    return solutions, used
