"""What svm, klr and rkls share."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ftmv import checks
from ftmv.base import covariances
from ftmv.base.families import ft_mv_predictor
from ftmv.base.method import Model
from ftmv.base.options import learned, option
from ftmv.data.inputs import read_trials
from ftmv.data.outputs import Outputs
from ftmv.data.stored import stored, stored_record
from ftmv.data.targets import Design, listed
from ftmv.data.trials import Trials
from ftmv.engine.batch import Batch
from ftmv.engine.two_class_problems import TwoClassProblems
from ftmv.errors import IllPosedError, InputError
from ftmv.parallel.threads import interruptibly, one_blas_thread
from ftmv.predictors.priors import as_class_weight, weighted_signs
from ftmv.predictors.two_class_models import KernelMachines, in_stretches
from ftmv.solvers.compile.jit import Array, as_input
from ftmv.solvers.linear import kernels, logistic, margin, newton, pairs
from ftmv.solvers.linear.kernels import Kernel

stored_record("kernel")(Kernel)

_FEW_TRIALS = 100
# With no more, inner products cost less to compute again than to keep for other folds.
_FEW_FEATURES = 256
_TWO = np.array([1.0, 2.0])
_FAMILIES = {
    "linear": kernels.LINEAR,
    "poly": kernels.POLYNOMIAL,
    "polynomial": kernels.POLYNOMIAL,
    "rbf": kernels.GAUSSIAN,
}
_as_kernel = checks.choice("kernel", [*_FAMILIES, *(f"n{name}" for name in _FAMILIES)])
_positive_or_automatic = checks.optional(
    checks.number("above 0, or NaN for automatic", lambda x: not (x <= 0 or x == np.inf)), np.nan
)
_finite_or_automatic = checks.optional(
    checks.number("a number, or NaN for automatic", lambda x: abs(x) != np.inf), np.nan
)

_FAILURES = {
    margin.SWAMPED: (
        "the trials differ too little for its {setting}, so the result could not depend on X. "
        "Put ft_mv_standardizer before it."
    ),
    margin.NOT_FINITE: (
        "its kernel is not real and finite on these data. Use a whole degree p1, and put "
        "ft_mv_standardizer before it."
    ),
    margin.SINGULAR: (
        "it found no solution with its {setting}. Use a larger C or a p2 that is not negative, or "
        "put ft_mv_standardizer before it."
    ),
}


class _Solved(NamedTuple):
    """A path, and what is needed to apply it: the point taken as origin, and the kernel."""

    path: margin.Path
    is_primal: bool
    origin: Array | None
    kernel: Kernel
    norms: Array | None = None
    scatter: Array | None = None


class ft_mv_kernelmethod(ft_mv_predictor):
    """Abstract: a two-class classifier f(x) = Σ αᵢ k(xᵢ, x) + b, with the classes as y = -1 and +1.

    kernel : 'linear'; 'poly', (x·z + p2)^p1; 'rbf', exp(-‖x - z‖² / (2·p1)); or 'nlinear',
        'npoly' or 'nrbf', which are those over √(k(x,x)·k(z,z)).
    p1 : if NaN, 2 for 'poly' and half the summed variances of the features for 'rbf'.
    p2 : if NaN, 1.
    C : the weight of the penalty, so larger is smoother. If NaN, a tenth of the trials' total
        variance in the kernel's space.

    Training sets `weights` (α, then b), `f` (the training trials' scores), `J` (the minimum),
    `primal` (Xᵀα) and `traindata`, which a linear kernel inside a validator does not keep.
    `test` is 0 or 1; `decision` is -f and f. A subclass's own `_train` and `_test` can call
    `kernel_matrix`.
    """

    kernel: str = option(default="linear", check=_as_kernel)
    p1: float = option(default=np.nan, check=_positive_or_automatic)
    p2: float = option(default=np.nan, check=_finite_or_automatic)
    C: float = option(default=np.nan, check=_positive_or_automatic)
    weights: Array = learned()
    f: Array = learned()
    J: float = learned()
    primal: Array = learned()

    absent_classes = two_classes = threadsafe = True
    path = "C"
    _loss: ClassVar[Any] = None
    _support: Trials | None = stored("support")
    _trained_kernel: Kernel = stored("trained_kernel")
    _origin: Array | None = stored("origin")
    _norms: Array | None = stored("norms")

    @property
    def is_affine(self) -> bool:
        return self.kernel == "linear"

    @property
    def traindata(self) -> Array | None:
        if self._state == "new":
            raise self._not_trained("has no traindata")
        return vars(self).get("traindata") if self._support is None else self._support.array()

    def model(self) -> Model:
        """Return [primal], a weight a feature if the kernel is linear."""
        if self._is_trained() and self.primal is None:
            return [], []
        return [self.primal], ["primal form parameters; positive values indicate condition 2"]

    def kernel_matrix(self, A: Any, B: Any = None) -> Array:
        """Return k(A, B), or k(A, A), which in `_train` also sets the automatic p1, p2 and C."""
        rows = read_trials(A, None)
        if B is not None:
            columns = read_trials(B, None)
            return kernel_between(rows, columns, self._kernel(), columns.squared_norms())
        G = rows.inner()
        kernel, _ = kernels.fit_kernel(self._kernel(), G)
        if self._state == "training":
            self._show(kernel, 0.1 * kernels.spread(G)[1] if np.isnan(self.C) else self.C)
        return G

    def _fit(self, X: Trials, Y: Design) -> None:
        y = self._signs(Y.values[None], Y.classes)
        solved = interruptibly(lambda: self._solve(X, y, np.array([self.C])), heavy=len(X) > 1000)
        status, penalty = solved.path.status.item(), solved.path.penalties.item()
        if status != margin.SOLVED:
            setting = f"kernel {self.kernel!r} and C = {penalty:.3g}"
            raise IllPosedError(
                f"{self.name()} cannot be trained: {_FAILURES[status].format(setting=setting)}"
            )
        solution, self.f = solved.path.solutions[0, 0], solved.path.fitted[0, 0]
        linear, bias = self.kernel == "linear", solution[-1]
        if solved.is_primal:
            self.primal = solution[:-1]
            alpha = margin.coefficients(self._loss, y[0], self.f, penalty)
            norm = self.primal @ self.primal
            if solved.scatter is not None:
                weights = self.primal[:, None]
                self._covariances = covariances.of_scatter(solved.scatter, weights, len(X))
        else:
            alpha = solution[:-1]
            self.primal = (X.scaled(solved.origin) if linear else X).weighted_sum(alpha)
            norm = alpha @ (self.f - bias)
        if linear and solved.origin is not None:
            bias -= solved.origin @ self.primal
        self.weights = np.concatenate([alpha, [bias]])
        self.J = float(penalty * norm + newton.total_loss(self._loss, y[0], self.f))
        self._show(solved.kernel, penalty)
        self._trained_kernel, self._origin, self._norms = solved.kernel, solved.origin, solved.norms
        if not (linear and X.in_fold):
            self._support = X.kept()
        if linear and self._covariances is None and covariances.are_wanted(X, 1):
            self._covariances = covariances.with_scores(X, self.f, True)

    def _outputs(self, X: Trials) -> Outputs:
        if self._support is None or kernels.is_linear(kernel := self._trained_kernel):
            return self._linked(X.times(self.primal) + self.weights[-1])
        values = kernel_between(
            X.scaled(self._origin), self._support.scaled(self._origin), kernel, self._norms
        )
        if not np.isfinite(values).all():
            raise IllPosedError(f"{self.name()} cannot be tested: {_FAILURES[margin.NOT_FINITE]}")
        return self._linked(values @ self.weights[:-1] + self.weights[-1])

    @property
    def _linear_scores(self) -> Callable[[Trials], Array] | None:
        is_linear = self._trained_kernel and kernels.is_linear(self._trained_kernel)
        return (lambda X: X.times(self.primal)) if is_linear else None

    def _batch(self, batch: Batch) -> Outputs:
        Y, kernel = self._signs(batch.Y, batch.classes), self._kernel()
        penalties = np.array(batch.path)
        if batch.subsets is not None:
            return self._linked(
                batch.over_subsets(
                    margin.score_subsets,
                    kernel,
                    Y,
                    self._loss,
                    penalties,
                    centre=margin.may_centre(kernel, self._loss),
                )
            )
        solved = self._solve(batch.train, Y, penalties)
        train, test = batch.train.scaled(solved.origin), batch.test.scaled(solved.origin)
        basis = (
            test.array()
            if solved.is_primal
            else kernel_between(test, train, solved.kernel, solved.norms)
        )
        solutions = solved.path.solutions
        return self._linked((solutions[..., :-1] @ basis.T + solutions[..., -1:])[:, :, None])

    def _solve_each(self, X: Trials, problems: TwoClassProblems) -> KernelMachines | None:
        kernel, sizes = self._kernel(), problems.sizes
        n = int(sizes.sum(axis=1).max())
        # One matrix of inner products pays only if the problems are small and overlap.
        is_tall = n > _FEW_TRIALS and margin.prefers_primal(kernel, n, X.nfeatures)
        if self._loss is None or is_tall or n > newton.MANY_TRIALS:
            return None
        # With each class's trials side by side, a problem's products lie on few cache lines.
        order, problems = problems.side_by_side()
        X = X.take(order) if X.nfeatures > _FEW_FEATURES else X.take(order).apart()
        centres = margin.may_centre(kernel, self._loss)
        G, origin = X.inner_near_origin() if centres else (X.inner(), None)

        def solve(some: TwoClassProblems) -> tuple[Array, ...]:
            signs = as_input(self._class_signs(some.sizes))
            return pairs.kernel_machines(G, *some, kernel, signs, self._loss, np.array([self.C]))

        machines, link = in_stretches(problems, n, solve), self._linked(np.empty(0)).link
        assert link is not None
        return KernelMachines(X, origin, G.diagonal().copy(), problems, kernel, link, *machines)

    def _linked(self, margins: Array) -> Outputs:
        return Outputs.of_margins(margins)

    def _class_signs(self, sizes: Array) -> Array:
        """Return what `_signs` gives each class, for problems with two classes of these sizes."""
        kinds, kind = np.unique(
            sizes @ [sizes.max() + 1, 1], return_index=True, return_inverse=True
        )[1:]
        labelings = (np.repeat(_TWO, each)[None, :, None] for each in sizes[kinds])
        return np.array([self._signs(Y, _TWO)[0, [0, -1]] for Y in labelings])[kind]

    def _signs(self, Y: Array, classes: Any) -> Array:
        return signs(Y, classes, self.name())

    def _solve(self, X: Trials, Y: Array, penalties: Array) -> _Solved:
        if self._loss is None:
            raise InputError(f"{self.name()} is abstract. Use ft_mv_svm, ft_mv_klr or ft_mv_rkls.")
        kernel, loss = self._kernel(), self._loss
        if margin.prefers_primal(kernel, len(X), X.nfeatures):
            origin = X.mean() if margin.may_centre(kernel, loss) else None
            shared = X.shared_scatter()
            is_single = loss == newton.LOGISTIC and len(Y) == len(penalties) == 1 and np.ptp(Y)
            if is_single and shared is not None and logistic.is_worthwhile(len(X), X.nfeatures):
                with one_blas_thread():  # Sums in float32 would show how they were shared out.
                    path = logistic.path(X.scaled(origin).parts(), shared, Y, penalties)
            else:
                scatter = np.empty((0, 0)) if shared is None else shared
                path = margin.primal_path(X.scaled(origin).array(), scatter, Y, loss, penalties)
            return _Solved(path, True, origin, kernel, scatter=shared)
        G, origin = X.inner_near_origin() if margin.may_centre(kernel, loss) else (X.inner(), None)
        kernel, norms = kernels.fit_kernel(kernel, G)
        return _Solved(
            margin.dual_path(G, kernels.is_linear(kernel), Y, loss, penalties),
            False,
            origin,
            kernel,
            norms,
        )

    def _kernel(self) -> Kernel:
        family = _FAMILIES[self.kernel.removeprefix("n")]
        p1 = 2.0 if math.isnan(self.p1) and family == kernels.POLYNOMIAL else self.p1
        return Kernel(
            family, self.kernel.startswith("n"), p1, 1.0 if math.isnan(self.p2) else self.p2
        )

    def _show(self, kernel: Kernel, penalty: float) -> None:
        self.C = float(penalty)
        if kernel.family != kernels.LINEAR:
            self.p1, self.p2 = kernel.p1, kernel.p2

    def _workspace(self, ntrials: int, nfeatures: int) -> float:
        is_primal = margin.prefers_primal(self._kernel(), ntrials, nfeatures)
        return 24.0 * ntrials * (
            nfeatures / 2 if is_primal else ntrials
        ) + 8.0 * ntrials * nfeatures * (self.kernel != "linear")


class WeightedKernelMethod(ft_mv_kernelmethod):
    """Abstract: a kernel method in whose loss each class has a weight."""

    class_weight: Any = option(default=None, check=as_class_weight)

    def _signs(self, Y: Array, classes: Any) -> Array:
        return weighted_signs(super()._signs(Y, classes), self.class_weight, classes)


def signs(Y: Array, classes: Any, user: str) -> Array:
    """Turn labelings x trials x 1 of the codes 1 and 2 into labelings x trials of -1 and +1."""
    if len(classes) > 2:
        raise InputError(
            f"{user} tells two classes apart, but Y has {len(classes)}: {listed(classes)}. "
            f"Use ft_mv_one_against_one(mva={user}()), or ft_mv_lda."
        )
    return np.ascontiguousarray(2.0 * Y[..., 0] - 3.0, float)


def kernel_between(U: Trials, X: Trials, kernel: Kernel, norms: Any) -> Array:
    """Return k(U, X), given the squared norms of X."""
    values = U.inner(X)
    if not kernels.is_linear(kernel):
        kernels.apply_kernel(kernel, values, as_input(U.squared_norms()), as_input(norms))
    return values
