"""A validator's score for many variants of a pipeline, labelings and sets of features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.analysis import ft_mv_analysis
from ftmv.base.design import as_indices
from ftmv.base.errors import IllPosedError, InputError
from ftmv.base.inputs import for_each
from ftmv.base.trials import Trials
from ftmv.engine.batch import Batch
from ftmv.engine.pipeline import Steps, run_batch
from ftmv.engine.progress import progress
from ftmv.engine.subsets import Subsets
from ftmv.engine.threads import run_tasks, thread_count
from ftmv.solvers.jit import Array
from ftmv.validation.crossvalidator import ft_mv_crossvalidator
from ftmv.validation.folds import Fold
from ftmv.validation.metrics import Metric
from ftmv.validation.plan import Plan, make_plan
from ftmv.validation.significance import against_majority
from ftmv.validation.tested import Tested, evaluate, lack_a_class, metric_for, midpoints

# Values of output, and of features, that one task works on.
_VALUES_A_TASK = 2_000_000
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
    return order[np.lexsort([order, np.concatenate([[0], np.cumsum(~tied)])])]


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
    has_test = pvalues and plan.Y[0].settled and not plan.labels_belong_to_groups
    job = _Job(
        validator,
        variants,
        plan,
        subsets,
        relabelings,
        metric,
        validator.sigtest if has_test else None,
    )
    design = plan.Y[0]
    fits_engine = not (
        plan.several
        or plan.online
        or validator.nfolds == "datasets"
        or (design.settled and design.noutputs > 1)
    )
    if fits_engine and type(validator) is ft_mv_crossvalidator:
        value, pvalue = job.batched(title)
    else:
        value, pvalue = job.one_by_one(X, Y, title)
    if np.isnan(value).all():
        job.validate(X, Y, 0, 0, 0)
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


class _Job(NamedTuple):
    validator: ft_mv_crossvalidator
    variants: Sequence[Steps]
    plan: Plan
    subsets: Subsets | None
    relabelings: Array | None
    metric: Metric
    sigtest: str | None

    def batched(self, title: str) -> Array:
        """Return the values and p-values, from the engine."""
        X, Y, subsets = self.plan.X[0], self.plan.Y[0], self.subsets
        values = Y.values[None] if self.relabelings is None else Y.values[self.relabelings]
        folds = [
            Fold(train, test[Y.labelled[test]])
            for train, test in self.plan.folds[0]
            if Y.labelled[test].any()
        ]
        pools = self.metric.by_fold and lack_a_class([values[:, fold.test, 0] for fold in folds])
        workers = self._workers()
        heavy = self.plan.heavy or (subsets is not None and len(subsets) > 100)

        def run(X: Trials, subsets: Subsets | None) -> Array:
            def test(fold: Fold) -> Tested:
                tested = self._tested(X, values, fold.train, fold.test, subsets)
                getattr(tested.outputs, self.metric.reads)  # Worked out in this thread.
                if pools:
                    fitted = self._tested(X, values, fold.train, fold.train, subsets)
                    tested = tested._replace(
                        midpoints=midpoints(fitted.truth, fitted.outputs.decision)
                    )
                advance(1 if subsets is None else len(subsets))
                return tested

            return self._scored(run_tasks(test, folds, workers, heavy))

        def run_piece(piece: tuple[int, int]) -> Array:
            assert subsets is not None
            if piece[1] - piece[0] == 1:
                return run(X.select(subsets[piece[0]]), None)
            used, among_used = subsets.between(*piece).compacted(X.nfeatures)
            return run(X if len(used) == X.nfeatures else X.select(used), among_used)

        with progress(len(folds) * (1 if subsets is None else len(subsets)), title) as advance:
            if subsets is None:
                return run(X, None)
            pieces = self._pieces(subsets, len(values), workers)
            if len(pieces) == 1:
                return run_piece(pieces[0])
            return np.concatenate(run_tasks(run_piece, pieces, workers, heavy), axis=-1)

    def one_by_one(self, X: Any, Y: Any, title: str) -> Array:
        """Return the values and p-values, by training the validator itself on each problem."""

        def score(index: tuple[int, ...]) -> tuple[float, float]:
            try:
                trained = self.validate(X, Y, *index)
            except IllPosedError:
                return np.nan, np.nan
            finally:
                advance(1)
            found = trained.performance(self.metric.name)
            value = _defined_mean(np.hstack(found if isinstance(found, list) else [found]))
            return float(value), float(np.max(trained.significance())) if self.sigtest else np.nan

        shape = [
            1 if each is None else len(each)
            for each in (self.variants, self.relabelings, self.subsets)
        ]
        with progress(int(np.prod(shape)), title) as advance:
            results = run_tasks(score, list(np.ndindex(*shape)), self._workers(), self.plan.heavy)
        return np.array(results).T.reshape(2, *shape)

    def validate(
        self, X: Any, Y: Any, variant: int, labeling: int, subset: int
    ) -> ft_mv_crossvalidator:
        """Return the validator trained on one problem."""
        validator, subsets, relabelings = self.validator.fresh(), self.subsets, self.relabelings
        validator.mva = list(self.variants[variant])
        if subsets is not None:
            X = for_each(X, lambda trials: trials.select(subsets[subset]))
        if relabelings is not None:
            validator.trainfolds = [[fold.train + 1 for fold in folds] for folds in self.plan.folds]
            validator.testfolds = [[fold.test + 1 for fold in folds] for folds in self.plan.folds]
            validator.balance = False
            Y = for_each(Y, lambda design: design.take(relabelings[labeling]))
        return validator.train(X, Y)

    def _workers(self) -> int:
        widest = None if self.subsets is None else int(self.subsets.sizes.max())
        if not all(step.threadsafe for steps in self.variants for step in steps):
            return 0
        return self.plan.workers(ft_mv_analysis(list(self.variants[0])), widest)

    def _pieces(self, subsets: Subsets, nlabelings: int, workers: int) -> list[tuple[int, int]]:
        """Cut the subsets into tasks of bounded memory, enough to keep all threads busy."""
        X, Y = self.plan.X[0], self.plan.Y[0]
        width = len(Y.classes) if Y.settled else Y.noutputs
        # Overlapping subsets share their features, so each brings only its part of them.
        features = subsets.sizes * (min(X.nfeatures, len(subsets.columns)) / len(subsets.columns))
        cost = len(X) * (len(self.variants) * nlabelings * width + features)
        count = int(np.ceil(cost.sum() / _VALUES_A_TASK))
        parallel = min(workers, thread_count())
        if parallel > 1 and len(subsets) >= 8 * parallel:
            count = parallel * max(2, -(-count // parallel))
        budget = cost.sum() / count
        # A wide subset runs alone, as a method then needs no copy of it.
        return subsets.pieces(
            np.where(subsets.sizes * len(X) > _VALUES_A_TASK, np.inf, cost), budget
        )

    def _tested(
        self, X: Trials, values: Array, train: Array, test: Array, subsets: Subsets | None
    ) -> Tested:
        Y = self.plan.Y[0]
        batch = Batch(
            X.take(np.concatenate([train, test])),
            values[:, train],
            Y.classes if Y.settled else None,
            subsets,
        )
        truth = values[:, None, test]
        return Tested(
            as_indices(truth[..., 0]) if Y.settled else truth, run_batch(self.variants, batch)
        )

    def _scored(self, folds: list[Tested]) -> Array:
        Y = self.plan.Y[0]
        value = evaluate(self.metric, folds, len(Y.classes) if Y.settled else 0)
        value = value if Y.settled else _defined_mean(value)
        pvalue = (
            against_majority(self.sigtest, folds) if self.sigtest else np.full(value.shape, np.nan)
        )
        return np.stack([value, pvalue])


def _defined_mean(values: Array) -> Array:
    """Average over the last axis, without outputs for which the metric is undefined."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis=-1) / defined.sum(axis=-1)
