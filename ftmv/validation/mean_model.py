"""The mean of the folds' models."""

import threading
import warnings
from typing import Any

import numpy as np

from ftmv.base.method import Model

_VARIES = object()


class MeanModel:
    """Sums models entry by entry, through nested lists, as any thread hands them in."""

    def __init__(self) -> None:
        self._sum: Any = []
        self._description: list[Any] = []
        self._count = 0
        self._lock = threading.Lock()

    def add(self, model: Model) -> None:
        """Take one fold's model."""
        with self._lock:
            self._sum = _added(self._sum, model[0]) if self._count else _copied(model[0])
            self._description = model[1]
            self._count += 1

    def result(self) -> Model:
        """Return the mean arrays and their descriptions."""
        return list(self._divided(self._sum)), self._description

    def _divided(self, total: Any) -> Any:
        if total is _VARIES:
            warnings.warn(
                "An entry of the model differs in shape between folds, or is not numeric. "
                "It has no mean and is left empty; each fold's own is in mva.",
                stacklevel=2,
            )
            return np.empty(0)
        return (
            [self._divided(each) for each in total]
            if isinstance(total, list)
            else total / self._count
        )


def _copied(entry: Any) -> Any:
    if isinstance(entry, list | tuple):
        return [_copied(each) for each in entry]
    array = np.asarray(entry)
    return array.astype(float) if array.dtype.kind in "biuf" else _VARIES


def _added(total: Any, entry: Any) -> Any:
    if isinstance(total, list):
        if not isinstance(entry, list | tuple) or len(entry) != len(total):
            return _VARIES
        return [_added(*pair) for pair in zip(total, entry, strict=True)]
    if total is _VARIES or isinstance(entry, list | tuple) or np.shape(entry) != total.shape:
        return _VARIES
    with np.errstate(invalid="ignore"):
        total += entry
    return total
