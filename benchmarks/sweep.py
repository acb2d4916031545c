"""Pipelines x analyses x validator options x classes, beside a bare loop of scikit-learn.

Each pair of levels is in at least one row, on a shape that is drawn at random. The loop is timed on
a few of its fits. It has no scores to compare: tests/test_everything.py checks the results.
With an RBF kernel ftmv sets a width for each pair of classes, and SVC only one for all.
FTMV_SWEEP_SEED draws other rows and shapes.
"""

import itertools
import os
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pipelines
from harness import Race, Row
from inputs import drawn_folds, shape_text, simulate
from models import methods
from pipelines import Pair, scaled
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

import ftmv

SEED = int(os.environ.get("FTMV_SWEEP_SEED", 1))
NRUNS = 6


def svm(X: Any) -> Pair:
    """SVC is quick on the small pairs of many classes, however many trials there are."""
    return pipelines.svm(X[:1000])


def nearest_mean(X: Any) -> Pair:
    return ftmv.ft_mv_nearestmean, {"NearestCentroid": NearestCentroid()}


def wrapped(X: Any) -> Pair:
    peer = LogisticRegression()
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_sklearn(peer)], scaled(LogisticRegression=peer)


def lasso(X: Any) -> Pair:
    peer = LogisticRegression(C=20 / len(X), l1_ratio=1, solver="liblinear")
    ours = ftmv.ft_mv_glmnet(family="binomial", alpha=1, lambda_=0.05)
    return [ftmv.ft_mv_standardizer, ours], scaled(liblinear=peer)


def grid(X: Any) -> Pair:
    values, inner = np.array([0.01, 0.1, 0.5]), ftmv.ft_mv_crossvalidator(nfolds=3)
    ours = ftmv.ft_mv_gridsearch(mva=ftmv.ft_mv_lda, vars="lambda_", vals=values, validator=inner)
    peer = GridSearchCV(pipelines.SHRINKAGE_LDA, {"shrinkage": values}, cv=3)
    return ours, {"shrinkage LDA": peer}


def pairs_of_lda(X: Any) -> Pair:
    peers = {"shrinkage LDA": OneVsOneClassifier(pipelines.SHRINKAGE_LDA)}
    return ftmv.ft_mv_one_against_one(mva=ftmv.ft_mv_lda), peers


PIPELINES = {
    "lda": pipelines.lda,
    "naive": pipelines.naive,
    "nearestmean": nearest_mean,
    "standardizer + svm": svm,
    "standardizer + rbf svm": pipelines.rbf_svm,
    "standardizer + klr": pipelines.klr,
    "standardizer + rkls": pipelines.rkls,
    "standardizer + rfda": methods.rfda,
    "standardizer + rbf kfda": methods.kfda,
    "standardizer + glmnet": lasso,
    "standardizer + one_against_rest svm": methods.one_against_rest,
    "one_against_one lda": pairs_of_lda,
    "pca + lda": partial(pipelines.pca_lda, most=8),
    "whitener + naive": methods.whitener,
    "filterer + naive": methods.filterer,
    "gridsearch of lda": grid,
    "ensemble of naive and lda": methods.ensemble,
    "bagging of 20 lda": methods.bagging,
    "standardizer + sklearn": wrapped,
}
ANALYSES = ["validation", "over time", "time x time", "searchlight", "permuted", "permuted time"]
OPTIONS: dict[str, dict[str, Any]] = {
    "5 folds": {},
    "AUC": {"metric": "auc"},
    "by run": {"nfolds": np.inf},
    "leave one out": {"nfolds": np.inf},
    "repeats": {"repeats": 3},
    "balance": {"balance": True},
    "average": {"average": 2, "nfolds": 3},
}
CLASSES = [2, 8, 92]


class Combination(NamedTuple):
    pipeline: str
    analysis: str
    option: str
    nclasses: int

    @property
    def is_feasible(self) -> bool:
        """Leaving out each of a thousand trials would take the whole run's time."""
        return self.option != "leave one out" or self.nclasses < 92


def covering(rng: np.random.Generator) -> list[Combination]:
    """Choose, each time, a combination with the most pairs of levels that no earlier one has."""
    every = map(Combination._make, itertools.product(PIPELINES, ANALYSES, OPTIONS, CLASSES))
    left = [(each, set(itertools.combinations(each, 2))) for each in every if each.is_feasible]
    left, chosen = [left[i] for i in rng.permutation(len(left))], []
    while left:
        best, met = max(left, key=lambda each: len(each[1]))
        chosen.append(best)
        left = [(each, pairs - met) for each, pairs in left if pairs - met]
    return sorted(chosen, key=lambda each: (list(PIPELINES).index(each.pipeline), *each[1:]))


def draw_shape(job: Combination, rng: np.random.Generator) -> tuple[int, ...]:
    """Return trials by features by times, or by a volume. Dearer jobs get smaller maps."""
    fewest, most = {2: (8, 36), 8: (3, 9), 92: (2, 3)}[job.nclasses]
    is_cheap = job.nclasses < 92 and job.option != "leave one out"
    if job.option == "leave one out":
        fewest, most = fewest // 2 + 1, most // 3
    n = job.nclasses * NRUNS * int(rng.integers(fewest, most + 1))
    if job.analysis == "searchlight":
        return n, *map(int, rng.integers(5, 8, 3) if is_cheap else rng.integers(3, 5, 3))
    if job.analysis in ("validation", "permuted"):
        return n, int(np.exp(rng.uniform(np.log(30), np.log(1500 if is_cheap else 200))))
    ntimes = rng.integers(20, 60) if is_cheap else rng.integers(4, 9)
    return n, int(rng.integers(16, 130)), int(ntimes)


def for_classes(pair: Pair, nclasses: int) -> Pair:
    """Put a method of two classes inside ft_mv_one_against_one, and its peers likewise."""
    mva, peers = pair
    *earlier, last = ftmv.ft_mv_analysis(mva).mvmethods
    if nclasses == 2 or not (last.two_classes or "liblinear" in peers):
        return pair
    for name, peer in peers.items():
        step, final = peer.steps[-1]
        if not isinstance(final, SVC):
            peers[name] = clone(peer).set_params(**{step: OneVsOneClassifier(final)})
    return [*earlier, ftmv.ft_mv_one_against_one(mva=last)], peers


def race(job: Combination, shape: tuple[int, ...]) -> Race:
    X, Y = simulate(shape[0], int(np.prod(shape[1:])), 2 * shape[-1] ** 0.5, job.nclasses)
    order = np.random.default_rng(0).permutation(len(X))
    groups = np.arange(len(X))[order] // job.nclasses % NRUNS if job.option == "by run" else None
    X, Y = X[order].reshape(shape), Y[order]
    if job.option == "balance":
        kept = (Y % 2 == 0) | (np.arange(len(Y)) % 4 > 0)
        X, Y = X[kept], Y[kept]
    # The peers' features: those of a sphere of radius 2 in such a volume, or of one time.
    first = X.reshape(len(X), -1)[:, :23] if X.ndim == 4 else X[..., 0] if X.ndim == 3 else X
    mva, peers = for_classes(PIPELINES[job.pipeline](first), job.nclasses)
    options = {"nfolds": 5} | OPTIONS[job.option]
    analysis = ftmv.ft_mv_crossvalidator(mva=mva, **options)
    nsets, nperm = int(np.prod(shape[1:])) if X.ndim == 4 else int(np.prod(shape[2:])), 0
    if X.ndim == 4:
        analysis = ftmv.ft_mv_searchlight(
            indims=shape[1:], radius=2, nspheres=0, validator=analysis
        )
    elif X.ndim == 3:
        analysis = ftmv.ft_mv_timeresolved(analysis, generalize=job.analysis == "time x time")
    if job.analysis.startswith("permuted"):
        nperm = 5 if job.nclasses == 92 or job.option == "leave one out" else 20
        analysis = ftmv.ft_mv_permutation(analysis, nperm=nperm)
    splits = drawn_folds(first, Y, options, groups)
    nfits = 1 if job.nclasses == 92 else 3

    def ours() -> float:
        analysis.train(X, Y, groups=groups)
        return np.nan

    def loop(estimator: Any, jobs: int) -> float:
        for train, test in splits[:nfits]:
            fitted = clone(estimator).fit(first[train], Y[train])
            is_moved = job.analysis == "time x time"
            U = X[test].transpose(2, 0, 1).reshape(-1, X.shape[1]) if is_moved else first[test]
            if job.option != "AUC":
                fitted.predict(U) if is_moved else fitted.score(U, Y[test])
                continue
            scores = getattr(fitted, "decision_function", None) or fitted.predict_proba
            for each in np.split(scores(U), len(U) // len(test)):
                truth = Y[test, None] == np.unique(Y)
                roc_auc_score(truth[:, -each[0].size :], each)
        return np.nan

    share = nfits / (len(splits) * nsets * (nperm + 1))
    runners = {name: partial(loop, peer) for name, peer in peers.items()}
    return Race(ours, runners, share, one_thread=True, patience=0.1)


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(SEED)
    for job in covering(rng):
        shape = draw_shape(job, rng)
        title = f"{', '.join(job[:3])}, {job.nclasses} classes, {shape_text(shape)}"
        target = 1 if "sklearn" in job.pipeline else 2
        yield Row(title, target, partial(race, job, shape), table="sweep")
