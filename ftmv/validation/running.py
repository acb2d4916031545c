"""Training and testing a method on each fold of a plan, keeping what it learns."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.design import Design, as_indices
from ftmv.base.errors import InputError
from ftmv.base.method import ft_mv_method
from ftmv.base.outputs import Outputs
from ftmv.engine.pipeline import check_scorable
from ftmv.engine.progress import progress
from ftmv.engine.threads import run_tasks, stop_if_unwanted
from ftmv.solvers.jit import Array
from ftmv.validation.plan import Plan
from ftmv.validation.tested import Tested, lack_a_class, midpoints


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
    pools = any(
        Y.settled
        and lack_a_class(
            [as_indices(Y.values[fold.test, j][Y.labelled[fold.test]]) for fold in folds]
        )
        for Y, folds in zip(plan.Y, plan.folds, strict=True)
        for j in range(Y.noutputs * Y.settled)
    )

    def finish(f: int, trained: ft_mv_method | None) -> FoldResult:
        result = FoldResult(keep(trained), *_test(plan, f, trained, pools))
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
    try:
        return method.train(X, Y) if plan.several else method.train(X[0], Y[0])
    except Exception as error:
        error.add_note(f"While training {method.name()} on fold {f + 1}.")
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
        check_scorable(each, trained, sum(_widths(Y)))
    return outputs


def _widths(Y: Design) -> list[int]:
    return [len(classes) for classes in Y.class_lists] if Y.class_lists else [Y.noutputs]


def _test(
    plan: Plan, f: int, trained: ft_mv_method | None, pools: bool
) -> tuple[list[Array], list[list[Tested]]]:
    train, test = ([getattr(folds[f], side) for folds in plan.folds] for side in ("train", "test"))
    if trained is None:
        outputs = [_no_opinion(Y, len(rows)) for Y, rows in zip(plan.Y, test, strict=True)]
    else:
        outputs = _respond(plan, trained, test)
    tested = [
        _by_output(Y.take(rows), each) for Y, rows, each in zip(plan.Y, test, outputs, strict=False)
    ]
    # Online, scoring all earlier trials at each step would take quadratic time.
    if pools and trained is not None and not plan.online:
        for d, fitted in enumerate(_respond(plan, trained, train)):
            for j, part in enumerate(_by_output(plan.Y[d].take(train[d]), fitted)):
                tested[d][j] = tested[d][j]._replace(
                    midpoints=midpoints(part.truth, part.outputs.decision)
                )
    return [each.test for each in outputs], tested


def _no_opinion(Y: Design, ntrials: int) -> Outputs:
    row = np.concatenate([np.full(width, 1 / width if Y.settled else 0.0) for width in _widths(Y)])
    zeros = np.zeros((ntrials, len(row)))
    return Outputs(zeros + row, zeros, np.zeros((ntrials, Y.noutputs), int))


def _by_output(Y: Design, outputs: Outputs) -> list[Tested]:
    """Keep the labelled trials' outputs as plain arrays."""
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
