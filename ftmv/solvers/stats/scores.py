"""From scores a class, on the last axis, to predictions and probabilities."""

import numpy as np

from ftmv.solvers.compile.jit import Array, as_input, compiled


def winners(first: Array, second: Array) -> Array:
    """Return the index of the largest of `first`, ties settled by `second`; -1 for NaN."""
    width = first.shape[-1]
    found = _winners(as_input(first).reshape(-1, width), as_input(second).reshape(-1, width))
    return found.reshape(first.shape[:-1])


@compiled
def _winners(first: Array, second: Array) -> Array:
    found = np.empty(len(first), np.int32)
    for i in range(len(first)):
        # In two passes, no step waits for a choice in the one before.
        largest, best, ties, known = first[i, 0], 0, 0, 0
        for k in range(1, first.shape[1]):
            largest = first[i, k] if first[i, k] > largest else largest
        for k in range(first.shape[1]):
            is_best = first[i, k] == largest
            best, ties, known = best + k * is_best, ties + is_best, known + (first[i, k] <= largest)
        if ties > 1:
            best = -1
            for k in range(first.shape[1]):
                if first[i, k] == largest and (best < 0 or second[i, k] > second[i, best]):
                    best = k
        found[i] = best if known == first.shape[1] else -1
    return found


@compiled
def tally(
    first: Array, second: Array, for_first: Array, for_second: Array, margins: Array, nclasses: int
) -> Array:
    """Return the classes' summed votes and margins, 2 x classes x trials, from pairs x trials."""
    sums = np.zeros((2, nclasses, margins.shape[1]))
    for m in range(len(first)):
        for k, votes, sign in ((first[m], for_first[m], -1.0), (second[m], for_second[m], 1.0)):
            count, total, margin = sums[0, k], sums[1, k], margins[m]
            for i in range(len(margin)):
                count[i] += votes[i]
                # A pair that has seen one class is infinitely sure, which says nothing of a tie.
                total[i] += 0.0 if abs(margin[i]) == np.inf else sign * margin[i]
    return sums


def sides(margins: Array) -> Array:
    """Return 1 where the margin is above 0, else 0; -1 for NaN."""
    return (margins > 0).view(np.int8) - np.isnan(margins).view(np.int8)


def probabilities(scores: Array) -> Array:
    """Return the softmax."""
    odds = np.exp(scores - _largest(scores))
    return odds / (odds @ np.ones(scores.shape[-1]))[..., None]


def log_odds(scores: Array) -> Array:
    """Return log(p / (1 - p)), which keeps ranking trials after p has rounded to 0 or 1."""
    with np.errstate(invalid="ignore"):
        nothing = np.full((*scores.shape[:-1], 1), -np.inf)
        before = np.logaddexp.accumulate(np.concatenate([nothing, scores[..., :-1]], -1), -1)
        after = np.logaddexp.accumulate(np.concatenate([nothing, scores[..., :0:-1]], -1), -1)
        return scores - np.logaddexp(before, after[..., ::-1])


def _largest(scores: Array) -> Array:
    # NumPy is slow to reduce a short last axis.
    return np.take_along_axis(scores, winners(scores, scores)[..., None], -1)
