"""The loop of expectation maximisation."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ftmv.engine.threads import stop_if_unwanted
from ftmv.solvers.jit import Array

Parameters = TypeVar("Parameters")


def maximise(
    method: Any,
    step: Callable[[Parameters], tuple[float, Parameters]],
    model: Parameters,
    tolerance: float,
) -> tuple[Array, Parameters]:
    """Repeat `step` until the log likelihood settles, or warn after `method.maxiter` times.

    Return the log likelihood before each step, and the model after the last.
    """
    history: list[float] = []
    while len(history) < method.maxiter:
        stop_if_unwanted()
        loglik, model = step(model)
        history.append(loglik)
        if method.verbose:
            print(f"iteration {len(history)}: log likelihood {loglik:.10g}")
        if len(history) > 1 and abs(history[-1] - history[-2]) <= tolerance:
            break
    else:
        advice = "Raise maxiter or thresh." if method._has_option("thresh") else "Raise maxiter."
        warnings.warn(
            f"{method.name()} has not converged after {method.maxiter} iterations of EM, and "
            f"keeps the model of the last. {advice}",
            stacklevel=2,
        )
    return np.array(history), model
