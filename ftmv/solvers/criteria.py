"""How far two normal distributions are apart, feature by feature."""

import numpy as np

from ftmv.solvers.jit import Array


def entropy(means: Array, variances: Array) -> Array:
    """Return the symmetrised Kullback-Leibler divergence. The inputs have a row a class."""
    (v1, v2), gap = variances, means[0] - means[1]
    return (v1 / v2 + v2 / v1 - 2) / 2 + gap**2 * (1 / v1 + 1 / v2) / 2


def bhattacharyya(means: Array, variances: Array) -> Array:
    """Return the Bhattacharyya distance. The inputs have a row a class."""
    (v1, v2), gap = variances, means[0] - means[1]
    return gap**2 / (4 * (v1 + v2)) + np.log((v1 + v2) / (2 * np.sqrt(v1) * np.sqrt(v2))) / 2
