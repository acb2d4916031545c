"""The models of many two-class problems, held in a few arrays."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ftmv.data.outputs import Outputs
from ftmv.data.trials import Trials
from ftmv.engine.two_class_problems import TwoClassProblems
from ftmv.parallel.threads import stop_if_unwanted
from ftmv.solvers.compile.jit import Array, as_input
from ftmv.solvers.linear import kernels, pairs
from ftmv.solvers.linear.kernels import Kernel

# Arithmetic between two chances to stop: about a tenth of a second.
_OPERATIONS_A_CALL = 1e9


def in_stretches(
    problems: TwoClassProblems, width: int, solve: Callable[[TwoClassProblems], tuple[Array, ...]]
) -> list[Array]:
    """Join the arrays that `solve` gives for a few problems at a time, of `width` features."""
    sizes, parts = problems.sizes.sum(axis=1), []
    n = int(sizes.max())
    step = max(1, int(_OPERATIONS_A_CALL / (1e5 + n * width * min(n, width))))
    for start in range(0, len(sizes), step):
        stop_if_unwanted()
        parts.append(solve(problems.between(start, start + step)))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


class Discriminants(NamedTuple):
    """Log odds that are linear in the trials less `origin`. `weights` is problems by features."""

    origin: Array
    weights: Array
    bias: Array

    @property
    def are_solved(self) -> bool:
        return bool(np.isfinite(self.bias).all())

    def outputs(self, U: Trials, step: int) -> Iterator[Outputs]:
        features = U.scaled(self.origin).transposed()
        for start in range(0, len(self.bias), step):
            odds = self.weights[start : start + step] @ features
            odds += self.bias[start : start + step, None]
            yield Outputs.of_log_odds(odds)


class KernelMachines(NamedTuple):
    """Kernel expansions on the `support` trials less `origin`, whose squared lengths are `norms`.

    `link` turns margins into Outputs, and the last three are those of `pairs.kernel_machines`.
    """

    support: Trials
    origin: Array | None
    norms: Array
    problems: TwoClassProblems
    kernel: Kernel
    link: Callable[[Array], Outputs]
    alpha: Array
    bias: Array
    widths: Array

    @property
    def are_solved(self) -> bool:
        return bool(np.isfinite(self.bias).all())

    def outputs(self, U: Trials, step: int) -> Iterator[Outputs]:
        U, bounds = U.scaled(self.origin), self.problems.bounds
        inner = as_input(self.support.scaled(self.origin).inner(U))
        norms = self.norms, as_input(U.squared_norms())
        kernel = self.kernel
        if not np.ptp(self.widths) > 0:
            # The problems share one kernel, whose values are then summed as inner products are.
            kernels.apply_kernel(kernel._replace(p1=float(self.widths[0])), inner, *norms)
            kernel = kernel._replace(family=kernels.LINEAR, normalised=False)
        for start in range(0, len(self.bias), step):
            some, first = self.problems.between(start, start + step), bounds[2 * start]
            machines = (
                self.alpha[first:],
                *(a[start : start + step] for a in (self.bias, self.widths)),
            )
            yield self.link(pairs.kernel_margins(inner, norms, *some, kernel, machines))
