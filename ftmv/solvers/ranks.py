"""The area under the ROC curve."""

import numpy as np

from ftmv.solvers.jit import Array, as_input, compiled


def area_under_curve(scores: Array, positive: Array) -> Array:
    """Return the chance that a positive trial outscores another, along the last axis.

    Ties count half. The result is NaN if a score is, or if either kind of trial is absent.
    """
    flat = as_input(scores).reshape(-1, scores.shape[-1])
    kinds = as_input(np.broadcast_to(positive, scores.shape), bool).reshape(flat.shape)
    return _areas(flat, kinds, np.argsort(flat, axis=-1)).reshape(scores.shape[:-1])


@compiled
def _areas(scores: Array, positive: Array, order: Array) -> Array:
    areas, n = np.empty(len(scores)), scores.shape[1]
    for s in range(len(scores)):
        wins = positives = negatives = tied_positives = tied_negatives = 0.0
        for rank in range(n):
            i = order[s, rank]
            tied_positives += positive[s, i]
            tied_negatives += not positive[s, i]
            if rank == n - 1 or scores[s, order[s, rank + 1]] != scores[s, i]:
                wins += tied_positives * (negatives + tied_negatives / 2)
                positives, negatives = positives + tied_positives, negatives + tied_negatives
                tied_positives = tied_negatives = 0.0
        # NaN sorts last.
        areas[s] = (
            np.nan if np.isnan(scores[s, order[s, n - 1]]) else wins / (positives * negatives)
        )
    return areas
