"""Training sets whose class sizes do not betray which class was left out.

Leaving out a subject makes that subject's class the smaller one in training. A mean of fewer
trials lies further from every new trial, and with many features this outweighs the noise: scores
pooled over such folds rank the wrong way round, however they are centred.
"""

import numpy as np

from ftmv.base.design import Design
from ftmv.base.trials import Trials
from ftmv.solvers.jit import Array
from ftmv.validation.folds import Fold, rank_in_class

# A shift between the classes, in standard deviations of the scores, that costs 0.04 of AUC.
_TOLERATED_SHIFT = 0.15


def evened(folds: list[Fold], X: Trials, Y: Design, nfeatures: int) -> list[Array] | None:
    """Return each fold's training rows, cut to the same class sizes; None if that is not needed."""
    if Y.noutputs > 1:
        return None
    codes = Y.codes
    rows = [np.unique(fold.train[codes[fold.train] >= 0]) for fold in folds]
    sizes = np.array([np.bincount(codes[each], minlength=len(Y.classes)) for each in rows])
    everywhere = sizes.all(axis=0)
    if everywhere.sum() < 2:
        return None
    variances = 1 / sizes[:, everywhere]
    shift = np.ptp(variances, axis=0).mean() * np.sqrt(nfeatures / (2 * variances.mean()))
    if shift <= _TOLERATED_SHIFT:
        return None
    quota = np.where(everywhere, sizes.min(axis=0), len(X))
    _, unit = np.unique(X.origin if X.groups is None else X.groups, return_inverse=True)
    rng, kept = np.random.default_rng(0), []
    for each in rows:
        # Whole groups go first, so that their number is evened too.
        shuffled = each[np.argsort(rng.permutation(unit.max() + 1)[unit[each]], kind="stable")]
        kept.append(np.sort(shuffled[rank_in_class(codes[shuffled]) < quota[codes[shuffled]]]))
    return kept
