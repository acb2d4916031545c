"""Following the elastic net's solution from one λ to the next."""

from collections.abc import Callable

import numpy as np

from ftmv.solvers.enet_factor import empty_factor
from ftmv.solvers.enet_newton import descend
from ftmv.solvers.enet_problem import BUSY, FULL, SOLVED, UNBOUNDED, Problem, extrapolate, origin
from ftmv.solvers.enet_screen import admit, empty_screen
from ftmv.solvers.jit import Array

_FIRST_CAPACITY = 136
# Solutions on the way to a distant λ only serve as starts.
_ROUGH = 1e-2


class NoConvergence(ArithmeticError):
    """The solution was not found. The argument is its λ."""


class Follower:
    """Holds a solution. The first is that of the coordinates without a penalty.

    `tolerance` bounds the estimated error, relative to the largest coefficient. `pause` is
    called several times a second, and may raise to stop the work.

    is_separable : the unpenalised coordinates separate some classes, so that no minimum exists.
    slopes : each feature's largest absolute gradient at the first solution.
    """

    def __init__(self, problem: Problem, tolerance: float, pause: Callable[[], None]) -> None:
        self._problem, self._tolerance, self._pause = problem, tolerance, pause
        self._point, self._screen = origin(problem), empty_screen(problem)
        self._tally = self._point.tally[0]
        self._change = np.zeros(len(problem.allowed))
        self._is_crowded = False
        nscores, n = problem.targets.shape
        allowed = problem.allowed.reshape(nscores, -1)
        penalised = problem.l1 + problem.l2 > 0
        free = np.flatnonzero(allowed & ~penalised)
        self._factor = empty_factor(problem, max(_FIRST_CAPACITY, len(free)))
        self._point.working[: len(free)], self._screen.is_working[free] = free, True
        self._tally["nworking"], self._tally["waste"] = len(free), np.inf
        self.is_separable = self._descend(0.0, 1e-9) == UNBOUNDED
        gradient = self._point.residual @ problem.Z.T
        self.slopes = np.where(allowed & penalised, abs(gradient), 0).max(axis=0)

        has_l1 = problem.l1 > 0
        self._is_sparse = bool(has_l1.any())
        if self._is_sparse:
            self._lambda = float((self.slopes[has_l1] / problem.l1[has_l1]).max())
        else:
            self._lambda = float(1 / problem.l2[penalised].min(initial=np.inf))
        self._is_screened = False
        self._earlier, self._stride = (self._point.x.copy(), self._point.scores.copy()), 0.0
        # Past this many nonzero coefficients, the dual is the cheaper form.
        self._crowd = max(500, 2 * n * nscores)
        if np.sum(problem.l2) > np.sum(problem.l1):
            self._crowd = min(self._crowd, 2000)
        if not (problem.l2 + problem.ridge)[penalised].all():
            self._crowd = len(problem.allowed)

    @property
    def loss(self) -> float:
        return float(self._tally["loss"])

    def solution(self) -> tuple[Array, Array]:
        """Return the coordinates that are not 0, and their values."""
        working = self._point.working[: self._tally["nworking"]]
        values = self._point.x[working]
        nonzero = values != 0
        return working[nonzero], values[nonzero]

    def move_to(self, lam: float, following: float) -> None:
        """Solve at `lam`. The `following` λ is only a hint."""
        is_first = lam >= self._lambda and self._is_sparse and not self._is_screened
        if self.is_separable or is_first:
            return
        # Short steps keep each start close, and the working sets small.
        ratio = 0.7 if self._is_sparse else 0.1
        stops = [self._lambda]
        while stops[-1] * ratio > lam and len(stops) < 40:
            stops.append(stops[-1] * ratio)
        stops += [lam, following]
        if not self._is_screened:
            admit(self._problem, self._point, self._screen, stops[0], stops[1])
            self._is_screened = True
        for place in range(1, len(stops) - 1):
            tolerance = self._tolerance if place == len(stops) - 2 else _ROUGH
            self._solve(stops[place], stops[place + 1], tolerance)

    def _solve(self, lam: float, following: float, tolerance: float) -> None:
        # Between the values at which a feature enters or leaves, the path is nearly straight.
        stride = self._lambda - lam
        is_straight = self._is_sparse and stride * self._stride > 0
        ratio = min(stride / self._stride, 1.0) if is_straight else 0.0
        extrapolate(self._problem, self._point, *self._earlier, ratio)
        self._lambda, self._stride = lam, stride
        self._descend(lam, tolerance)
        while not self._is_crowded and admit(
            self._problem, self._point, self._screen, lam, following
        ):
            self._descend(lam, tolerance)

    def _descend(self, lam: float, tolerance: float) -> int:
        problem, point, status = self._problem, self._point, BUSY
        self._tally["iterations"] = 0
        while status in (BUSY, FULL):
            self._pause()
            if self._is_crowded:
                from ftmv.solvers.enet_dual import descend_in_dual

                status = descend_in_dual(problem, point, lam, tolerance, self._pause)
            else:
                status = descend(problem, point, self._factor, self._change, lam, tolerance)
            if status == FULL:
                self._make_room()
        if status not in (SOLVED, UNBOUNDED):
            raise NoConvergence(lam)
        return status

    def _make_room(self) -> None:
        old, count = self._factor.R, self._tally["nmembers"]
        self._is_crowded = len(old) >= self._crowd
        if not self._is_crowded:
            capacity = min(2 * len(old), self._crowd)
            self._factor = self._factor._replace(R=np.empty((capacity, capacity)))
            self._factor.R[:count, :count] = old[:count, :count]
