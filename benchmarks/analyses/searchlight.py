"""Searchlights beside nilearn's, on the same spheres and five folds.

ftmv maps the whole volume, finding its spheres included. nilearn is timed on a sample of the
spheres, without the time that it takes to find them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pipelines
import scipy.sparse
from harness import Race, Row
from inputs import Case, Shapes, ball, covering, drawn_folds, folds, simulate
from nilearn.decoding.searchlight import search_light
from pipelines import SHRINKAGE_LDA, Pair
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

import ftmv

# Spheres of 81 voxels are wide with few trials; those of 19 are tall.
VOLUMES: Shapes = {
    "wide": [(40, 6, 7, 5), (64, 11, 13, 9), (64, 25, 27, 19)],
    "tall": [(110, 6, 7, 5), (340, 11, 13, 9), (3400, 11, 13, 9)],
}
RADIUS = {"wide": 2.5, "tall": 1.5}


def race(
    X: Any,
    Y: Any,
    pair: Pair,
    mask: Any,
    radius: float,
    nsampled: int = 40,
    nperm: int = 0,
    runs: Any = None,
) -> Race:
    """With `nperm`, race a permutation test, for which the peer would repeat its map.

    With `runs`, each is left out in turn.
    """
    mva, peers = pair
    testfolds, splits = folds(len(X), 5, len(np.unique(Y)))
    validator = ftmv.ft_mv_crossvalidator(mva=mva, testfolds=testfolds)
    if runs is not None:
        validator = ftmv.ft_mv_crossvalidator(mva=mva, nfolds=np.inf)
        splits = drawn_folds(X, Y, {"nfolds": np.inf}, runs)
    if validator.kind == "regressor":
        validator.metric = "r2"
    else:
        validator.sigtest = "mcnemar"
    light = ftmv.ft_mv_searchlight(mask=mask, radius=radius, nspheres=0, validator=validator)
    spheres = sphere_list(X, Y, mask, radius)
    sample = np.linspace(0, len(spheres) - 1, min(nsampled, len(spheres))).astype(int)
    members = scipy.sparse.lil_matrix((len(sample), X.shape[1]))
    for row, s in enumerate(sample):
        members[row, spheres[s].astype(int) - 1] = 1
    analysis = ftmv.ft_mv_permutation(validator=light, nperm=nperm) if nperm else light

    def peer(estimator: Any, jobs: int) -> float:
        return search_light(X, Y, estimator, members, cv=splits, n_jobs=jobs).mean()

    runners = {f"nilearn, {name}": partial(peer, estimator) for name, estimator in peers.items()}
    share = len(sample) / len(spheres) / max(nperm, 1)
    size = round(np.mean(list(map(len, spheres))))
    floor = pipelines.floor_of(mva, len(X), size, len(splits), len(spheres), nperm + 1)
    return Race(
        lambda: analysis.train(X, Y, groups=runs).value[sample].mean(), runners, share, floor=floor
    )


def sphere_list(X: Any, Y: Any, mask: Any, radius: float) -> Any:
    """Return ftmv's spheres, from a quick map of a few trials."""
    quick = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_naive, nfolds=2)
    light = ftmv.ft_mv_searchlight(mask=mask, radius=radius, nspheres=0, validator=quick)
    return light.train(X[:30], Y[:30]).spheres


def in_a_ball(pair: Pair, radius: float, side: int, nclasses: int = 2, **options: int) -> Race:
    mask = ball(side)
    X, Y = simulate(200, int(mask.sum()), effect=side / 3, nclasses=nclasses)
    return race(X, Y, pair, mask, radius, **options)


def in_a_box(case: Case, build: Callable[[Any], Pair], **options: int) -> Race:
    nvoxels = 81 if case.aspect == "wide" else 19
    X, Y = case.trials(together=nvoxels)
    X, mask = X.reshape(len(X), -1), np.ones(case.shape[1:], bool)
    return race(X, Y, build(X[:, :nvoxels]), mask, RADIUS[case.aspect], **options)


def machines(nvoxels: int) -> dict[str, Any]:
    """The penalty is ftmv's automatic one for features of variance 2."""
    return pipelines.machines([], 0.2 * nvoxels)


def rows() -> Iterator[Row]:
    logistic = {"LogisticRegression": LogisticRegression(C=2.5 / 33)}
    centroids = {"NearestCentroid": NearestCentroid()}
    pairs = ftmv.ft_mv_one_against_one(mva=ftmv.ft_mv_svm)
    for title, target, *arguments in [
        ("svm, 33 voxels", 50, (ftmv.ft_mv_svm, machines(33)), 2, 24),
        ("svm, 123 voxels", 10, (ftmv.ft_mv_svm, machines(123)), 3, 16),
        ("lda, 33 voxels", 50, (ftmv.ft_mv_lda, {"shrinkage LDA": SHRINKAGE_LDA}), 2, 24),
        ("naive, 33 voxels", 1000, (ftmv.ft_mv_naive, {"GaussianNB": GaussianNB()}), 2, 40),
        ("nearestmean, 33 voxels", 2, (ftmv.ft_mv_nearestmean, centroids), 2, 24),
        ("klr, 33 voxels", 2, (ftmv.ft_mv_klr, logistic), 2, 16),
        ("rkls, 33 voxels", 2, (ftmv.ft_mv_rkls, {"RidgeClassifier": RidgeClassifier(6.6)}), 2, 16),
        ("ridge, 33 voxels", 2, (ftmv.ft_mv_ridge, {"Ridge": Ridge()}), 2, 16),
        ("one_against_one svm, 5 classes, 33 voxels", 2, (pairs, machines(33)), 2, 12, 5),
    ]:
        yield Row(f"searchlight, {title}, 200 trials", target, partial(in_a_ball, *arguments))
    for title, build, aspect, is_easy in [
        ("standardizer + svm", pipelines.svm, "tall", True),
        ("lda", pipelines.lda, "wide", False),
    ]:
        for case in covering(aspect, is_easy, VOLUMES):
            yield Row(f"searchlight, {title}: {case}", 2, partial(in_a_box, case, build))
    case = next(covering("wide", False, VOLUMES))
    prepare = partial(in_a_box, case, partial(pipelines.pca_lda, most=4))
    yield Row(f"searchlight, pca + lda: {case}", 2, prepare)
