"""Two-class kernel machines, for several penalties, labelings and sets of features at once.

Y is labelings by trials of ±1, times each trial's weight unless the loss is SQUARED. A penalty of
NaN stands for a tenth of the total variance in the kernel's space. Solutions are penalties by
labelings by (coefficients, then the bias); one that does not exist is NaN, and its status says why.
"""

from typing import NamedTuple

import numpy as np

from ftmv.solvers.compile.blas import dot, inner_products, row_products
from ftmv.solvers.compile.jit import NO, Array, compiled
from ftmv.solvers.compile.subsets import column_means, cut, products_among
from ftmv.solvers.linear.hinges import dual_hinges, shares_inverse
from ftmv.solvers.linear.kernels import (
    GAUSSIAN,
    Kernel,
    apply_kernel,
    fit_kernel,
    is_linear,
    spread,
)
from ftmv.solvers.linear.newton import (
    HINGE,
    LOGISTIC,
    MANY_TRIALS,
    SQUARED,
    derivatives,
    solve_dual,
    solve_primal,
)
from ftmv.solvers.linear.squares import dual_squares, primal_squares

SOLVED, SWAMPED, NOT_FINITE, SINGULAR = 0, 1, 2, 3


class Path(NamedTuple):
    """Solutions, the training trials' scores, the penalties used, and each status."""

    solutions: Array
    fitted: Array
    penalties: Array
    status: Array


@compiled
def prefers_primal(kernel: Kernel, ntrials: int, nfeatures: int) -> bool:
    """Say whether to solve for weights, and not for a coefficient a trial."""
    return is_linear(kernel) and nfeatures < 0.7 * ntrials


@compiled
def may_centre(kernel: Kernel, loss: int) -> bool:
    """Say whether moving the origin leaves the model as it is."""
    return kernel.family == GAUSSIAN or (is_linear(kernel) and loss != SQUARED)


@compiled
def empty_path(
    Y: Array, penalties: Array, size: int, variance: float, lost: bool
) -> tuple[Path, Array]:
    """Return an empty path with its penalties, and the order of solving: strongest first."""
    count, (nlabelings, n) = len(penalties), Y.shape
    path = Path(
        np.empty((count, nlabelings, size + 1)),
        np.empty((count, nlabelings, n)),
        np.empty(count),
        np.zeros((count, nlabelings), np.int64),
    )
    order = np.empty(count, np.int64)
    for c in range(count):
        automatic = 0.1 * variance if variance > 0 else 1.0
        path.penalties[c] = automatic if np.isnan(penalties[c]) else penalties[c]
        if not abs(variance) < np.inf:
            path.status[c, :] = NOT_FINITE
        elif lost or 0 < n * variance < 1e-12 * path.penalties[c]:
            path.status[c, :] = SWAMPED
        place = c
        while place > 0 and path.penalties[order[place - 1]] < path.penalties[c]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = c
    return path, order


@compiled
def _has_both_classes(Y: Array, labeling: int) -> bool:
    for i in range(Y.shape[1]):  # noqa: SIM110  numba compiles no generator.
        if Y[labeling, i] != Y[labeling, 0]:
            return True
    return False


@compiled
def _is_one_class(loss: int, y: Array, solution: Array, f: Array) -> bool:
    """If a free bias meets one class only, set the solution to that label."""
    for i in range(len(y)):
        if loss == SQUARED or y[i] != y[0]:
            return False
    solution[-1] = 1.0 if y[0] > 0 else -1.0
    f[:] = solution[-1]
    return True


@compiled
def _record(path: Path, c: int, labeling: int, solved: bool, solution: Array, f: Array) -> None:
    if not solved and path.status[c, labeling] == SOLVED:
        path.status[c, labeling] = SINGULAR
    for j in range(len(solution)):
        path.solutions[c, labeling, j] = solution[j] if solved else np.nan
    for i in range(len(f)):
        path.fitted[c, labeling, i] = f[i]
    if not solved:
        solution[:] = 0.0
        f[:] = 0.0


@compiled
def _without_failures(path: Path) -> Path:
    for c in range(len(path.status)):
        if path.status[c, 0] != SOLVED:
            path.solutions[c] = np.nan
    return path


def dual_path(G: Array, linear: bool, Y: Array, loss: int, penalties: Array) -> Path:
    """Solve for a coefficient a trial, given the kernel matrix."""
    return _dual_path(G, linear, Y, loss, penalties, len(G) > MANY_TRIALS or None)


@compiled
def small_dual_path(G: Array, linear: bool, Y: Array, loss: int, penalties: Array) -> Path:
    """Do what `dual_path` does, inside a compiled loop, for at most MANY_TRIALS trials."""
    return _dual_path(G, linear, Y, loss, penalties, None)


@compiled
def _dual_path(
    G: Array, linear: bool, Y: Array, loss: int, penalties: Array, may_be_large: bool | None
) -> Path:
    n = len(G)
    level, variance = spread(G)
    path, order = empty_path(Y, penalties, n, variance, not linear and variance <= 1e-13 * level)
    if loss == SQUARED and dual_squares(G, Y, path.penalties, path.solutions, path.fitted):
        return _without_failures(path)
    shares, solution, f = loss == HINGE and shares_inverse(Y), np.empty(n + 1), np.empty(n)
    for c in range(len(order) * shares):
        dual_hinges(G, Y, path.penalties[c], path.solutions[c], path.fitted[c])
    for labeling in range(len(Y)):
        is_done = shares and _has_both_classes(Y, labeling)
        for c in range(len(order)):
            is_done &= path.status[c, labeling] == SOLVED
            is_done &= not np.isnan(path.solutions[c, labeling, n])
        if is_done:
            continue
        y, solution[:], f[:] = Y[labeling], 0.0, 0.0
        for c in order:
            penalty = path.penalties[c]
            solved = path.status[c, labeling] == SOLVED and (
                _is_one_class(loss, y, solution, f)
                or solve_dual(
                    G, y, loss, penalty, penalty * (loss == SQUARED), solution, f, may_be_large
                )
            )
            _record(path, c, labeling, solved, solution, f)
    return path


@compiled
def primal_path(X: Array, scatter: Array, Y: Array, loss: int, penalties: Array) -> Path:
    """Solve for weights. X must be centred where `may_centre` allows.

    `scatter` has the products of the centred features if they are known; if not, it is empty.
    """
    n, p = X.shape
    squares, variance = np.zeros(p), 0.0
    hessian, held = np.zeros((p + 1, p + 1)), np.zeros(n)
    mean = column_means(X) if loss == SQUARED else np.zeros(p)
    if len(scatter):
        # At w = 0 a trial of weight 1 has this curvature.
        held[:] = curvature = 0.125 if loss == LOGISTIC else 1.0
        for j in range(p):
            squares[j], hessian[j, p] = scatter[j, j], curvature * n * mean[j]
            for k in range(j, p):
                hessian[j, k] = curvature * (scatter[j, k] + n * mean[j] * mean[k])
        hessian[p, p] = curvature * n
    else:
        for i in range(n):
            row = X[i]
            for j in range(p):
                squares[j] += (row[j] - mean[j]) ** 2
    for j in range(p):
        variance += squares[j] / n
        squares[j] += n * mean[j] ** 2
    path, order = empty_path(Y, penalties, p, variance, NO)
    shares = loss == SQUARED and len(Y) > 1
    if shares and primal_squares(X, Y, path.penalties, path.solutions, path.fitted):
        return _without_failures(path)
    for labeling in range(len(Y)):
        y, solution, f = Y[labeling], np.zeros(p + 1), np.zeros(n)
        for c in order:
            penalty = path.penalties[c]
            solved = path.status[c, labeling] == SOLVED and (
                _is_one_class(loss, y, solution, f)
                or solve_primal(
                    X,
                    y,
                    loss,
                    penalty,
                    penalty * (loss == SQUARED),
                    solution,
                    f,
                    squares,
                    hessian,
                    held,
                )
            )
            _record(path, c, labeling, solved, solution, f)
    return path


def score_subsets(
    train: Array,
    test: Array,
    bounds: Array,
    columns: Array,
    kernel: Kernel,
    Y: Array,
    loss: int,
    penalties: Array,
) -> Array:
    """Train and test on each set `columns[bounds[s]:bounds[s + 1]]`.

    `train` and `test` are features by trials, centred where `may_centre` allows. The scores are
    penalties by labelings by sets by test trials.
    """
    may_be_large = train.shape[1] > MANY_TRIALS or None
    return _score_subsets(train, test, bounds, columns, kernel, Y, loss, penalties, may_be_large)


@compiled
def _score_subsets(
    train: Array,
    test: Array,
    bounds: Array,
    columns: Array,
    kernel: Kernel,
    Y: Array,
    loss: int,
    penalties: Array,
    may_be_large: bool | None,
) -> Array:
    scores = np.empty((len(penalties), len(Y), len(bounds) - 1, test.shape[1]))
    # The inverse takes about as long as n² / 100p labelings do in the primal.
    least = train.shape[1] ** 2 / (100 * len(Y)) if loss == HINGE and shares_inverse(Y) else np.inf
    for s in range(len(bounds) - 1):
        chosen = columns[bounds[s] : bounds[s + 1]]
        X, U = cut(train, chosen), cut(test, chosen)
        if prefers_primal(kernel, len(X), len(chosen)) and len(chosen) < least:
            scatter = products_among(train, chosen) if loss == HINGE else np.empty((0, 0))
            solutions = primal_path(X, scatter, Y, loss, penalties).solutions
        else:
            G, test_norms = row_products(X), np.empty(len(U))
            for i in range(len(U)):
                test_norms[i] = dot(U[i], U[i])
            fitted, norms = fit_kernel(kernel, G)
            U = inner_products(U, X)
            apply_kernel(fitted, U, test_norms, norms)
            solutions = _dual_path(G, is_linear(kernel), Y, loss, penalties, may_be_large).solutions
        for c in range(len(penalties)):
            found = inner_products(solutions[c], U)
            for labeling in range(len(Y)):
                for i in range(len(U)):
                    scores[c, labeling, s, i] = found[labeling, i] + solutions[c, labeling, -1]
    return scores


def coefficients(loss: int, y: Array, f: Array, penalty: float) -> Array:
    """Return each trial's α, given the scores at the minimum."""
    slope = np.zeros(len(y))
    if loss == SQUARED or y.min() < y.max():
        derivatives(loss, y, f, slope, np.empty(len(y)))
    return -slope / penalty
