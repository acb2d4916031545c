"""Cohen's kappa."""

import ftmv
import numpy as np


@ftmv.metric
def kappa(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return accuracy, rescaled so that guessing at the same rates scores 0 and perfection 1.

    Both arguments are vectors of the classes 1..K.
    """
    chance = sum(np.mean(truth == k) * np.mean(predicted == k) for k in np.unique(truth))
    return np.nan if chance == 1 else (np.mean(truth == predicted) - chance) / (1 - chance)
