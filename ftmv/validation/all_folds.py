"""Running all folds of a plan, as chunks that may travel, and keeping what they learn."""

import math
import threading
from collections.abc import Callable
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.design import Design, as_indices
from ftmv.base.method import Model, ft_mv_method
from ftmv.base.tracing import unrolled
from ftmv.base.trials import Trials
from ftmv.engine.chunks import run_chunks
from ftmv.engine.progress import progress
from ftmv.engine.threads import run_tasks, stop_if_unwanted
from ftmv.solvers.jit import Array
from ftmv.validation.evening import evened
from ftmv.validation.folds import Fold
from ftmv.validation.mean_model import MeanModel
from ftmv.validation.mean_patterns import MeanPatterns, fold_patterns
from ftmv.validation.plan import Plan
from ftmv.validation.resampling import count_of
from ftmv.validation.running import FoldTested, train_on, tried_on
from ftmv.validation.tested import lack_a_class
from ftmv.validation.training_score import on_training_trials
from ftmv.validation.tuning import tuned
from ftmv.validation.weights import model_at_input

_TITLE = "cross-validation"
_HOARD = 2**27  # bytes


class Job(NamedTuple):
    """What the folds share.

    compact : return each fold's model and patterns, and not the trained method.
    scores_training : also score each fold's training trials.
    amounts, tune_options : for fine-tuning, on how many trials, and with which options.
    digest : None, or a function of each fold's trained method, for what must outlast it.
    """

    plan: Plan
    mva: ft_mv_method
    compact: bool
    scores_training: bool
    amounts: Array | None
    tune_options: dict[str, Any]
    digest: Callable[[ft_mv_method], Any] | None
    # Folds that lack a class are pooled, by each dataset's evened training rows if it has any.
    even: list[list[Array] | None] | None = None


class FoldResult(NamedTuple):
    """What one fold gave. `trained` is None if compact, or for an online fold too early to train.

    nfeatures : how many the last step got.
    curve : in fine-tuning, the number of trials and what is scored, for each amount.
    """

    number: int
    trained: ft_mv_method | None
    post: list[Array]
    tested: FoldTested
    training: FoldTested | None
    nfeatures: float
    maps: tuple[Model, Any] | None
    digest: Any = None
    curve: list[tuple[int, FoldTested]] | None = None


class FoldMeans:
    """The means of the folds' models and patterns. Folds arrive in any order, from any thread."""

    def __init__(self, spread: bool) -> None:
        self.models, self.patterns = MeanModel(spread), MeanPatterns()
        self._early: dict[int, Any] = {}
        self._next, self._lock = 0, threading.Lock()

    def take_from(self, results: list[FoldResult]) -> list[FoldResult]:
        """Add these folds' maps, in the order of the folds, and return the rest of them."""
        with self._lock:
            self._early.update((result.number, result.maps) for result in results)
            while self._next in self._early:
                if maps := self._early.pop(self._next):
                    self.models.add(maps[0])
                    self.patterns.add(maps[1])
                self._next += 1
        return [result._replace(maps=None) for result in results]


def run_folds(job: Job, means: FoldMeans) -> list[FoldResult]:
    """Return each fold's result. If the job is compact, their maps go into `means`."""
    plan, folds = job.plan, job.plan.folds[0]
    workers, numbers = plan.workers(job.mva), range(len(folds))
    if plan.online and job.mva._learns_exactly_online() and _each_extends_the_last(plan):
        with progress(len(folds), _TITLE) as advance:
            update = partial(_updated, job, means)
            return run_tasks(update, [advance], workers, plan.heavy)[0]
    # Online, scoring all earlier trials at each step would take quadratic time.
    may_pool = not (plan.online or plan.scores_time_points or plan.fine_tunes)
    if may_pool and any(map(_lacks_a_class, plan.Y, plan.folds)):
        datasets = zip(plan.folds, plan.X, plan.Y, strict=True)
        job = job._replace(even=[evened(own, X, Y, X.nfeatures) for own, X, Y in datasets])
    chunks = [[f] for f in numbers]
    if plan.fine_tunes:
        # The parts of a subject share the model that is trained on the others.
        chunks = [
            list(same)
            for _, same in groupby(numbers, lambda f: (folds[f].repeat, folds[f].train.tobytes()))
        ]
    results = run_chunks(
        _fine_tuned if plan.fine_tunes else _refitted,
        job,
        chunks,
        workers=workers,
        heavy=plan.heavy,
        title=_TITLE,
        finish=means.take_from,
    )
    return [result for chunk in results for result in chunk]


def would_hoard(plan: Plan, mva: ft_mv_method) -> bool:
    """Say whether the folds' trained methods would be so many copies of large data.

    That is judged by training the first, as it depends on what the steps keep.
    """
    size = sum(8 * len(X) * X.nfeatures for X in plan.X)
    if size * len(plan.folds[0]) <= _HOARD:
        return False
    held = _held_bytes(train_on(plan, 0, mva, [folds[0].train for folds in plan.folds]), plan)
    return held > size / 10 and held * len(plan.folds[0]) > _HOARD


def _held_bytes(method: ft_mv_method, plan: Plan) -> float:
    total = sum(_held_bytes(child, plan) for child in method._children(learned_too=True))
    for value in vars(method).values():
        if isinstance(value, np.ndarray):
            total += value.nbytes
        elif isinstance(value, Trials) and all(
            value._source is not X.kept()._source for X in plan.X
        ):
            total += value._source.array.nbytes
    return total


def _refitted(job: Job, chunk: list[int]) -> list[FoldResult]:
    plan, (f,) = job.plan, chunk
    is_ready = not plan.online or _has_enough(plan, f)
    rows = [folds[f].train for folds in plan.folds]
    return [_result(job, f, train_on(plan, f, job.mva, rows) if is_ready else None)]


def _updated(job: Job, means: FoldMeans, advance: Callable[[int], None]) -> list[FoldResult]:
    plan, results, trained, seen = job.plan, [], None, [0] * len(job.plan.X)
    for f in range(len(plan.folds[0])):
        stop_if_unwanted()
        if trained is not None or _has_enough(plan, f):
            rows = [folds[f].train for folds in plan.folds]
            new = [each[count:] for each, count in zip(rows, seen, strict=True)]
            trained, seen = train_on(plan, f, trained or job.mva, new), list(map(len, rows))
        results += means.take_from([_result(job, f, trained)])
        advance(1)
    return results


def _fine_tuned(job: Job, chunk: list[int]) -> list[FoldResult]:
    plan, results = job.plan, []
    on_others = train_on(plan, chunk[0], job.mva, [plan.folds[0][chunk[0]].train])
    for f in chunk:
        rows = plan.folds[0][f].tune
        assert rows is not None and job.amounts is not None
        counts, tested = [count_of(amount, len(rows)) for amount in job.amounts], {}
        for count in sorted(set(counts)):
            stop_if_unwanted()
            trained = tuned(plan, f, on_others, np.sort(rows[:count]), job.tune_options)
            if count < counts[-1]:
                tested[count] = tried_on(plan, f, trained)[1]
        result = _result(job, f, trained)
        curve = [(count, tested.get(count, result.tested)) for count in counts]
        results.append(result._replace(curve=curve))
    return results


def _result(job: Job, f: int, trained: ft_mv_method | None) -> FoldResult:
    post, tested = tried_on(job.plan, f, trained)
    if trained is None:
        return FoldResult(f, None, post, tested, None, np.nan, None)
    shape = unrolled(trained)[-1]._trial_shape()
    return FoldResult(
        number=f,
        trained=None if job.compact else trained,
        post=post,
        tested=tested if job.even is None else _ready_to_pool(job, job.even, f, trained, tested),
        training=on_training_trials(job.plan, f, trained) if job.scores_training else None,
        nfeatures=np.nan if shape is None else math.prod(shape),
        maps=(model_at_input(trained), fold_patterns(trained)) if job.compact else None,
        digest=job.digest and job.digest(trained),
    )


def _ready_to_pool(
    job: Job, even: list[list[Array] | None], f: int, trained: ft_mv_method, tested: FoldTested
) -> FoldTested:
    """Give each Tested scores that rank with other folds', and the midpoints of their model."""
    plan, ranked = job.plan, tested
    rows = [cut[f] if cut else folds[f].train for cut, folds in zip(even, plan.folds, strict=True)]
    if any(even):
        trained = train_on(plan, f, job.mva, rows)
        ranked = tried_on(plan, f, trained)[1]
    return [
        [own.to_pool(scores, fitted) for own, scores, fitted in zip(*dataset, strict=True)]
        for dataset in zip(tested, ranked, tried_on(plan, f, trained, rows)[1], strict=True)
    ]


def _each_extends_the_last(plan: Plan) -> bool:
    pairs = (pair for folds in plan.folds for pair in pairwise(folds))
    return all(
        fold.bundles is None and np.array_equal(last.train, fold.train[: len(last.train)])
        for last, fold in pairs
    )


def _has_enough(plan: Plan, f: int) -> bool:
    """Say whether an online fold has two trials of each class, or two of a regression."""
    for Y, folds in zip(plan.Y, plan.folds, strict=True):
        rows = folds[f].train[Y.labelled[folds[f].train]]
        counts = np.array([len(rows)])
        if Y.settled and Y.noutputs == 1:
            counts = np.bincount(Y.codes[rows], minlength=len(Y.classes))[
                np.unique(Y.codes[Y.labelled])
            ]
        if counts.min() < 2:
            return False
    return True


def _lacks_a_class(Y: Design, folds: list[Fold]) -> bool:
    if not Y.settled:
        return False
    columns = ([codes[fold.test] for fold in folds] for codes in as_indices(Y.values.T))
    return any(lack_a_class([each[each >= 0] for each in truths]) for truths in columns)
