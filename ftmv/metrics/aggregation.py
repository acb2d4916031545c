"""Aggregating the folds' predictions of many problems, to numbers x the problems' axes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftmv.data.outputs import Outputs
from ftmv.errors import IllPosedError
from ftmv.metrics.metrics import Metric
from ftmv.metrics.predictions import FoldPredictions, evaluate
from ftmv.metrics.significance import against_majority
from ftmv.metrics.summary import mean_of_defined
from ftmv.solvers.compile.jit import Array


class Overall(NamedTuple):
    """The score over all folds, then its p-value if there is a `sigtest`.

    by_dataset : each fold is a dataset. Their scores are averaged, and the largest p is kept.
    times_tested : the most folds of one repeat that test the same trial.
    """

    metric: Metric
    sigtest: str | None = None
    by_dataset: bool = False
    times_tested: int = 1

    @property
    def reads(self) -> set[str]:
        return {self.metric.reads, *(["winner"] if self.sigtest else [])}

    @property
    def may_pool(self) -> bool:
        return self.metric.by_fold and not self.by_dataset

    def size(self, nfolds: int, nclasses: int) -> int:
        """Return how many numbers each problem gets."""
        return 1 if self.sigtest is None else 2

    def __call__(self, folds: Sequence[FoldPredictions], nclasses: int) -> Array:
        sets = [[fold] for fold in folds] if self.by_dataset else [folds]
        value = np.mean([_score(self.metric, each, nclasses) for each in sets], axis=0)
        if self.sigtest is None:
            return value[None]
        pvalues = [against_majority(self.sigtest, each, self.times_tested) for each in sets]
        return np.stack([value, np.max(pvalues, axis=0)])


class ByFold(NamedTuple):
    """Each fold's score for each metric, or each cell of its table; NaN where it is undefined."""

    metrics: tuple[Metric, ...]

    @property
    def reads(self) -> set[str]:
        return {metric.reads for metric in self.metrics}

    @property
    def may_pool(self) -> bool:
        return False

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    def size(self, nfolds: int, nclasses: int) -> int:
        """Return how many numbers each problem gets."""
        return nfolds * sum(1 if metric.sign else nclasses**2 for metric in self.metrics)

    def __call__(self, folds: Sequence[FoldPredictions], nclasses: int) -> Array:
        return np.concatenate(
            [_cells(metric, fold, nclasses) for metric in self.metrics for fold in folds]
        )

    def by_metric(self, statistics: Array, nfolds: int, nclasses: int) -> list[Array]:
        """Return folds x the problems' axes for each metric, with a table's two axes last."""
        found = []
        for metric in self.metrics:
            table = (nclasses, nclasses) if metric.sign == 0 else ()
            own, statistics = np.split(statistics, [nfolds * int(np.prod(table))])
            own = own.reshape(nfolds, *table, *own.shape[1:])
            found.append(np.moveaxis(own, (1, 2), (-2, -1)) if table else own)
        return found


class FoldScore(NamedTuple):
    """What an aggregation gives for one fold, and the repeat that the fold belongs to."""

    value: Array
    repeat: int


Aggregation = Overall | ByFold
_TIE = 1e-10


def is_mean_of_folds(aggregation: Aggregation) -> bool:
    """Say whether folds that have every class can be scored one by one."""
    is_plain = isinstance(aggregation, Overall) and aggregation.sigtest is None
    return is_plain and aggregation.may_pool and not aggregation.metric.within_folds


def mean_of_folds(folds: Sequence[FoldScore]) -> Array:
    """Return the mean over repeats of the mean over each one's folds."""
    sizes = Counter(fold.repeat for fold in folds)
    return np.asarray(sum(fold.value / sizes[fold.repeat] for fold in folds) / len(sizes))


def best_first(values: Array, sign: int) -> Array:
    """Return NumPy indices from the best score on. Ties, to rounding, go by index; NaN is last."""
    losses = -sign * values
    order = np.argsort(losses, kind="stable")
    ranked = losses[order]
    with np.errstate(invalid="ignore"):
        tied = (np.diff(ranked) <= _TIE * abs(ranked[:-1])) & np.isfinite(ranked[:-1])
    return order[np.lexsort([order, np.cumsum(np.r_[False, ~tied])[: len(order)]])]


def _score(metric: Metric, folds: Sequence[FoldPredictions], nclasses: int) -> Array:
    value = evaluate(metric, folds, nclasses)
    return value if nclasses else mean_of_defined(value, axis=-1)


def _cells(metric: Metric, fold: FoldPredictions, nclasses: int) -> Array:
    if metric.sign == 0:
        winner = fold.outputs.winner
        known = fold._replace(outputs=Outputs(np.empty(0), winner=np.maximum(winner, 0)))
        tables = evaluate(metric, [known], nclasses)
        tables[(winner < 0).any(axis=-1)] = np.nan
        return np.moveaxis(tables.reshape(*winner.shape[:-1], -1), -1, 0)
    try:
        return _score(metric, [fold], nclasses)[None]
    except IllPosedError:
        return np.full((1, *getattr(fold.outputs, metric.reads).shape[:3]), np.nan)
