"""Linear discriminant analysis with shrinkage."""

from dataclasses import replace
from typing import Any

import numpy as np

from ftmv.base import checks
from ftmv.base.design import Design, as_indices
from ftmv.base.families import ft_mv_predictor
from ftmv.base.method import Model
from ftmv.base.options import learned, option
from ftmv.base.outputs import Outputs
from ftmv.base.trials import Trials
from ftmv.engine.batch import Batch
from ftmv.engine.threads import interruptibly
from ftmv.solvers import lda
from ftmv.solvers.jit import Array, as_input

_as_share = checks.number("'auto' or a number from 0 to 1", lambda x: 0 <= x <= 1)


def _as_shrinkage(value: Any, name: str) -> Any:
    return "auto" if isinstance(value, str) and value.lower() == "auto" else _as_share(value, name)


class ft_mv_lda(ft_mv_predictor):
    """Linear discriminant analysis, for any number of classes.

    lambda_ : how far the pooled covariance is shrunk towards a multiple of the identity, from 0
        to 1; 'auto' is Ledoit and Wolf's estimate from the class-centred trials. Features are
        scaled by their training deviation first, so their units do not matter.

    Training sets `weights` (features by classes), `bias` and `lambda_`. The priors are the
    classes' shares of the trials. `test` gives probabilities, and `decision` their log odds.

    >>> ft_mv_lda().train([[0], [1], [4], [5], [8], [9]], list("aabbcc")).predict([[7]]).tolist()
    ['c']
    """

    lambda_: Any = option(default="auto", check=checks.optional(_as_shrinkage, "auto"))
    weights: Array = learned()
    bias: Array = learned()

    absent_classes = threadsafe = True
    path = "lambda_"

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
        mean, gain = _scaling(X)
        Z = X.scaled(mean, gain)
        solutions, used = _solve(Z, Y.codes[None], len(Y.classes), (self.lambda_,))
        coefficients, bias = solutions[0, 0, :, :-1].T, solutions[0, 0, :, -1]
        self.weights = (coefficients if _is_tall(Z) else Z.weighted_sum(coefficients)) * gain[
            :, None
        ]
        self.bias, self.lambda_ = bias - mean @ self.weights, float(used[0, 0])

    def _outputs(self, X: Trials) -> Outputs:
        return Outputs.of_log_scores(X.times(self.weights) + self.bias)

    def _batch(self, batch: Batch) -> Outputs:
        batch = replace(batch, trials=batch.trials.scaled(*_scaling(batch.train)))
        labels, nclasses = as_input(as_indices(batch.Y[..., 0]), np.intp), batch.nclasses
        if batch.subsets is not None:
            shrinkages = _as_numbers(batch.path)
            return Outputs.of_log_scores(
                batch.over_subsets(lda.score_subsets, labels, nclasses, shrinkages)
            )
        solutions = _solve(batch.train, labels, nclasses, batch.path)[0].swapaxes(-1, -2)
        basis = batch.test.array() if _is_tall(batch.train) else batch.test.inner(batch.train)
        return Outputs.of_log_scores(
            (basis @ solutions[..., :-1, :] + solutions[..., -1:, :])[:, :, None]
        )


def _is_tall(X: Trials) -> bool:
    return X.nfeatures < len(X)


def _scaling(X: Trials) -> tuple[Array, Array]:
    (mean,), (deviation,) = X.moments().mean_and_deviation()
    return mean, 1 / deviation


def _as_numbers(shrinkages: tuple[Any, ...]) -> Array:
    return np.array([np.nan if each == "auto" else each for each in shrinkages])


def _solve(
    Z: Trials, labels: Array, nclasses: int, shrinkages: tuple[Any, ...]
) -> tuple[Array, Array]:
    def solve() -> tuple[Array, Array]:
        if _is_tall(Z):
            return lda.primal(
                Z.array(),
                as_input(Z.mean_and_scatter()[1]),
                labels,
                nclasses,
                _as_numbers(shrinkages),
            )
        return lda.dual(Z.inner(), labels, nclasses, _as_numbers(shrinkages))

    return interruptibly(solve, heavy=min(len(Z), Z.nfeatures) > 1000)
