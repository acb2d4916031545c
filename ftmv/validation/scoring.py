"""A validator's score for many variants of a pipeline, labelings and sets of features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.analysis import ft_mv_analysis
from ftmv.base.errors import IllPosedError, InputError
from ftmv.base.inputs import for_each
from ftmv.engine.pipeline import Steps
from ftmv.engine.progress import progress
from ftmv.engine.subsets import Subsets
from ftmv.engine.threads import run_tasks
from ftmv.solvers.jit import Array
from ftmv.validation.batched import Problems, defined_mean, score_batched
from ftmv.validation.crossvalidator import ft_mv_crossvalidator
from ftmv.validation.metrics import Metric
from ftmv.validation.plan import make_plan
from ftmv.validation.tested import metric_for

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
    validator = with_fixed_folds(validator)
    first = ft_mv_analysis(list(variants[0]))
    plan = make_plan(validator.options(), first, X, Y)
    metric = metric_for(validator.metric, plan.Y[0].settled)
    if metric.sign == 0:
        raise InputError(
            f"The metric {metric.name!r} is a table, so it cannot rank. Use 'accuracy', 'bac' or "
            "'auc'."
        )
    design = plan.Y[0]
    has_test = (
        pvalues and design.settled and not (plan.labels_belong_to_groups or plan.scores_time_points)
    )
    problems = Problems(
        plan, variants, relabelings, subsets, metric, validator.sigtest if has_test else None
    )
    is_simple = not (
        plan.several
        or plan.online
        or plan.timewise
        or validator.nfolds == "datasets"
        or (design.settled and design.noutputs > 1)
    )
    if is_simple and type(validator) is ft_mv_crossvalidator:
        value, pvalue = score_batched(problems, title)
    else:
        value, pvalue = _score_one_by_one(validator, problems, X, Y, title)
    if np.isnan(value).all():
        _validated(validator, problems, X, Y, (0, 0, 0))
        raise IllPosedError(
            f"The metric {metric.name!r} is undefined for every candidate. Choose another."
        )
    return Scores(value, pvalue, metric)


def with_fixed_folds(validator: ft_mv_crossvalidator) -> ft_mv_crossvalidator:
    """Return an untrained copy that draws the same folds each time, even if it had no seed."""
    validator = validator.fresh()
    if validator.init is None:
        validator.init = int(np.random.default_rng().integers(2**31))
    return validator


def _score_one_by_one(
    validator: ft_mv_crossvalidator, problems: Problems, X: Any, Y: Any, title: str
) -> Array:
    """Return the values and p-values, by training the validator itself on each problem."""

    def score(index: tuple[int, ...]) -> tuple[float, float]:
        try:
            trained = _validated(validator, problems, X, Y, index)
        except IllPosedError:
            return np.nan, np.nan
        finally:
            advance(1)
        found = trained.performance(problems.metric.name)
        value = defined_mean(np.hstack(found if isinstance(found, list) else [found]))
        return float(value), float(np.max(trained.significance())) if problems.sigtest else np.nan

    axes = problems.variants, problems.relabelings, problems.subsets
    shape = [1 if axis is None else len(axis) for axis in axes]
    with progress(int(np.prod(shape)), title) as advance:
        results = run_tasks(
            score, list(np.ndindex(*shape)), problems.workers(), problems.plan.heavy
        )
    return np.array(results).T.reshape(2, *shape)


def _validated(
    validator: ft_mv_crossvalidator, problems: Problems, X: Any, Y: Any, index: tuple[int, ...]
) -> ft_mv_crossvalidator:
    """Return the validator trained on one problem."""
    (variant, labeling, subset), validator = index, validator.fresh()
    subsets, relabelings, plans = problems.subsets, problems.relabelings, problems.plan.folds
    validator.mva = list(problems.variants[variant])
    if subsets is not None:
        X = for_each(X, lambda trials: trials.select(subsets[subset]))
    if relabelings is not None:
        validator.trainfolds = [[fold.train + 1 for fold in folds] for folds in plans]
        validator.testfolds = [[fold.test + 1 for fold in folds] for folds in plans]
        validator.balance = False
        Y = for_each(Y, lambda design: design.take(relabelings[labeling]))
    return validator.train(X, Y)
