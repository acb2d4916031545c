"""ft_mv_blogreg with spatial coupling, against the same updates with a dense inverse.

The peer is ft_mv_blogreg itself with LAPACK's dense inverse of the prior in place of the sparse
one. It takes the same sweeps and still works in the space of the trials. Scores are the evidence.
"""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from harness import SHARED, Race, Row, run_table
from scipy.linalg import lapack

import ftmv
from ftmv import ft_mv_blogreg, ft_mv_standardizer
from ftmv.predictors import blogreg


class DenseCholesky:
    """Does the work of SparseCholesky with as few dense operations as give the diagonal."""

    nbytes = 0

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix.toarray(order="F")

    def invert(self, added: Any) -> tuple[Any, float] | None:
        matrix = self.matrix.copy(order="F")
        matrix[np.diag_indices(len(matrix))] += added
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if failed:
            return None
        logdet = 2 * np.log(factor.diagonal()).sum()
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        return np.einsum("ij,ij->j", inverse, inverse), logdet


def digits(coupling: float, scale: float) -> Callable[[], Race]:
    def prepare() -> Race:
        d = ftmv.load(SHARED / "69digits" / "69digits.mat")
        X = ft_mv_standardizer().train(d.X).test(d.X)
        clf = ft_mv_blogreg(mask=d.masks[0], coupling=coupling, scale=scale)

        def ours() -> float:
            trained = clf.train(X, d.Y)
            assert trained.convergence
            return trained.logp

        def dense(processes: int) -> float:
            with mock.patch.object(blogreg, "SparseCholesky", DenseCholesky):
                return ours()

        return Race(ours, {"dense inverse": dense})

    return prepare


def whole_brain() -> None:
    """Print the time and memory for a ball of 20,000 voxels."""
    distances = np.square(np.indices((37, 37, 37)) - 18).sum(axis=0)
    mask = distances <= np.sort(distances, axis=None)[20_000]
    Y = np.arange(200) % 2 + 1
    X = np.random.default_rng(0).standard_normal((len(Y), mask.sum()))
    X[:, distances.T[mask.T] < 10] += Y[:, None] / 2
    clf = ft_mv_blogreg(mask=mask, coupling=10, scale=0.01)
    tracemalloc.start()
    start = time.perf_counter()
    with ftmv.threads(1):
        assert clf.train(X, Y).convergence
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    print(
        f"\n{len(Y)} trials of {mask.sum():,} coupled voxels, 1 thread: {seconds:.1f} s, "
        f"{peak / 1e9:.2f} GB of arrays at most."
    )


if __name__ == "__main__":
    run_table([Row("blogreg, 69digits, coupling 10", 50, digits(10, 0.01))])
    whole_brain()
