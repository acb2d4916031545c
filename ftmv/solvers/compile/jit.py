"""Compilation of the solvers, cached between runs."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ftmv.solvers.compile.cache import is_solver, keep_compiled, linking

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Python's own True, False, 0 and 1 would make numba compile a callee once for each.
YES: Any = np.True_
NO: Any = np.False_
ZERO: Any = np.int64(0)
ONE: Any = np.int64(1)
# Sums may be reordered, so that they vectorise; NaN and inf keep their meaning.
_FASTMATH = {"reassoc", "contract", "nsz"}


def compiled(function: Function) -> Function:
    """Compile `function` on first call. It runs without the GIL."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy"}
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    dispatcher = None
    if linking is not None and is_solver(function):
        with suppress(AttributeError, TypeError):
            dispatcher = linking.Solver(function, {}, {"nopython": True, **options})
    dispatcher = dispatcher or numba.njit(**options)(function)
    keep_compiled(dispatcher, function)
    return cast(Function, dispatcher)


def as_input(array: Any, dtype: Any = np.float64) -> Array:
    """Return `array` in the one layout that the solvers are compiled for."""
    if type(array) is np.ndarray and array.dtype == dtype and array.flags.carray:
        return array
    return np.require(array, dtype, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED", "ENSUREARRAY"])
