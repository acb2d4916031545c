"""From trials, labels and penalties to the elastic net's standard form, and back to raw units."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ftmv.solvers.enet_problem import Problem
from ftmv.solvers.jit import Array, compiled


class Sample(NamedTuple):
    """Training data, standardized with the trials' `weights`, which are above 0 and sum to 1.

    Z : features by trials, then a row of ones. A constant feature is 0, with `deviation` 0.
    targets : scores by trials: a regression's (y - level) / unit, or 0/1 for each class. Of two
        classes under the binomial family, only the second has a row.
    """

    Z: Array
    mean: Array
    deviation: Array
    weights: Array
    targets: Array
    logistic: bool
    level: float = 0.0
    unit: float = 1.0

    @property
    def gain(self) -> Array:
        """1 / deviation, or 0 for a constant feature."""
        return 1 / np.where(self.deviation > 0, self.deviation, np.inf)


class Solutions(NamedTuple):
    """Linear models in raw units, over the features that any of them uses.

    `slopes` is solutions by scores by `features`, and `intercepts` solutions by scores.
    """

    features: Array
    slopes: Array
    intercepts: Array


def make_sample(rows: Array, weights: Array, targets: Array, logistic: bool) -> Sample:
    """Standardize `rows` in place: features by trials, with a spare row at the end."""
    weights = weights / weights.sum()
    mean, deviation = _standardize(rows[:-1], weights)
    rows[-1] = 1
    targets = np.array(targets, float, order="C")
    if logistic:
        return Sample(rows, mean, deviation, weights, targets, True)
    (level,), (unit,) = _standardize(targets, weights)
    return Sample(rows, mean, deviation, weights, targets, False, level, unit)


@compiled
def _standardize(rows: Array, weights: Array) -> tuple[Array, Array]:
    p, n = rows.shape
    mean, deviation = np.empty(p), np.empty(p)
    for j in range(p):
        # Via the first value, so that a constant feature is exactly 0.
        first, offset, variance = rows[j, 0], 0.0, 0.0
        for i in range(n):
            rows[j, i] -= first
            offset += weights[i] * rows[j, i]
        for i in range(n):
            variance += weights[i] * (rows[j, i] - offset) ** 2
        mean[j], deviation[j] = first + offset, np.sqrt(variance)
        gain = 1 / deviation[j] if variance > 0 else 0.0
        for i in range(n):
            rows[j, i] = (rows[j, i] - offset) * gain
    return mean, deviation


def pose(sample: Sample, l1: Array, l2: Array, ridge: Array, usable: Array) -> Problem:
    """Return the problem with these penalties on the standardized features."""
    if sample.logistic:
        l1, l2, ridge = (np.append(each, 0.0) for each in (l1, l2, ridge))
        allowed = np.tile(np.append(usable, True), (len(sample.targets), 1))
        if len(allowed) > 1:
            # The softmax does not change if all scores move together.
            allowed[-1] &= l1 + l2 > 0
        return Problem(
            sample.Z, sample.targets, sample.weights, True, l1, l2, ridge, allowed.ravel()
        )
    Z, targets, weights = sample.Z[:-1], sample.targets, sample.weights
    if len(Z) <= min(len(weights) / 2, 2000) and usable.any():
        Z, targets = square_root(*covariances(sample))
        weights = np.ones(targets.size)
    return Problem(Z, targets, weights, False, l1, l2, ridge, usable)


def pose_coupled(sample: Sample, matrix: Array) -> tuple[Problem, Sample] | None:
    """Return the regression with λ‖b‖₁ + bᵀ·matrix·b/2 on raw coefficients, if it is convex.

    The matrix joins the covariances, as if it were more trials. With it, even a constant feature
    has a scale, so the sample that holds the new scales is returned too.
    """
    (products, with_target), deviation = covariances(sample), sample.deviation
    products = products * deviation * deviation[:, None] + matrix
    rescaled = sample._replace(deviation=np.sqrt(abs(products.diagonal())))
    gain, zeros = rescaled.gain, np.zeros(len(matrix))
    products *= gain * gain[:, None]
    Z, targets = square_root(products, with_target * deviation * gain)
    if abs(Z @ Z.T - products).max() > 1e-8:
        return None
    weights = np.ones(targets.size)
    return Problem(Z, targets, weights, False, gain / sample.unit, zeros, zeros, gain > 0), rescaled


def losses(sample: Sample, problem: Problem) -> tuple[float, float]:
    """Return the loss of the intercept alone, and the constant that the problem's loss omits."""
    if not sample.logistic:
        return 0.5, 0.5 - float(problem.weights @ problem.targets[0] ** 2) / 2
    shares = sample.targets @ sample.weights
    shares = np.append(shares, (1 - sample.targets) @ sample.weights if len(shares) == 1 else [])
    return -float(shares @ np.log(shares)), 0.0


def covariances(sample: Sample) -> tuple[Array, Array]:
    """Return those of the standardized features with each other, and with the target."""
    Z, weights = sample.Z[:-1], sample.weights
    with_target = Z @ (weights * sample.targets[0])
    if (weights == weights[0]).all():
        return Z @ Z.T * weights[0], with_target
    weighted = Z * np.sqrt(weights)
    return weighted @ weighted.T, with_target


def square_root(products: Array, with_target: Array) -> tuple[Array, Array]:
    """Return Z and targets of the fewest trials for which Z Zᵀ and Z targetsᵀ are as given."""
    factor, order, rank, _ = lapack.dpstrf(products, lower=True)
    lower, order = np.tril(factor[:, :rank]), order - 1
    Z = np.empty(lower.shape)
    Z[order] = lower
    return Z, solve_triangular(lower[:rank], with_target[order[:rank]], lower=True)[None]


def in_raw_units(sample: Sample, problem: Problem, found: list[tuple[Array, Array]]) -> Solutions:
    """Convert solutions, each the nonzero coordinates and values in this problem."""
    coordinates, values = (np.concatenate(each) for each in zip(*found, strict=True))
    score, feature = np.divmod(coordinates, len(problem.Z))
    is_used = np.zeros(len(sample.Z), bool)
    is_used[feature] = is_used[-1] = True
    features = np.flatnonzero(is_used)[:-1]
    x = np.zeros((len(found), len(sample.targets), len(features) + 1))
    solution = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
    x[solution, score, np.cumsum(is_used)[feature] - 1] = values
    if len(sample.targets) > 1:
        is_free = (problem.l1 + problem.l2)[is_used] == 0
        x[..., is_free] -= x[..., is_free].mean(axis=1, keepdims=True)
    slopes = x[..., :-1] * (sample.unit * sample.gain[features])
    intercepts = x[..., -1] + sample.level - slopes @ sample.mean[features]
    if len(sample.targets) > 1:
        intercepts -= intercepts.mean(axis=1, keepdims=True)
    return Solutions(features, slopes, intercepts)


def stacked(parts: list[Solutions]) -> Solutions:
    """Return several sets of solutions as one."""
    features = np.unique(np.concatenate([part.features for part in parts]))
    blocks = [np.zeros((*part.intercepts.shape, len(features))) for part in parts]
    for block, part in zip(blocks, parts, strict=True):
        block[..., np.searchsorted(features, part.features)] = part.slopes
    intercepts = np.concatenate([part.intercepts for part in parts])
    return Solutions(features, np.concatenate(blocks), intercepts)
