"""The evaluator: the one loop over folds, run for datasets and for chunks of subsets."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ftmv.data.memory import require_memory
from ftmv.errors import InputError, size_text
from ftmv.parallel.chunks import chunks_wanted, run_chunks
from ftmv.parallel.progress import progress
from ftmv.parallel.threads import run_tasks, stop_if_unwanted
from ftmv.solvers.compile.jit import Array
from ftmv.spaces.subsets import Subsets
from ftmv.splits.splits import Splits
from ftmv.validation.statistic import Problems, Split

Finish = Callable[[list[Any]], list[Any]]

# Values of output, and of features, that one chunk works on: they stay in the cache.
_VALUES_A_CHUNK = 800_000
# Gathering the test trials of all test times costs a chunk as much as some tens of subsets do.
VALUES_A_GENERALIZED_CHUNK = 8_000_000


def evaluate(problems: Problems) -> Array:
    """Return the statistic as labelings x subsets x own axes; of several datasets, the mean.

    In a generalisation, each subset's test times follow each other on the axis of subsets.
    """
    splits, statistic = problems.splits, problems.statistic
    if splits.several and not statistic.obstacle(splits):
        return np.mean([evaluate(problems._replace(splits=each)) for each in splits.each()], axis=0)
    return statistic.solve(problems, _over_subsets)


def run_folds(problems: Problems, finish: Finish | None = None) -> list[Any]:
    """Return the statistic's `on_fold` of each fold, computed where `parallel` says.

    `finish` gets some folds' results as they arrive, and returns what takes their place.
    """
    chains, workers = (
        problems.statistic.chains(problems.splits),
        problems.statistic.workers(problems),
    )
    if len(chains) == 1 < len(chains[0]):
        # One chain cannot fan out. It stays here, so that each fold is finished in turn.
        with progress(len(chains[0]), problems.title) as advance:

            def each_fold(results: list[Any]) -> list[Any]:
                advance(1)
                return finish(results) if finish else results

            run = partial(_run_chain, problems, finish=each_fold)
            return run_tasks(run, chains, workers, problems.heavy)[0]
    results = run_chunks(
        _run_chain,
        problems,
        chains,
        workers=workers,
        heavy=problems.heavy,
        title=problems.title,
        finish=finish,
    )
    return [result for chain in results for result in chain]


def require_room_for_outputs(splits: Splits, copies: int) -> None:
    """Refuse a validation in which so many copies of the tested trials' outputs cannot fit."""
    width = splits.nclasses or splits.Y[0].noutputs
    tested = sum(len(fold.test) for folds in splits.folds for fold in folds)
    what = f"Keeping {width} outputs for each of {tested} tested trials"
    require_memory(8 * copies * width * tested, what, "Use fewer classes, trials or repeats.")


def scores_a_trial(problems: Problems) -> int:
    """Return how many numbers are kept of a tested trial. A generalisation keeps margins."""
    nclasses = problems.splits.nclasses
    return 1 if nclasses == 2 and problems.test_times else nclasses or problems.splits.Y[0].noutputs


def _run_chain(problems: Problems, chain: list[int], finish: Finish = list) -> list[Any]:
    results, carried = [], dict[str, Any]()
    stop_if_unwanted()
    for result in problems.statistic.on_chain(Split(problems, number, carried) for number in chain):
        results += finish([result])
        stop_if_unwanted()
    return results


def _over_subsets(problems: Problems) -> Array:
    problems = problems.with_labelings()
    if problems.subsets is None:
        return _combined(problems)
    workers = problems.statistic.workers(problems)
    parts = run_chunks(
        _on_chunk,
        problems,
        _chunks(problems, problems.subsets, workers),
        workers=workers,
        heavy=problems.heavy,
        title=problems.title,
    )
    return np.concatenate(parts, axis=1)


def _chunks(problems: Problems, subsets: Subsets, workers: int) -> list[tuple[int, int]]:
    """Cut the subsets into chunks of bounded memory, enough to keep all workers busy."""
    splits, times = problems.splits, problems.test_times
    X, width = splits.X[0], scores_a_trial(problems)
    outputs = problems.statistic.ncandidates * len(problems.labelings) * width
    # Overlapping subsets share their features, so each brings only its part of them.
    are_copied = times or X.type_codes() is not None
    shared = 1 if are_copied else min(X.nfeatures, len(subsets.columns)) / len(subsets.columns)
    cost = len(X) * (outputs * (times.ntests if times else 1) + subsets.sizes * shared)
    count = int(np.ceil(cost.sum() / (VALUES_A_GENERALIZED_CHUNK if times else _VALUES_A_CHUNK)))
    wanted = min(chunks_wanted(workers), max(len(subsets) // 4, 1))
    count = wanted * -(-count // wanted)
    budget = cost.sum() / count * (1 + 1e-9)
    if count > wanted > 1:
        # The last chunks are smaller, so that the workers end together.
        cost = np.where(cost[::-1].cumsum()[::-1] < budget * wanted / 2, 3 * cost, cost)
    # A wide subset runs alone, as a method then needs no copy of it.
    wide = subsets.sizes * len(X) > _VALUES_A_CHUNK
    return subsets.pieces(np.where(wide, np.inf, cost), budget)


def _on_chunk(problems: Problems, chunk: tuple[int, int]) -> Array:
    """Return the statistic of some subsets, on trials that are cut to the features in use."""
    assert problems.subsets is not None
    X, subsets, times = problems.splits.X[0], problems.subsets.between(*chunk), problems.test_times
    if times is not None:
        return _combined(problems._replace(subsets=subsets, test_times=times.take(slice(*chunk))))
    if len(subsets) == 1:
        X, among_used = subsets.cut(X, 0), None
    else:
        used, among_used = subsets.compacted(X.nfeatures)
        X = X if len(used) == X.nfeatures else X.select(used)
    return _combined(problems._replace(splits=problems.splits._replace(X=[X]), subsets=among_used))


def _combined(problems: Problems) -> Array:
    statistic, times = problems.statistic, problems.test_times
    values = np.asarray(statistic.combine(run_folds(problems)), float)
    nsubsets = (len(problems.subsets) if problems.subsets else 1) * (times.ntests if times else 1)
    shape = (len(problems.labelings), nsubsets, *map(len, statistic.coords.values()))
    if values.shape != shape:
        raise InputError(
            f"{type(statistic).__name__} must give labelings x subsets x the axes in its coords, "
            f"here {size_text(shape)}, but gave {size_text(values.shape) or 'one number'}."
        )
    return values
