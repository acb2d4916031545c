"""Wrapped estimators beside scikit-learn's and nilearn's own loops: python benchmarks/plugins.py

Both sides fit the same estimator on the same folds. The searchlights map the same spheres, and
only ftmv's time includes finding them.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from harness import Race, Row, folds, run_table, simulate
from nilearn.decoding.searchlight import search_light
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import ftmv


def validation(classifier: Any, ntrials: int, nfeatures: int) -> Race:
    X, Y = simulate(ntrials, nfeatures)
    testfolds, splits = folds(ntrials, 10)
    pipeline = make_pipeline(StandardScaler(), classifier)
    validator = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_sklearn(pipeline), testfolds=testfolds)

    def peer(jobs: int) -> float:
        return np.mean(cross_val_predict(pipeline, X, Y, cv=splits, n_jobs=jobs) == Y)

    return Race(lambda: validator.train(X, Y).performance(), {"cross_val_predict": peer})


def searchlight(classifier: Any, side: int = 8) -> Race:
    X, Y = simulate(200, side**3, effect=4)
    testfolds, splits = folds(len(X), 5)
    mva = [ftmv.ft_mv_standardizer(), ftmv.ft_mv_sklearn(classifier)]
    validator = ftmv.ft_mv_crossvalidator(mva=mva, testfolds=testfolds, sigtest="mcnemar")
    light = ftmv.ft_mv_searchlight(indims=[side] * 3, radius=2, nspheres=0, validator=validator)
    spheres = light.train(X, Y).spheres
    members = scipy.sparse.lil_matrix((len(spheres), X.shape[1]))
    for row, sphere in enumerate(spheres):
        members[row, sphere.astype(int) - 1] = 1
    pipeline = make_pipeline(StandardScaler(), classifier)

    def peer(jobs: int) -> float:
        return search_light(X, Y, pipeline, members, cv=splits, n_jobs=jobs).mean()

    return Race(lambda: light.train(X, Y).value.mean(), {"nilearn": peer})


def rows() -> Iterator[Row]:
    svc, logistic = SVC(kernel="linear", C=0.1), LogisticRegression()
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    for classifier, size in [
        (logistic, (200, 50)),
        (svc, (100, 3092)),
        (logistic, (400, 10_000)),
        (SVC(), (2000, 100)),
        (lda, (1000, 200)),
    ]:
        title = f"10 folds, wrapped scaler + {type(classifier).__name__}, {size[0]} x {size[1]}"
        yield Row(title, 1, partial(validation, classifier, *size))
    for classifier in (LinearSVC(C=0.1), svc, logistic, lda, GaussianNB()):
        title = f"searchlight, standardizer + wrapped {type(classifier).__name__}"
        yield Row(title, 2, partial(searchlight, classifier))


if __name__ == "__main__":
    run_table(rows())
