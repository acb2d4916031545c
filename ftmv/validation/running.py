"""Training and testing a method on each fold of a plan, keeping what it learns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.design import Design, as_indices
from ftmv.base.errors import InputError
from ftmv.base.method import ft_mv_method
from ftmv.base.outputs import Outputs
from ftmv.base.sequences import SequenceOutputs
from ftmv.engine.pipeline import check_scorable
from ftmv.engine.progress import progress
from ftmv.engine.threads import run_tasks, stop_if_unwanted
from ftmv.solvers.jit import Array
from ftmv.validation.evening import evened
from ftmv.validation.folds import Fold
from ftmv.validation.plan import Plan
from ftmv.validation.tested import Tested, lack_a_class


class FoldResult(NamedTuple):
    """What `keep` made of the trained method; and for each dataset, `test` and what is scored.

    A classifier has a Tested for each column of Y, a regressor one for all.
    """

    kept: Any
    post: list[Array]
    tested: list[list[Tested]]


def run_folds(
    plan: Plan, mva: ft_mv_method, keep: Callable[[ft_mv_method | None], Any]
) -> list[FoldResult]:
    """Return each fold's result. `keep` gets None for an online fold too early to train."""
    nfolds = len(plan.folds[0])
    # Online, scoring all earlier trials at each step would take quadratic time.
    may_pool = not (plan.online or plan.scores_time_points)
    pools = may_pool and any(map(_lacks_a_class, plan.Y, plan.folds))
    datasets = zip(plan.folds, plan.X, plan.Y, strict=True)
    even = [evened(folds, X, Y, X.nfeatures) if pools else None for folds, X, Y in datasets]

    def finish(f: int, trained: ft_mv_method | None) -> FoldResult:
        with on_fold(f, lambda: f"testing {mva.name()}"):
            post, tested = _test(plan, f, trained)
        if pools and trained is not None:
            rows = [
                cut[f] if cut else each[f].train for cut, each in zip(even, plan.folds, strict=True)
            ]
            scorer = _train(plan, mva, rows, f) if any(even) else trained
            ranked = _test(plan, f, scorer)[1] if any(even) else tested
            tested = _ready_to_pool(plan, tested, ranked, scorer, rows)
        result = FoldResult(keep(trained), post, tested)
        advance(1)
        return result

    def refit(f: int) -> FoldResult:
        ready = not plan.online or _has_enough(plan, f)
        return finish(
            f, _train(plan, mva, [folds[f].train for folds in plan.folds], f) if ready else None
        )

    def update(_: None) -> list[FoldResult]:
        results, trained, seen = [], None, [0] * len(plan.X)
        for f in range(nfolds):
            stop_if_unwanted()
            if trained is not None or _has_enough(plan, f):
                rows = [folds[f].train for folds in plan.folds]
                new = [each[count:] for each, count in zip(rows, seen, strict=True)]
                trained, seen = _train(plan, trained or mva, new, f), [len(each) for each in rows]
            results.append(finish(f, trained))
        return results

    with progress(nfolds, "cross-validation") as advance:
        if plan.online and mva._learns_exactly_online() and _each_extends_the_last(plan):
            return run_tasks(update, [None], plan.workers(mva), plan.heavy)[0]
        return run_tasks(refit, range(nfolds), plan.workers(mva), plan.heavy)


def _each_extends_the_last(plan: Plan) -> bool:
    pairs = (pair for folds in plan.folds for pair in pairwise(folds))
    return all(np.array_equal(last.train, fold.train[: len(last.train)]) for last, fold in pairs)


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


def _train(plan: Plan, method: ft_mv_method, rows: list[Array], f: int) -> ft_mv_method:
    X = [trials.take(each) for trials, each in zip(plan.X, rows, strict=True)]
    Y = [design.take(each) for design, each in zip(plan.Y, rows, strict=True)]
    with on_fold(f, lambda: f"training {method.name()}"):
        return method.train(X, Y) if plan.several else method.train(X[0], Y[0])


@contextmanager
def on_fold(f: int, doing: Callable[[], str]) -> Iterator[None]:
    """Note on any error what was being done, and on which fold."""
    try:
        yield
    except Exception as error:
        error.add_note(f"While {doing()} on fold {f + 1}.")
        raise


def _respond(plan: Plan, trained: ft_mv_method, rows: list[Array]) -> list[Outputs]:
    X = [trials.take(each) for trials, each in zip(plan.X, rows, strict=True)]
    outputs = trained._respond(X if plan.several else X[0])
    if plan.several and not isinstance(outputs, list):
        pairs = zip(plan.Y, rows, strict=True)
        if not all(
            np.array_equal(Y.values[each], plan.Y[0].values[rows[0]], equal_nan=True)
            for Y, each in pairs
        ):
            raise InputError(
                f"{trained.name()} joins the datasets in one output, so they need the same Y and "
                "folds."
            )
    outputs = outputs if plan.several and isinstance(outputs, list) else [outputs]
    for each, Y in zip(outputs, plan.Y, strict=False):
        if not (plan.timewise and isinstance(each, SequenceOutputs)):
            check_scorable(each, trained, sum(_widths(Y)))
    return outputs


def _widths(Y: Design) -> list[int]:
    return [len(classes) for classes in Y.class_lists] if Y.class_lists else [Y.noutputs]


def _test(
    plan: Plan, f: int, trained: ft_mv_method | None
) -> tuple[list[Array], list[list[Tested]]]:
    test = [folds[f].test for folds in plan.folds]
    if trained is None:
        outputs = [_no_opinion(Y, len(rows)) for Y, rows in zip(plan.Y, test, strict=True)]
    else:
        outputs = _respond(plan, trained, test)
    datasets = zip(plan.Y, test, outputs, strict=False)
    return [each.test for each in outputs], [
        _by_output(Y.take(rows), each) for Y, rows, each in datasets
    ]


def _lacks_a_class(Y: Design, folds: list[Fold]) -> bool:
    if not Y.settled:
        return False
    columns = ([codes[fold.test] for fold in folds] for codes in as_indices(Y.values.T))
    return any(lack_a_class([each[each >= 0] for each in truths]) for truths in columns)


def _ready_to_pool(
    plan: Plan,
    tested: list[list[Tested]],
    ranked: list[list[Tested]],
    scorer: ft_mv_method,
    rows: list[Array],
) -> list[list[Tested]]:
    """Give each Tested the scores in `ranked`, and the midpoints of the model that made them."""
    return [
        [
            own.to_pool(scores, fitted)
            for own, scores, fitted in zip(
                tested[d], ranked[d], _by_output(plan.Y[d].take(rows[d]), outputs), strict=True
            )
        ]
        for d, outputs in enumerate(_respond(plan, scorer, rows))
    ]


def _no_opinion(Y: Design, ntrials: int) -> Outputs:
    row = np.concatenate([np.full(width, 1 / width if Y.settled else 0.0) for width in _widths(Y)])
    zeros = np.zeros((ntrials, len(row)))
    return Outputs(zeros + row, zeros, np.zeros((ntrials, Y.noutputs), int))


def _by_output(Y: Design, outputs: Outputs) -> list[Tested]:
    """Keep the labelled trials' outputs as plain arrays."""
    if isinstance(outputs, SequenceOutputs):
        Y, outputs = outputs.paired_with(Y)
    if not Y.settled:
        rows = Y.labelled
        return [Tested(Y.values[rows], Outputs(outputs.test[rows]))]
    parts, start, winners = [], 0, outputs.winner.reshape(len(Y), -1)
    for j, width in enumerate(_widths(Y)):
        truth = as_indices(Y.values[:, j])
        rows, columns = truth >= 0, slice(start, start + width)
        test, decision = outputs.test[rows, columns], outputs.decision[rows, columns]
        parts.append(
            Tested(
                truth[rows],
                Outputs(
                    test, decision, winners[rows, j] if winners.shape[1] == Y.noutputs else None
                ),
            )
        )
        start += width
    return parts
