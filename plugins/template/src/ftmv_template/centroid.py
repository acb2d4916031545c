"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan & Chu, 2002)."""

import ftmv
import numpy as np

_not_negative = ftmv.checks.number("a number, 0 or more", lambda x: x >= 0)


class ft_mv_centroid(ftmv.ft_mv_predictor):
    """Assigns a trial to the nearest class mean, after shrinking the means towards each other.

    threshold : each class mean moves this many standard errors towards the mean of all trials.
        A feature in which all of them arrive there is no longer used.

    Training sets `centroids` (classes by features), `scale` (each feature's unit of distance)
    and `priors`. `test` gives probabilities.
    """

    threshold: float = ftmv.option(default=0.0, check=_not_negative)
    centroids: np.ndarray = ftmv.learned()
    scale: np.ndarray = ftmv.learned()
    priors: np.ndarray = ftmv.learned()

    threadsafe = rowwise = True

    def _train(self, X: np.ndarray, Y: np.ndarray) -> None:
        _, codes, sizes = np.unique(Y, return_inverse=True, return_counts=True)
        means = np.array([X[codes == k].mean(axis=0) for k in range(len(sizes))])
        squares = ((X - means[codes]) ** 2).sum(axis=0)
        if len(sizes) < 2 or not squares.any():
            raise ftmv.IllPosedError(
                "ft_mv_centroid needs two classes, and trials that vary within them. Add trials."
            )
        deviation = np.sqrt(squares / (len(X) - len(sizes)))
        # The median keeps a feature that hardly varies from dominating by chance.
        self.scale = deviation + np.median(deviation[deviation > 0])
        errors = np.sqrt(1 / sizes - 1 / len(X))[:, None] * self.scale
        offsets = means - X.mean(axis=0)
        shrunken = np.sign(offsets) * np.maximum(abs(offsets) - self.threshold * errors, 0)
        self.centroids = X.mean(axis=0) + shrunken
        self.priors = sizes / len(X)

    def _decision(self, X: np.ndarray) -> np.ndarray:
        """Return the log probability of each class."""
        distances = [(((X - each) / self.scale) ** 2).sum(axis=1) for each in self.centroids]
        scores = np.log(self.priors) - np.column_stack(distances) / 2
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def _test(self, X: np.ndarray) -> np.ndarray:
        return np.exp(self._decision(X))

    def model(self) -> tuple[list[np.ndarray], list[str]]:
        """Return each class's centroid."""
        return list(self.centroids), [f"centroid of class {k + 1}" for k in range(len(self.priors))]
