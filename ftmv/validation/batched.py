"""Scoring many problems on the engine: folds and stretches of subsets become its tasks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ftmv.base.analysis import ft_mv_analysis
from ftmv.base.design import as_indices
from ftmv.base.trials import Trials
from ftmv.engine.batch import Batch
from ftmv.engine.pipeline import Steps, run_batch
from ftmv.engine.progress import progress
from ftmv.engine.subsets import Subsets
from ftmv.engine.threads import run_tasks, thread_count
from ftmv.solvers.jit import Array
from ftmv.validation.evening import evened, widest_uneven
from ftmv.validation.folds import Fold
from ftmv.validation.metrics import Metric
from ftmv.validation.plan import Plan
from ftmv.validation.running import on_fold
from ftmv.validation.significance import against_majority
from ftmv.validation.tested import Tested, evaluate, lack_a_class

# Values of output, and of features, that one task works on.
_VALUES_A_TASK = 2_000_000


class Problems(NamedTuple):
    """Variants x labelings x subsets, on a plan's folds, and how to score them."""

    plan: Plan
    variants: Sequence[Steps]
    relabelings: Array | None
    subsets: Subsets | None
    metric: Metric
    sigtest: str | None

    @property
    def widest(self) -> int:
        """The most features that a problem has."""
        return self.plan.X[0].nfeatures if self.subsets is None else int(self.subsets.sizes.max())

    def workers(self) -> int:
        """Return how many tasks may run at once; 0 if they may not be threaded."""
        if not all(step.threadsafe for steps in self.variants for step in steps):
            return 0
        # Such a method puts its subsets on all cores itself, which it cannot do from a thread.
        if self.subsets is not None and hasattr(type(self.variants[0][-1]), "_spreads_subsets"):
            return 0
        return self.plan.workers(ft_mv_analysis(list(self.variants[0])), self.widest)


def score_batched(problems: Problems, title: str) -> Array:
    """Return the values and the p-values, stacked, for one dataset."""
    X, subsets = problems.plan.X[0], problems.subsets
    total = len(problems.plan.folds[0]) * (1 if subsets is None else len(subsets))
    with progress(total, title) as advance:
        job = _Job(problems, advance)
        if subsets is None:
            return job.score(X, None)

        def score_piece(piece: tuple[int, int]) -> Array:
            if piece[1] - piece[0] == 1:
                return job.score(X.select(subsets[piece[0]]), None)
            used, among_used = subsets.between(*piece).compacted(X.nfeatures)
            return job.score(X if len(used) == X.nfeatures else X.select(used), among_used)

        pieces = job.pieces(subsets)
        if len(pieces) == 1:
            return score_piece(pieces[0])
        return np.concatenate(run_tasks(score_piece, pieces, job.workers, job.heavy), axis=-1)


def defined_mean(values: Array) -> Array:
    """Average over the last axis, without outputs for which the metric is undefined."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis=-1) / defined.sum(axis=-1)


class _Job:
    def __init__(self, problems: Problems, advance: Callable[[int], None]) -> None:
        plan, relabelings, subsets = problems.plan, problems.relabelings, problems.subsets
        self.problems, self.advance, self.Y = problems, advance, plan.Y[0]
        self.workers = problems.workers()
        self.heavy = plan.heavy or (subsets is not None and len(subsets) > 100)
        self.values = self.Y.values[None] if relabelings is None else self.Y.values[relabelings]
        labelled = self.Y.labelled
        self.folds = [
            Fold(train, test[labelled[test]])
            for train, test in plan.folds[0]
            if labelled[test].any()
        ]
        self.pools = problems.metric.by_fold and lack_a_class(
            [self.values[:, fold.test, 0] for fold in self.folds]
        )
        self.even = evened(self.folds, plan.X[0], self.Y, problems.widest) if self.pools else None
        self.widest_uneven = widest_uneven(self.folds, self.Y) if self.even else np.inf

    def score(self, X: Trials, subsets: Subsets | None) -> Array:
        """Return the values and p-values of these subsets of X, over all folds."""
        sizes = np.array([X.nfeatures]) if subsets is None else subsets.sizes
        uneven = sizes <= self.widest_uneven
        if subsets is None or uneven.all() or not uneven.any():
            return self._score(X, subsets, None if uneven.all() else self.even)
        kinds = [np.flatnonzero(uneven), np.flatnonzero(~uneven)]
        parts = [self.score(X, subsets.take(kind)) for kind in kinds]
        return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(kinds))]

    def _score(self, X: Trials, subsets: Subsets | None, even: list[Array] | None) -> Array:
        metric, sigtest, Y = self.problems.metric, self.problems.sigtest, self.Y

        def test(f: int) -> Tested:
            train, test = self.folds[f]
            tested = self._tested(X, subsets, train, test)
            if self.pools:
                train = even[f] if even else train
                ranked = self._tested(X, subsets, train, test) if even else tested
                tested = tested.to_pool(ranked, self._tested(X, subsets, train, train))
            getattr(tested.outputs, metric.reads)  # Worked out in this thread.
            self.advance(1 if subsets is None else len(subsets))
            return tested

        def noted(f: int) -> Tested:
            with on_fold(f, lambda: f"running {ft_mv_analysis(self.problems.variants[0]).name()}"):
                return test(f)

        folds = run_tasks(noted, range(len(self.folds)), self.workers, self.heavy)
        value = evaluate(metric, folds, len(Y.classes) if Y.settled else 0)
        value = value if Y.settled else defined_mean(value)
        pvalue = against_majority(sigtest, folds) if sigtest else np.full(value.shape, np.nan)
        return np.stack([value, pvalue])

    def pieces(self, subsets: Subsets) -> list[tuple[int, int]]:
        """Cut the subsets into tasks of bounded memory, enough to keep all threads busy."""
        X, Y = self.problems.plan.X[0], self.Y
        width = len(Y.classes) if Y.settled else Y.noutputs
        # Overlapping subsets share their features, so each brings only its part of them.
        features = subsets.sizes * (min(X.nfeatures, len(subsets.columns)) / len(subsets.columns))
        cost = len(X) * (len(self.problems.variants) * len(self.values) * width + features)
        count = int(np.ceil(cost.sum() / _VALUES_A_TASK))
        parallel = min(self.workers, thread_count())
        if parallel > 1 and len(subsets) >= 8 * parallel:
            count = parallel * max(2, -(-count // parallel))
        budget = cost.sum() / count
        # A wide subset runs alone, as a method then needs no copy of it.
        return subsets.pieces(
            np.where(subsets.sizes * len(X) > _VALUES_A_TASK, np.inf, cost), budget
        )

    def _tested(self, X: Trials, subsets: Subsets | None, train: Array, test: Array) -> Tested:
        classes = self.Y.classes if self.Y.settled else None
        batch = Batch(
            X.take(np.concatenate([train, test])), self.values[:, train], classes, subsets
        )
        truth = self.values[:, None, test]
        return Tested(
            truth if classes is None else as_indices(truth[..., 0]),
            run_batch(self.problems.variants, batch),
        )
