"""Linear discriminant analysis with shrinkage."""

from dataclasses import replace
from typing import Any

import numpy as np

from ftmv import checks
from ftmv.base import covariances
from ftmv.base.families import ft_mv_predictor
from ftmv.base.method import Model
from ftmv.base.options import learned, option
from ftmv.data.outputs import Outputs
from ftmv.data.targets import Design, as_indices
from ftmv.data.trials import Trials
from ftmv.engine.batch import Batch, FoldBatch
from ftmv.engine.two_class_problems import TwoClassProblems
from ftmv.parallel.threads import interruptibly, stop_if_unwanted
from ftmv.predictors.priors import as_prior, log_priors
from ftmv.predictors.two_class_models import Discriminants, in_stretches
from ftmv.solvers.compile.jit import Array, as_input
from ftmv.solvers.compile.vectors import LANES
from ftmv.solvers.linear import lda, lda_batch, lda_labelings, pairs
from ftmv.solvers.linear.lda_rows import Settings
from ftmv.solvers.linear.patterns import differences
from ftmv.solvers.linear.shrunk_systems import cost_of_solving

_ESTIMATES = {"auto": lda.AUTO, "pooled": lda.POOLED}
_SCALES = {"within": lda.WITHIN, "total": lda.TOTAL, "none": lda.NONE}
# With more, BLAS is as fast as the loop over subsets, and needs no copies.
_FEW_VALUES = 400_000
_as_share = checks.number("'pooled', 'auto' or a number from 0 to 1", lambda x: 0 <= x <= 1)


def _as_shrinkage(value: Any, name: str) -> Any:
    is_named = isinstance(value, str) and value.lower() in _ESTIMATES
    return value.lower() if is_named else _as_share(value, name)


class ft_mv_lda(ft_mv_predictor):
    """Linear discriminant analysis, for any number of classes.

    lambda_ : how far the covariance within the classes is shrunk towards its diagonal, from 0 to
        1, so the features' units do not matter. 'pooled' is Ledoit and Wolf's estimate λ from all
        class-centred trials. 'auto' is that for the trials of one of K classes: Kλ/(1 + (K - 1)λ).
    prior : 'empirical' for the classes' shares of the training trials, 'equal', or a number for
        each class.
    scale : 'total' shrinks towards the features' whole variances, in place of those 'within' the
        classes. That weakens a feature which parts the classes well. 'none' shrinks towards the
        identity, as MVPA-Light does, so the features must share a unit.
    ridge : if given, this is added to the diagonal of the scatter within the classes, and sets the
        shrinkage in place of lambda_. With scale='none' it is in the data's squared units.

    Training sets `weights` (features by classes), `bias` and `lambda_`. `test` gives
    probabilities, and `decision` their log odds.

    >>> ft_mv_lda().train([[0], [1], [4], [5], [8], [9]], list("aabbcc")).predict([[7]]).tolist()
    ['c']
    """

    lambda_: Any = option(default="auto", check=checks.optional(_as_shrinkage, "auto"))
    prior: Any = option(default="empirical", check=as_prior)
    scale: str = option(default="within", check=checks.choice("scale", list(_SCALES)))
    ridge: float | None = option(default=None, check=checks.optional(checks.positive))
    weights: Array = learned()
    bias: Array = learned()

    absent_classes = threadsafe = is_affine = True
    path = "lambda_"

    @property
    def ignores_scale(self) -> bool:
        return self.scale != "none"

    def model(self) -> Model:
        """Return each class's weights or, for two classes, [the second's less the first's]."""
        if self.weights.shape[1] == 2:
            return [self.weights[:, 1] - self.weights[:, 0]], [
                "weights; positive values indicate condition 2"
            ]
        return list(self.weights.T), [
            f"weights of condition {k + 1}" for k in range(len(self.bias))
        ]

    def _fit(self, X: Trials, Y: Design) -> None:
        y, nclasses = Y.codes, len(Y.classes)
        mean, gain, varies = _scaling(X, y, nclasses, self.scale)
        Z = X.scaled(mean, gain)
        shrinkages = self._shrinkages((self.lambda_,), gain)
        solutions, used, products = _solve(Z, varies, y, nclasses, shrinkages)
        coefficients, bias = solutions[0, :, :-1].T, solutions[0, :, -1]
        bias = bias + _prior_shifts(self.prior, _class_sizes(y[None], nclasses))[0]
        if _is_tall(Z):
            weights, between = coefficients, differences(coefficients, np.isfinite(bias))
            self._covariances = covariances.of_scatter(products, between, len(Z))
        else:
            scores = products @ coefficients + bias
            weights, self._covariances = covariances.with_weights(Z, coefficients, scores, True)
        self._covariances[: len(gain)] /= gain[:, None]
        self.weights = weights * gain[:, None]
        self.bias, self.lambda_ = bias - mean @ self.weights, float(used[0])

    def _outputs(self, X: Trials) -> Outputs:
        return Outputs.of_log_scores(X.times(self.weights) + self.bias)

    def _linear_scores(self, X: Trials) -> Array:
        if len(self.bias) == 2 and np.isfinite(self.bias).all():
            return X.times(self.weights[:, 1] - self.weights[:, 0])
        return X.times(self.weights) + self.bias

    def _batch(self, batch: Batch) -> Outputs:
        is_small = len(batch.trials) * batch.trials.nfeatures <= _FEW_VALUES
        if batch.subsets is not None or is_small or self._shares_labelings(batch.as_folds()):
            return self._on_folds(batch.as_folds())
        labels = as_input(as_indices(batch.Y[..., 0]), np.intp)
        scores = np.concatenate([_score_large(batch, y, self) for y in labels], axis=1)
        return self._linked(scores, _class_sizes(labels, batch.nclasses)[:, None], scores.shape[3])

    def _batch_folds(self, batch: FoldBatch) -> Outputs:
        return self._on_folds(batch)

    def _on_folds(self, batch: FoldBatch) -> Outputs:
        values, labels = batch.trials.values(), as_input(as_indices(batch.Y[..., 0]), np.intp)
        settings = self._settings(batch.path, downdates=len(batch.sizes) * len(labels) > 2)
        folds, shares, parts = (batch.bounds, batch.rows), self._shares_labelings(batch), []
        sizes = lda_batch.class_sizes(folds, labels, batch.nclasses)
        for some in batch.stretches():
            data = values, (some.bounds, some.columns), folds
            if not shares:
                parts.append(lda_batch.score_folds(*data, labels, sizes, settings))
                continue
            scores, left = lda_labelings.score_folds(*data, labels, sizes, settings)
            if left.any():
                scores[:, left] = lda_batch.score_folds(*data, labels[left], sizes[left], settings)
            parts.append(scores)
        scores = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
        return self._linked(scores, sizes, batch.sizes[:, 1])

    def _linked(self, scores: Array, sizes: Array, ntested: Any) -> Outputs:
        """Put in the priors, given the classes' sizes and the number of test trials by fold."""
        if not _is_empirical(self.prior):
            shifts = _prior_shifts(self.prior, sizes)
            shifts = np.diff(shifts) if shifts.shape[-1] == 2 else shifts
            scores += shifts.repeat(ntested, axis=1)[:, None]
        if scores.shape[-1] == 1:
            return Outputs.of_log_odds(scores[..., 0])
        return Outputs.of_log_scores(scores)

    def _shares_labelings(self, batch: FoldBatch) -> bool:
        """Say whether labelings side by side beat each one alone."""
        count, n, k = len(batch.Y), float(batch.sizes[:, 0].max()), batch.nclasses
        p, lanes = float(batch.subsets.sizes.max()), -(-count // LANES) * LANES
        # In operations at the speed of a matrix product.
        alone = (
            1e5 + 12 * n * p + n * p * min(n, p) / 4 + min(n, p) ** 3 / 4 + 6 * k * p * min(n, p)
        )
        shared = (2 * k + 1) * n * p + min(cost_of_solving(p, k))
        return n * p * p + 2 * lanes * shared < count * alone

    def _settings(self, path: tuple[Any, ...], downdates: bool = False) -> Settings:
        ridge = np.nan if self.ridge is None else float(self.ridge)
        return Settings(_as_numbers(path), ridge, _SCALES[self.scale], downdates)

    def _shrinkages(self, path: tuple[Any, ...], gain: Array) -> Array:
        """Return the solver's λs, for features that were multiplied by `gain`."""
        if self.ridge is None:
            return _as_numbers(path)
        return np.full(len(path), lda.of_ridge(float(self.ridge), gain[0], _SCALES[self.scale]))

    def _solve_each(self, X: Trials, problems: TwoClassProblems) -> Discriminants:
        origin, settings = X.mean(), self._settings((self.lambda_,))
        values = X.scaled(origin).values()
        weights, bias = in_stretches(
            problems, X.nfeatures, lambda some: pairs.discriminants(values, *some, settings)
        )
        return Discriminants(
            origin, weights, bias + np.diff(_prior_shifts(self.prior, problems.sizes))[:, 0]
        )


def _is_tall(X: Trials) -> bool:
    return X.nfeatures < len(X)


def _scaling(X: Trials, y: Array, nclasses: int, scale: str) -> tuple[Array, Array, Array]:
    """Return the mean, 1 over the deviation within the classes, and which features vary."""
    number, means, squares = X.moments(y, nclasses)
    return lda.scaling(number[:, 0].copy(), means, squares, _SCALES[scale])


def _as_numbers(shrinkages: tuple[Any, ...]) -> Array:
    return np.array([_ESTIMATES.get(each, each) for each in shrinkages], float)


def _class_sizes(labels: Array, nclasses: int) -> Array:
    return np.array([np.bincount(y, minlength=nclasses) for y in labels])


def _is_empirical(prior: Any) -> bool:
    return isinstance(prior, str) and prior == "empirical"


def _prior_shifts(prior: Any, sizes: Array) -> Array:
    """Return what replaces the solver's priors, the shares of `sizes`, problems by classes."""
    if _is_empirical(prior):
        return np.zeros(sizes.shape)
    shares = sizes / sizes.sum(axis=-1, keepdims=True)
    # An absent class stays impossible.
    return log_priors(prior, np.ones(sizes.shape[-1])) - np.log(np.where(shares > 0, shares, 1))


def _solve(
    Z: Trials, varies: Array, y: Array, nclasses: int, shrinkages: Array
) -> tuple[Array, ...]:
    """Return the solutions, the λs used, and the products of the features or, if wide, trials."""
    nfeatures = max(float(varies.sum()), 1.0)

    def solve() -> tuple[Array, ...]:
        if not _is_tall(Z):
            G = Z.inner()
            return *lda.dual(G, y, nclasses, nfeatures, shrinkages), G
        X, scatter = Z.array(), Z.shared_scatter()
        scatter = as_input(X.T @ X if scatter is None else scatter)
        return *lda.primal(scatter, lda.summary(X, y, nclasses), nfeatures, shrinkages), scatter

    return interruptibly(solve, heavy=min(len(Z), Z.nfeatures) > 1000)


def _score_large(batch: Batch, y: Array, method: ft_mv_lda) -> Array:
    """Return λs by one labeling by one subset by test trials by scores, without copies."""
    stop_if_unwanted()
    mean, gain, varies = _scaling(batch.train, y, nclasses := batch.nclasses, method.scale)
    shrinkages = method._shrinkages(batch.path, gain)
    batch = replace(batch, trials=batch.trials.scaled(mean, gain), Y=batch.Y[:1])
    train, test = batch.train, batch.test
    solutions = _solve(train, varies, y, nclasses, shrinkages)[0]
    scores = np.empty((len(shrinkages), 1, 1, len(test), 1 if nclasses == 2 else nclasses))
    basis = test.transposed() if _is_tall(train) else train.inner(test)
    lda_batch.set_scores(solutions, as_input(basis), scores[:, 0, 0])
    return scores
