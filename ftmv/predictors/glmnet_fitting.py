"""What ft_mv_glmnet's options ask of the solvers, for one set of training trials."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from ftmv.base import checks
from ftmv.base.design import Design
from ftmv.base.errors import IllPosedError, InputError
from ftmv.base.memory import require_memory
from ftmv.base.trials import Trials
from ftmv.engine.threads import stop_if_unwanted
from ftmv.predictors.glmnet_options import relative_penalties, trial_weights
from ftmv.solvers import enet_data, enet_plain
from ftmv.solvers.enet_data import Sample, Solutions
from ftmv.solvers.enet_path import Follower, NoConvergence
from ftmv.solvers.enet_problem import Problem
from ftmv.solvers.jit import Array

# Of the estimated error, relative to the largest coefficient: a margin below the promised 1e-5.
_TOLERANCE = 2e-6
# The ridge penalty has no λ at which all coefficients are 0, so its path starts as this one's.
_LEAST_ALPHA = 1e-3
# A penalty of this size on a standardized coefficient leaves nothing of it.
_SWAMPING = 1e6


class Fitting:
    """Each of `single`, `along` and `automatic` returns the λ values fitted and their Solutions.

    `options` is the ft_mv_glmnet. A classifier's Solutions have one score for two classes, and
    otherwise one for each of `present`, the classes that have a trial.
    """

    def __init__(self, options: Any, X: Trials, Y: Design, weighted: bool = True) -> None:
        self.options, self.is_native = options, options.method == "native"
        self.ntrials, self.nfeatures = len(X), X.nfeatures
        given = options.options()["weights"] if weighted and not self.is_native else None
        weights = trial_weights(given, X)
        if not weights.all():
            rows = np.flatnonzero(weights)
            X, Y, weights = X.take(rows), Y.take(rows), weights[rows]
        self.nclasses = 0 if options.kind == "regressor" else len(Y.classes)
        targets, self.present = Y.values.T, np.zeros(0, np.intp)
        if self.nclasses:
            self.present = np.flatnonzero(np.bincount(Y.codes))
            targets = Y.codes == (self.present[:, None] if self.nclasses > 2 else [[1]])
        require_memory(8.0 * len(X) * X.nfeatures, "A copy of the trials", "Use fewer features.")
        self.sample = enet_data.make_sample(
            X.transposed(spare=1), weights, targets, self.nclasses > 0
        )
        self.is_constant = bool((Y.values == Y.values[0]).all())
        self.usable = self.sample.deviation > 0
        if options.exclude is not None and not self.is_native:
            name = "ft_mv_glmnet's exclude"
            self.usable[checks.positions(options.exclude, X.nfeatures, name, "features")] = False
        self.penalty_factor = options.options()["penalty_factor"]
        self.notes: set[str] = set()

    def constant(self, count: int) -> Solutions:
        """Return `count` times the model of a Y with one value."""
        level = 0.2 * self.present[0] - 0.1 if self.nclasses == 2 else self.sample.level
        return Solutions(np.zeros(0, np.intp), np.zeros((count, 1, 0)), np.full((count, 1), level))

    def for_all_classes(self, solutions: Solutions) -> Solutions:
        """Give a class without trials a score too: -inf, which is a probability of 0."""
        if self.nclasses < 3:
            return solutions
        slopes = np.zeros((len(solutions.slopes), self.nclasses, len(solutions.features)))
        intercepts = np.full(slopes.shape[:2], -np.inf)
        slopes[:, self.present], intercepts[:, self.present] = solutions[1:]
        return Solutions(solutions.features, slopes, intercepts)

    def single(self, lam: float) -> tuple[Array, Solutions]:
        """Fit the one λ that a user gave, for which two settings have a meaning of their own."""
        features = np.flatnonzero(self.usable)
        if self.is_native or (lam > 0 and (self.nclasses or self.options.alpha > 0)):
            return self.along(np.array([lam]))
        if lam == 0:
            return np.zeros(1), self._unpenalised(features)
        if 0 < self.ntrials * np.sum(self.sample.deviation[features] ** 2) <= 1e-10 * lam:
            raise IllPosedError(
                f"lambda = {lam:g} swamps X, so the result could not depend on it. Put "
                "ft_mv_standardizer before ft_mv_glmnet."
            )
        return np.array([lam]), enet_plain.raw_ridge(self.sample, features, lam / self.ntrials)

    def along(self, lambdas: Array) -> tuple[Array, Solutions]:
        """Fit these values in turn."""
        if self.is_constant:
            return lambdas, self.constant(len(lambdas))
        return self._follow(lambdas)

    def automatic(self) -> tuple[Array, Solutions]:
        """Fit from the λ at which the first feature enters, until the fit stops improving."""
        return self._follow(self.grid() if self.is_native else None)

    def grid(self) -> Array:
        """Return the values that a validator chooses from. The sample must be unweighted."""
        sample, n = self.sample, self.ntrials
        targets = sample.targets * sample.unit
        if sample.logistic:
            targets = targets / targets.std(axis=1, ddof=1, keepdims=True)
        products = abs(targets @ sample.Z[:-1].T).max(axis=0) / n
        is_scaled = self.options.standardize and not self.is_native
        products *= np.sqrt((n - 1) / n) if is_scaled else sample.deviation
        alpha = 1 if self.is_native else max(self.options.alpha, _LEAST_ALPHA)
        return self._falling_from(products.max() / alpha, is_wide=n <= self.nfeatures)

    def _falling_from(self, largest: float, is_wide: bool) -> Array:
        ratio = self.options.lambda_min or (0.05 if is_wide else 1e-4)
        return largest * ratio ** np.linspace(0, 1, self.options.nlambda if largest > 0 else 1)

    def _penalty_scales(self) -> tuple[Array, Array]:
        """Return what λ·α and λ·(1 - α) are multiplied by, for each standardized feature."""
        options, sample, factors = self.options, self.sample, self.penalty_factor
        if options.adaptive:
            slopes = enet_plain.marginal_slopes(sample, stop_if_unwanted)
            with np.errstate(divide="ignore", over="ignore"):
                self.penalty_factor = slopes**-options.adaptive
                # Relative to the steepest, so that no power overflows for data in tesla.
                factors = (slopes / (slopes.max() or 1)) ** -options.adaptive
        factors = relative_penalties(factors, self.nfeatures)
        self.usable &= np.isfinite(factors)
        scales = 1.0 if options.standardize else sample.gain
        absolute = np.where(self.usable, factors, 0) * scales / sample.unit
        return absolute, absolute * scales

    def _native_problem(self) -> tuple[Problem, Sample]:
        """Return the problem, and the sample whose scales its coefficients have."""
        sample, alpha, p = self.sample, self.options.alpha, self.nfeatures
        if np.ndim(alpha) < 2:
            l1, ridge = sample.gain / sample.unit, alpha * sample.gain**2
            return enet_data.pose(sample, l1, np.zeros(p), ridge, self.usable), sample
        require_memory(40.0 * p * p, "A matrix alpha", "Give a vector, or use fewer features.")
        posed = enet_data.pose_coupled(sample, (alpha + alpha.T) / 2)
        if posed is None:
            raise InputError(
                "ft_mv_glmnet's alpha has a negative eigenvalue that outweighs the data, so there "
                "is no minimum. Give a positive semidefinite matrix."
            )
        return posed

    def _follower(self, problem: Problem) -> Follower:
        tolerance, deviations = _TOLERANCE, self.sample.deviation[self.usable]
        if (self.is_native or not self.options.standardize) and deviations.size:
            # The accuracy is promised for raw coefficients, whose scales then differ.
            tolerance *= max(deviations.min() / deviations.max(), 1e-3)
        follower = Follower(problem, tolerance, stop_if_unwanted)
        if follower.is_separable:
            self.notes.add(_SEPARABLE.format("Give every feature a penalty_factor above 0"))
        return follower

    def _follow(self, given: Array | None) -> tuple[Array, Solutions]:
        alpha, sample, p = self.options.alpha, self.sample, self.nfeatures
        if self.is_native:
            problem, sample = self._native_problem()
        else:
            absolute, squared = self._penalty_scales()
            l1, l2 = absolute * alpha, squared * (1 - alpha)
            problem = enet_data.pose(sample, l1, l2, np.zeros(p), self.usable)
        try:
            follower, lambdas = self._follower(problem), given
            if lambdas is None:
                entering = np.max(follower.slopes[:p] / absolute.clip(1e-300))
                lambdas = self._falling_from(entering / max(alpha, _LEAST_ALPHA), self.ntrials < p)
            self._refuse_if_swamped(problem, lambdas.min())
            found = self._walk(problem, follower, lambdas.tolist(), is_automatic=given is None)
        except NoConvergence as error:
            raise _no_convergence(error) from None
        lambdas = lambdas[: len(found)]
        solutions = enet_data.in_raw_units(sample, problem, found)
        return lambdas, self._refitted(solutions, lambdas)

    def _refuse_if_swamped(self, problem: Problem, lam: float) -> None:
        """Raise an error if a penalty on raw coefficients leaves tiny features no say."""
        if (self.options.standardize and not self.is_native) or not self.usable.any():
            return
        features, deviation = np.flatnonzero(self.usable), self.sample.deviation
        penalties = (lam * (problem.l1 + problem.l2) + problem.ridge)[features]
        if self.is_native and np.ndim(self.options.alpha) == 2:
            penalties += self.options.alpha.diagonal()[features] * self.sample.gain[features] ** 2
        if penalties.min() > _SWAMPING and deviation[features].max() ** -2 > _SWAMPING:
            raise IllPosedError(
                "The penalty on the raw coefficients swamps X, so the result could not depend on "
                "it. Put ft_mv_standardizer before ft_mv_glmnet."
            )

    def _walk(
        self, problem: Problem, follower: Follower, lambdas: list[float], is_automatic: bool
    ) -> list[tuple[Array, Array]]:
        """Return each solution's coordinates and values, until a rule ends the path."""
        dfmax, pmax = (0, 0) if self.is_native else (self.options.dfmax, self.options.pmax)
        pmax, is_used = pmax or 6 * dfmax // 5, np.zeros(self.nfeatures, bool)
        null_loss, hidden_loss = enet_data.losses(self.sample, problem)
        found: list[tuple[Array, Array]] = []
        explained, nfeatures = 0.0, 0
        for place, lam in enumerate(lambdas):
            if not (self._is_plain(lam) or (is_automatic and place == 0)):
                follower.move_to(lam, lambdas[min(place + 1, len(lambdas) - 1)])
            solution = follower.solution()
            if pmax:
                features = np.unique(solution[0] % len(problem.Z))
                features = features[features < self.nfeatures]
                is_used[self.usable if self._is_plain(lam) else features] = True
                nfeatures = len(features)
                if np.count_nonzero(is_used) > pmax:
                    self._cut(lam, pmax, len(found))
                    break
            found.append(solution)
            before, explained = explained, 1 - (follower.loss + hidden_loss) / null_loss
            has_stalled = explained - before < 1e-5 * (1 if self.nclasses else explained)
            is_complete = explained > 0.999 or has_stalled or 0 < dfmax < nfeatures
            if is_automatic and place >= 4 and is_complete:
                break
        return found

    def _is_plain(self, lam: float) -> bool:
        """Say whether no penalty is left at this λ."""
        return lam == 0 and not (self.is_native and np.any(self.options.alpha))

    def _cut(self, lam: float, pmax: int, nkept: int) -> None:
        found = f"More than pmax = {pmax} features have been used by lambda = {lam:.4g}"
        if not nkept:
            raise IllPosedError(f"{found}, so no solution is left. Raise lambda, pmax or dfmax.")
        self.notes.add(f"{found}, so the path ends before it. Raise pmax or dfmax to go on.")

    def _refitted(self, solutions: Solutions, lambdas: Array) -> Solutions:
        """Put unpenalised fits in the place of solutions at λ = 0, or of all if deregularized."""
        if not (self.options.deregularize or self._is_plain(lambdas.min())):
            return solutions
        # Neighbours on a path often use the same features.
        refit = cache(lambda features: self._unpenalised(np.array(features, np.intp)))
        parts = []
        for lam, slopes, intercepts in zip(lambdas, *solutions[1:], strict=True):
            features = solutions.features[slopes.any(axis=0)]
            if self._is_plain(lam):
                parts.append(refit(tuple(np.flatnonzero(self.usable))))
            elif self.options.deregularize:
                parts.append(refit(tuple(features[self.usable[features]])))
            else:
                parts.append(Solutions(solutions.features, slopes[None], intercepts[None]))
        return enet_data.stacked(parts)

    def _unpenalised(self, features: Array) -> Solutions:
        stop_if_unwanted()
        try:
            solutions, is_separable = enet_plain.unpenalised(
                self.sample, features, stop_if_unwanted
            )
        except NoConvergence as error:
            raise _no_convergence(error) from None
        if is_separable:
            self.notes.add(_SEPARABLE.format("Use a lambda above 0, without deregularize"))
        return solutions


_SEPARABLE = (
    "The classes are separable, so the unpenalised fit has no optimum. The weights are finite, "
    "but their size, and so the probabilities, mean nothing. {}."
)


def _no_convergence(error: NoConvergence) -> IllPosedError:
    return IllPosedError(
        f"The elastic net did not converge at lambda = {error.args[0]:.4g}. Raise lambda or "
        "lambda_min, or lower alpha."
    )


def announce(notes: set[str]) -> None:
    """Warn of each thing that fitting noted."""
    for note in sorted(notes):
        warnings.warn(f"ft_mv_glmnet: {note}", stacklevel=4)
