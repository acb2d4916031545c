"""Carrying the model of a pipeline's last step back to the features that went in.

Steps are judged by what they do to a few probe trials, not by their class, so this holds for
plugins too, and a result is given only if it reproduces the pipeline's own scores.
"""

import warnings
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.errors import InputError
from ftmv.base.method import ft_mv_method

# A linear step without a fitting inverse is probed a feature at a time, in quadratic time.
MAX_PROBED_FEATURES = 5000
_PROBES_AT_ONCE = 500


class Traced(NamedTuple):
    """A model whose entries have a row for each input feature, where they can.

    `weights` is the entry that gives the scores, if the pipeline is linear.
    """

    entries: list[Any]
    descriptions: list[Any]
    weights: np.ndarray | None
    primal: np.ndarray | None


def make_probes(X: np.ndarray) -> np.ndarray:
    """Return five flat mixtures of trials, which have the data's units and no symmetry."""
    rng = np.random.default_rng(0)
    some = X[np.unique(np.linspace(0, len(X) - 1, 6).astype(int))]
    return rng.dirichlet(np.ones(len(some)), 5) @ some.reshape(len(some), -1, order="F")


def trace(steps: list[ft_mv_method], probes: np.ndarray) -> Traced:
    """Return the last step's model at the input.

    Scaling each feature moves none, so weights stay in standardized units. Features that a
    selector dropped get 0. Through a step that mixes features, only linear weights go back.
    """
    *earlier, last = steps
    inputs = [probes]
    for step in earlier:
        inputs.append(_applied(step.test, inputs[-1]))
    columns, mixing = np.arange(probes.shape[1]), []
    for step, (before, after) in zip(earlier, pairwise(inputs), strict=True):
        if not mixing and step.featurewise and before.shape == after.shape:
            continue
        if mixing or (chosen := _chosen_columns(step, before, after)) is None:
            mixing.append((step, before, after))
        else:
            columns = columns[chosen]

    def spread(values: np.ndarray) -> np.ndarray:
        full = np.zeros((probes.shape[1], *values.shape[1:]))
        np.add.at(full, columns, values)
        return full

    def at_input(entry: Any) -> Any:
        if isinstance(entry, list):
            return [at_input(each) for each in entry]
        fits = not mixing and _is_numeric(entry) and entry.size == len(columns)
        return spread(entry.ravel("F")) if fits else entry

    own, descriptions = last.model()
    entries, weights = at_input(list(own)), None
    if (found := _linear_entry(last, own, inputs[-1])) is not None:
        place, weights = found
        for step, before, after in reversed(mixing):
            weights = None if weights is None else _weights_before(step, weights, before, after)
        if weights is not None:
            entries[place] = weights = spread(weights)
    primal = vars(last).get("primal")
    if primal is not None:
        primal = weights if mixing or weights is not None else at_input(primal)
    return Traced(entries, descriptions, weights, primal)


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


def _linear_entry(
    method: ft_mv_method, entries: list[Any], trials: np.ndarray
) -> tuple[int, np.ndarray] | None:
    """Return the entry, and its place, that gives the method's scores as a weighted sum."""
    scores, nfeatures = _applied(method.decision, trials), trials.shape[1]
    if method.kind == "classifier" and scores.shape[1] == 2:
        scores = scores[:, 1:]
    for place, entry in enumerate(entries):
        if _is_numeric(entry) and entry.size == nfeatures * scores.shape[1]:
            weights = entry.reshape(nfeatures, -1, order="F")
            if _vary_together(trials, weights, scores):
                return place, weights[:, 0] if scores.shape[1] == 1 else weights
    return None


def _vary_together(trials: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> bool:
    """Tell whether the scores are trials @ weights, but for an offset and a positive factor."""
    with np.errstate(all="ignore"):
        changes = (trials[1:] - trials[0]) @ weights, scores[1:] - scores[0]
        first, second = (change / np.linalg.norm(change) for change in changes)
        return bool(np.allclose(first, second, rtol=0, atol=1e-6))


def _weights_before(
    step: ft_mv_method, weights: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray | None:
    """Return the weights on a step's input that equal `weights` on its output, if it is linear."""
    scores = after @ weights
    halfway = _applied(step.test, (before + before[0]) / 2)
    if not _vary_together(halfway, weights, scores):
        return None
    for find in (_by_inverse, _by_probing):
        found = find(step, weights.reshape(len(weights), -1), before)
        if found is not None:
            found = found.reshape(-1, *weights.shape[1:])
            if _vary_together(before, found, scores):
                # The inverse may be right only up to a factor.
                changes = scores[1:] - scores[0], (before[1:] - before[0]) @ found
                return found * (np.linalg.norm(changes[0]) / np.linalg.norm(changes[1]))
    return None


def _by_inverse(step: Any, weights: np.ndarray, trials: np.ndarray) -> np.ndarray | None:
    """The inverse of a rotation, such as PCA, is its transpose."""
    if not hasattr(step, "invert"):
        return None
    # At the data's own size, so that adding the mean back rounds nothing away.
    outputs = weights.T * (np.abs(trials).max() / np.abs(weights).max())
    try:
        inverted = step.invert(np.vstack([0 * outputs[0], outputs]))
    except InputError:
        return None
    inverted = inverted.reshape(len(inverted), -1, order="F")
    return (inverted[1:] - inverted[0]).T


def _by_probing(step: ft_mv_method, weights: np.ndarray, trials: np.ndarray) -> np.ndarray | None:
    nfeatures = trials.shape[1]
    if nfeatures > MAX_PROBED_FEATURES:
        warnings.warn(
            f"The weights are not carried back through {step.name()}, which has more than "
            f"{MAX_PROBED_FEATURES} features. Select fewer to get them in the data's shape.",
            stacklevel=2,
        )
        return None
    size, blocks = np.abs(trials).max(), []
    for start in range(0, nfeatures, _PROBES_AT_ONCE):
        nudges = np.eye(min(_PROBES_AT_ONCE, nfeatures - start), nfeatures, start)
        outputs = _applied(step.test, np.vstack([trials[0], trials[0] + size * nudges]))
        blocks.append((outputs[1:] - outputs[0]) @ weights / size)
    return np.concatenate(blocks)
