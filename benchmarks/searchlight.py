"""Searchlights beside nilearn's, on the same spheres and folds: python benchmarks/searchlight.py

ftmv maps the whole volume, finding its spheres included. nilearn is timed on a sample of the
spheres, without the time that it takes to find them.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from harness import Race, Row, folds, run_table, simulate
from nilearn.decoding.searchlight import search_light
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import ftmv

SAMPLE = 100


def race(mva: Any, peers: dict[str, Any], radius: float, side: int = 30, nclasses: int = 2) -> Race:
    mask = (np.square(np.indices([side] * 3) - (side - 1) / 2)).sum(axis=0) <= (side / 2) ** 2
    X, Y = simulate(200, int(mask.sum()), effect=10, nclasses=nclasses)
    testfolds, splits = folds(len(X), 5)
    validator = ftmv.ft_mv_crossvalidator(mva=mva, testfolds=testfolds)
    is_regression = validator.kind == "regressor"
    validator.sigtest = None if is_regression else "mcnemar"
    light = ftmv.ft_mv_searchlight(mask=mask, radius=radius, nspheres=0, validator=validator)
    spheres = light.train(X, Y).spheres
    sample = np.linspace(0, len(spheres) - 1, SAMPLE).astype(int)
    members = scipy.sparse.lil_matrix((SAMPLE, X.shape[1]))
    for row, s in enumerate(sample):
        members[row, spheres[s].astype(int) - 1] = 1

    def peer(estimator: Any, jobs: int) -> float:
        return search_light(X, Y, estimator, members, cv=splits, n_jobs=jobs).mean()

    runners = {f"nilearn, {name}": partial(peer, estimator) for name, estimator in peers.items()}
    return Race(lambda: light.train(X, Y).value[sample].mean(), runners, SAMPLE / len(spheres))


def machines(nvoxels: int) -> dict[str, Any]:
    """The penalty is ftmv's automatic one for features of variance 2."""
    return {"LinearSVC": LinearSVC(C=2.5 / nvoxels), "SVC": SVC(kernel="linear", C=2.5 / nvoxels)}


def rows() -> Iterator[Row]:
    scaled = {name: make_pipeline(StandardScaler(), peer) for name, peer in machines(16).items()}
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    pairs = ftmv.ft_mv_one_against_one(mva=ftmv.ft_mv_svm)
    for title, target, prepare in [
        ("svm, 33 voxels", 50, partial(race, ftmv.ft_mv_svm, machines(33), 2)),
        ("svm, 123 voxels", 10, partial(race, ftmv.ft_mv_svm, machines(123), 3, 20)),
        (
            "standardizer + svm, 33 voxels",
            50,
            partial(race, [ftmv.ft_mv_standardizer, ftmv.ft_mv_svm], scaled, 2),
        ),
        ("lda, 33 voxels", 50, partial(race, ftmv.ft_mv_lda, {"shrinkage LDA": lda}, 2)),
        (
            "naive, 33 voxels",
            1000,
            partial(race, ftmv.ft_mv_naive, {"GaussianNB": GaussianNB()}, 2, 40),
        ),
        (
            "klr, 33 voxels",
            2,
            partial(
                race, ftmv.ft_mv_klr, {"LogisticRegression": LogisticRegression(C=2.5 / 33)}, 2, 20
            ),
        ),
        (
            "rkls, 33 voxels",
            2,
            partial(race, ftmv.ft_mv_rkls, {"RidgeClassifier": RidgeClassifier(6.6)}, 2, 20),
        ),
        ("ridge, 33 voxels", 2, partial(race, ftmv.ft_mv_ridge, {"Ridge": Ridge()}, 2, 20)),
        (
            "one-against-one svm, 5 classes, 33 voxels",
            2,
            partial(race, pairs, machines(33), 2, 20, 5),
        ),
    ]:
        yield Row(f"searchlight, {title}", target, prepare)


if __name__ == "__main__":
    run_table(rows())
