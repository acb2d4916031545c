"""A validator's score for many variants of a pipeline, labelings and sets of features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.errors import IllPosedError, InputError
from ftmv.base.inputs import for_each
from ftmv.engine.chunks import run_chunks
from ftmv.engine.pipeline import Steps
from ftmv.engine.subsets import Subsets
from ftmv.solvers.jit import Array
from ftmv.validation.batched import score_batched
from ftmv.validation.crossvalidator import ft_mv_crossvalidator
from ftmv.validation.judges import Overall
from ftmv.validation.metrics import Metric
from ftmv.validation.problems import Problems
from ftmv.validation.summary import overall
from ftmv.validation.tested import one_score
from ftmv.validation.training_task import training_task

_TIE = 1e-10


class Scores(NamedTuple):
    """Variants x labelings x subsets; NaN for an ill-posed problem, or no significance test."""

    value: Array
    pvalue: Array
    metric: Metric


def best_first(values: Array, metric: Metric) -> Array:
    """Return NumPy indices from the best score on. Ties, to rounding, go by index; NaN is last."""
    losses = -metric.sign * values
    order = np.argsort(losses, kind="stable")
    ranked = losses[order]
    with np.errstate(invalid="ignore"):
        tied = (np.diff(ranked) <= _TIE * abs(ranked[:-1])) & np.isfinite(ranked[:-1])
    return order[np.lexsort([order, np.cumsum(np.r_[False, ~tied])[: len(order)]])]


def score_many(
    validator: ft_mv_crossvalidator,
    variants: Sequence[Steps],
    X: Any,
    Y: Any,
    *,
    subsets: Subsets | None = None,
    relabelings: Array | None = None,
    pvalues: bool = False,
    title: str = "validation",
) -> Scores:
    """Return the validator's performance, averaged over outputs and datasets, on the same folds.

    Each row of `relabelings` says which trial's Y each trial takes; the folds stay those of Y.
    If no problem has a score, the first one's own error is raised.
    """
    problems = Problems.of(validator, variants, X, Y, relabelings=relabelings, subsets=subsets)
    return score_problems(problems, pvalues=pvalues, title=title)


def score_problems(problems: Problems, *, pvalues: bool = False, title: str) -> Scores:
    """Do what `score_many` does, for problems that are posed. An invalid p-value is NaN."""
    plan, metric = problems.plan, one_score(problems.metric())
    sigtest = problems.validator.sigtest if pvalues and problems.nclasses else None
    if sigtest and (plan.scores_time_points or any(each.objection for each in plan.dependence)):
        sigtest = None
    judge = Overall(metric, sigtest, plan.scores_each_dataset, plan.times_tested if sigtest else 1)
    if problems.obstacle is None:
        value, pvalue = score_batched(problems, judge, title)
        if sigtest and plan.transfer:
            pvalue = np.maximum(pvalue, _within_training(problems, title))
    else:
        value, pvalue = _score_one_by_one(_Whole(problems, judge), title)
    if np.isnan(value).all():
        _validated(_Whole(problems, judge), (0, 0, 0))
        raise IllPosedError(
            f"The metric {metric.name!r} is undefined for every candidate. Choose another."
        )
    return Scores(value, pvalue, metric)


def _within_training(problems: Problems, title: str) -> Any:
    """Return the p-values of a validation within a transfer's training trials."""
    validator, X, Y = training_task(problems.validator, problems.plan)
    try:
        within = Problems.of(validator, problems.variants, X, Y, subsets=problems.subsets)
        return score_problems(within, pvalues=True, title=title).pvalue
    except InputError:
        return np.nan


class _Whole(NamedTuple):
    """What it takes to train the validator itself on each problem."""

    problems: Problems
    judge: Overall


def _score_one_by_one(whole: _Whole, title: str) -> Array:
    problems = whole.problems
    axes = problems.variants, problems.relabelings, problems.subsets
    shape = [1 if axis is None else len(axis) for axis in axes]
    results = run_chunks(
        _score_one,
        whole,
        list(np.ndindex(*shape)),
        workers=problems.workers(),
        heavy=problems.plan.heavy,
        title=title,
    )
    return np.array(results).T.reshape(2, *shape)


def _score_one(whole: _Whole, index: tuple[int, ...]) -> tuple[float, float]:
    try:
        trained = _validated(whole, index)
    except IllPosedError:
        return np.nan, np.nan
    value = overall(trained.performance(whole.judge.metric.name))
    return value, float(np.max(trained.significance())) if whole.judge.sigtest else np.nan


def _validated(whole: _Whole, index: tuple[int, ...]) -> ft_mv_crossvalidator:
    """Return the validator trained on one problem."""
    problems, (variant, labeling, subset) = whole.problems, index
    subsets, relabelings, plan = problems.subsets, problems.relabelings, problems.plan
    validator, (X, Y) = problems.validator.fresh(), plan.inputs
    validator.mva = list(problems.variants[variant])
    if subsets is not None:
        X = for_each(X, lambda trials: subsets.cut(trials, subset))
    if relabelings is None:
        return validator.train(X, Y)
    if not plan.by_dataset:
        validator.trainfolds = [[fold.train + 1 for fold in folds] for folds in plan.folds]
        validator.testfolds = [[fold.test + 1 for fold in folds] for folds in plan.folds]
        validator.balance = False
    return validator.train(X, for_each(Y, lambda design: design.take(relabelings[labeling])))
