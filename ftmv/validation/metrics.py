"""The metrics. Each scores many problems at once: trials are on the last axis before any columns.

A class metric gets the true classes as NumPy indices, a part of the Outputs and the number of
classes. A regression metric gets the true values and `test`, and gives a score a column.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.errors import unknown_name
from ftmv.solvers.jit import Array
from ftmv.solvers.ranks import area_under_curve


class Metric(NamedTuple):
    """A metric, and how to use it.

    reads : 'winner', 'test' or 'decision'.
    sign : 1 if more is better, -1 if less is, 0 for a table.
    by_fold : average over folds, as scores from different models cannot be ranked together.
    """

    name: str
    compute: Callable[..., Array]
    for_classes: bool
    reads: str
    sign: int = 1
    by_fold: bool = False


def _contingency(truth: Array, winner: Array, nclasses: int) -> Array:
    cells = np.bincount(truth * nclasses + winner, minlength=nclasses**2)
    return cells.reshape(nclasses, nclasses).astype(float)


def _cfmatrix(truth: Array, winner: Array, nclasses: int) -> Array:
    table = _contingency(truth, winner, nclasses)
    return table / np.maximum(table.sum(axis=1, keepdims=True), 1)


def _accuracy(truth: Array, winner: Array, nclasses: int) -> Array:
    return np.count_nonzero(truth == winner, axis=-1) / truth.shape[-1]


def _bac(truth: Array, winner: Array, nclasses: int) -> Array:
    sizes = (truth[..., None] == np.arange(nclasses)).sum(axis=-2)
    weights = 1 / (
        np.take_along_axis(sizes, truth, -1) * np.count_nonzero(sizes, axis=-1, keepdims=True)
    )
    # Rounding must not lift a perfect score above 1.
    return 1 - ((truth != winner) * weights).sum(axis=-1)


def _logprob(truth: Array, test: Array, nclasses: int) -> Array:
    index = truth.reshape((1,) * (test.ndim - 1 - truth.ndim) + truth.shape + (1,))
    return np.log(np.take_along_axis(test, index, -1)[..., 0]).sum(axis=-1)


def _auc(truth: Array, scores: Array, nclasses: int) -> Array:
    if nclasses == 2:
        return area_under_curve(scores[..., 1], truth == 1)
    areas = [area_under_curve(scores[..., k], truth == k) for k in np.unique(truth)]
    return np.mean(areas, axis=0)


def _centred(values: Array) -> Array:
    # Via the first value, so that a constant column is exactly 0.
    shifted = values - values[..., :1, :]
    return shifted - shifted.mean(axis=-2, keepdims=True)


def _products(a: Array, b: Array) -> Array:
    return np.einsum("...ij,...ij->...j", a, b)


def _correlation(truth: Array, test: Array) -> Array:
    a, b = _centred(truth), _centred(test)
    size = np.sqrt(_products(a, a)) * np.sqrt(_products(b, b))
    r = np.where(size == 0, 0, np.clip(_products(a, b) / size, -1, 1))
    return np.where((truth == test).all(axis=-2), 1.0, r)


def _press(truth: Array, test: Array) -> Array:
    errors = truth - test
    return _products(errors, errors)


def _r2(truth: Array, test: Array) -> Array:
    deviations = _centred(truth)
    total = _products(deviations, deviations)
    return np.where(total > 0, 1 - _press(truth, test) / total, np.nan)


METRICS = {
    metric.name: metric
    for metric in [
        Metric("accuracy", _accuracy, True, "winner"),
        Metric("bac", _bac, True, "winner"),
        Metric("logprob", _logprob, True, "test"),
        Metric("auc", _auc, True, "decision", by_fold=True),
        Metric("contingency", _contingency, True, "winner", sign=0),
        Metric("cfmatrix", _cfmatrix, True, "winner", sign=0),
        Metric("correlation", _correlation, False, "test"),
        Metric("coefdet", lambda truth, test: _correlation(truth, test) ** 2, False, "test"),
        Metric(
            "invresvar", lambda truth, test: truth.shape[-2] / _press(truth, test), False, "test"
        ),
        Metric("press", _press, False, "test", sign=-1),
        Metric("r2", _r2, False, "test"),
    ]
}


def find_metric(name: Any) -> Metric:
    """Return the metric of this name, in any letter case."""
    if not isinstance(name, str) or name.lower() not in METRICS:
        raise unknown_name("metric", name, METRICS)
    return METRICS[name.lower()]
