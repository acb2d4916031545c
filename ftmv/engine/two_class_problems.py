"""The protocol by which a classifier solves the two-class problems of many classes at once."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ftmv.data.outputs import Outputs
from ftmv.data.trials import Trials
from ftmv.solvers.compile.jit import Array


class TwoClassProblems(NamedTuple):
    """Problems on the same trials, each with its own rows of a first and a second class.

    Attributes
    ----------
    bounds : ndarray of shape (2 * n_problems + 1,)
        Problem m has `rows[bounds[2 * m]:bounds[2 * m + 1]]` in its first class, and those up to
        `bounds[2 * m + 2]` in its second. No class is empty.
    rows : ndarray
        NumPy indices of trials.
    """

    bounds: Array
    rows: Array

    @property
    def sizes(self) -> Array:
        """Each problem's number of trials in its two classes, of shape (n_problems, 2)."""
        return np.diff(self.bounds).reshape(-1, 2)

    def between(self, start: int, stop: int) -> "TwoClassProblems":
        """Return the problems from `start` up to `stop`."""
        bounds = self.bounds[2 * start : 2 * stop + 1]
        return TwoClassProblems(bounds - bounds[0], self.rows[bounds[0] : bounds[-1]])

    def side_by_side(self) -> tuple[Array, "TwoClassProblems"]:
        """Return the trials in the order of their first use, and the problems on those."""
        first = np.full(self.rows.max() + 1, len(self.rows))
        first[self.rows[::-1]] = np.arange(len(self.rows))[::-1]
        order = np.argsort(first, kind="stable")
        places = np.argsort(order).astype(self.rows.dtype)
        return order, self._replace(rows=places[self.rows])


class TwoClassModels(Protocol):
    """What `method._solve_each(X, problems)` returns, unless it leaves them to `train` by None."""

    @property
    def are_solved(self) -> bool:
        """Whether every problem has a solution."""

    def outputs(self, U: Trials, step: int) -> Iterator[Outputs]:
        """Yield the Outputs of `step` problems at a time, as problems x trials x 2."""
