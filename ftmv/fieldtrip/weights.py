"""Carrying the model of a pipeline's last step back to the features that went in.

Steps are judged by what they do to a few probe trials, not by their class, so this holds for
plugins too, and a result is given only if it reproduces the pipeline's own scores.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.errors import InputError
from ftmv.base.method import ft_mv_method
from ftmv.base.ndata import ft_mv_ndata

# Weights that a method does not show are probed a feature at a time, in quadratic time.
MAX_PROBED_FEATURES = 5000
_PROBES_AT_ONCE = 500

Shaper = Callable[[np.ndarray], np.ndarray]


class Traced(NamedTuple):
    """A model, with those entries in the input's shape that belong to the input's features.

    `named` has the `weights` of a linear pipeline, and the `primal` of a kernel method.
    """

    entries: list[Any]
    descriptions: list[Any]
    named: dict[str, np.ndarray]


def make_probes(X: np.ndarray) -> np.ndarray:
    """Return five flat mixtures of trials, which have the data's units and no symmetry."""
    rng = np.random.default_rng(0)
    some = X[np.unique(np.linspace(0, len(X) - 1, 6).astype(int))]
    return rng.dirichlet(np.ones(len(some)), 5) @ some.reshape(len(some), -1, order="F")


def trace(steps: list[ft_mv_method], probes: np.ndarray, shaped: Shaper) -> Traced:
    """Return the last step's model at the input. `shaped` gets a row for each input feature.

    Scaling each feature moves none, so weights stay in standardized units. Features that a
    selector dropped get 0. Through a step that mixes features, only linear weights go back.
    """
    own, descriptions = steps[-1].model()
    try:
        columns, is_mixed, place, weights = _route(steps, own, probes)
    except InputError as error:
        # A method may need all datasets, or the real groups. Its scores are still worth having.
        warnings.warn(f"The model is not put in the data's shape. {error}", stacklevel=2)
        return Traced(list(own), descriptions, {})

    def spread(values: np.ndarray) -> np.ndarray:
        full = np.zeros((probes.shape[1], *values.shape[1:]))
        np.add.at(full, columns, values)
        return shaped(full)

    def fits(entry: Any) -> bool:
        return not is_mixed and _is_numeric(entry) and entry.size == len(columns)

    def at_input(entry: Any) -> Any:
        if isinstance(entry, list):
            return [at_input(each) for each in entry]
        return spread(entry.ravel("F")) if fits(entry) else entry

    named = {}
    if weights is not None:
        named["weights"] = spread(weights[:, 0] if weights.shape[1] == 1 else weights)
    primal = vars(steps[-1]).get("primal")
    if primal is not None and (named or fits(primal)):
        named["primal"] = named["weights"] if named else at_input(primal)
    entries = [
        named["weights"] if number == place and weights is not None else at_input(entry)
        for number, entry in enumerate(own)
    ]
    return Traced(entries, descriptions, named)


def _route(
    steps: list[ft_mv_method], entries: list[Any], probes: np.ndarray
) -> tuple[np.ndarray, bool, int | None, np.ndarray | None]:
    """Return the input columns that are used, and whether a step then mixes them.

    Also which entry holds linear weights, and those weights on the columns.
    """
    *earlier, last = steps
    if any(isinstance(step, ft_mv_ndata) for step in steps):
        raise InputError(f"{last.name()} joins several datasets.")
    inputs = [probes]
    for step in earlier:
        inputs.append(_applied(step.test, inputs[-1]))
    columns = np.arange(probes.shape[1])
    mixing: list[tuple[ft_mv_method, np.ndarray, np.ndarray]] = []
    for step, (before, after) in zip(earlier, pairwise(inputs), strict=True):
        if not mixing and step.featurewise and before.shape == after.shape:
            continue
        if mixing or (chosen := _chosen_columns(step, before, after)) is None:
            mixing.append((step, before, after))
        else:
            columns = columns[chosen]
    place, weights = _own_weights(last, entries, inputs[-1])
    for step, before, after in reversed(mixing):
        weights = None if weights is None else _weights_before(step, weights, before, after)
    return columns, bool(mixing), place, weights


def _applied(function: Any, trials: np.ndarray) -> np.ndarray:
    # One group, for the steps that need to be told.
    return function(trials, np.ones(len(trials))).reshape(len(trials), -1, order="F")


def _is_numeric(entry: Any) -> bool:
    return isinstance(entry, np.ndarray) and entry.dtype.kind in "biuf"


def _chosen_columns(step: ft_mv_method, before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """Return the columns that a step hands on, if that is all it does."""
    if not np.isin(after[0], before[0]).all():
        return None
    numbers = np.arange(before.shape[1])
    chosen = _applied(step.test, np.tile(numbers, (2, 1)))[0]
    if not np.isin(chosen, numbers).all():
        return None
    return chosen.astype(int) if np.array_equal(before[:, chosen.astype(int)], after) else None


def _own_weights(
    method: ft_mv_method, entries: list[Any], trials: np.ndarray
) -> tuple[int | None, np.ndarray | None]:
    """Return which entry holds a linear method's weights, and those as features by scores."""

    def score(values: np.ndarray) -> np.ndarray:
        decision = _applied(partial(method.decision, whole_path=False), values)
        is_pair = method.kind == "classifier" and decision.shape[1] == 2
        return decision[:, 1:] if is_pair else decision

    scores, nfeatures = score(trials), trials.shape[1]
    for place, entry in enumerate(entries):
        if _is_numeric(entry) and entry.size == nfeatures * scores.shape[1]:
            weights = entry.reshape(nfeatures, -1, order="F")
            if _is_multiple(_changes(trials) @ weights, _changes(scores)):
                return place, weights
    return None, None if entries else _by_probing(score, trials, method.name())


def _weights_before(
    step: ft_mv_method, weights: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray | None:
    """Return the weights on a step's input that equal `weights` on its output, if it is linear."""
    wanted = _changes(after) @ weights
    found = _by_inverse(step, weights, before)
    if found is not None and _is_multiple(got := _changes(before) @ found, wanted):
        return found * (np.linalg.norm(wanted) / np.linalg.norm(got))
    return _by_probing(lambda values: _applied(step.test, values) @ weights, before, step.name())


def _by_inverse(step: Any, weights: np.ndarray, trials: np.ndarray) -> np.ndarray | None:
    """Return the weights up to a factor if the step is a rotation, as PCA is."""
    if not hasattr(step, "invert") or not weights.any():
        return None
    # At the data's own size, so that adding the mean back rounds nothing away.
    outputs = weights.T * (np.abs(trials).max() / np.abs(weights).max())
    try:
        inverted = step.invert(np.vstack([0 * outputs[0], outputs]))
    except InputError:
        return None
    return _changes(inverted.reshape(len(inverted), -1, order="F")).T


def _by_probing(
    score: Callable[[np.ndarray], np.ndarray], trials: np.ndarray, name: str
) -> np.ndarray | None:
    """Return the weights of a function that is linear, by nudging each feature in turn."""
    nfeatures, scores = trials.shape[1], score(trials)
    if not _is_multiple(_changes(score((trials + trials[0]) / 2)), _changes(scores)):
        return None
    if nfeatures > MAX_PROBED_FEATURES:
        warnings.warn(
            f"There are no weights for {name}, which gets more than {MAX_PROBED_FEATURES} "
            "features. Select fewer, or put ft_mv_pca before it.",
            stacklevel=2,
        )
        return None
    size, blocks = np.abs(trials).max(), []
    for start in range(0, nfeatures, _PROBES_AT_ONCE):
        nudges = np.eye(min(_PROBES_AT_ONCE, nfeatures - start), nfeatures, start)
        blocks.append(_changes(score(np.vstack([trials[0], trials[0] + size * nudges]))) / size)
    weights = np.concatenate(blocks)
    return weights if _is_multiple(_changes(trials) @ weights, _changes(scores)) else None


def _changes(rows: np.ndarray) -> np.ndarray:
    # A class that a fold never saw has the score -inf.
    with np.errstate(invalid="ignore"):
        return rows[1:] - rows[0]


def _is_multiple(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether one array is the other times a positive factor."""
    with np.errstate(all="ignore"):
        directions = first / np.linalg.norm(first), second / np.linalg.norm(second)
        return bool(np.allclose(*directions, rtol=0, atol=1e-6))
