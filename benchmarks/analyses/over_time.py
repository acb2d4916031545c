"""Time-resolved decoding and generalisation beside MNE, in five folds."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pipelines
from harness import Race, Row
from inputs import Case, Shapes, covering, drawn_folds, folds, shape_text, simulate
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from pipelines import Build, Data

import ftmv

EPOCHS: Shapes = {
    "wide": [(46, 71, 23), (110, 157, 45), (110, 157, 450)],
    "tall": [(90, 11, 23), (380, 29, 85), (3800, 29, 85)],
}


def mne_peers(
    X: Any, Y: Any, estimators: dict[str, Any], ntimes: int, generalize: bool, splits: Any = None
) -> dict[str, Callable[[int], float]]:
    """Return runners that train at the first `ntimes` points, which are independent."""
    splits = splits or folds(len(X), 5)[1]

    def sliding(estimator: Any, jobs: int) -> float:
        decoder = SlidingEstimator(estimator, verbose=False)
        some = X[..., :ntimes]
        return cross_val_multiscore(decoder, some, Y, cv=splits, n_jobs=jobs, verbose=False).mean()

    def generalizing(estimator: Any, jobs: int) -> float:
        decoder = GeneralizingEstimator(estimator, scoring="roc_auc", n_jobs=jobs, verbose=False)
        fits = ((decoder.fit(X[a, :, :ntimes], Y[a]), b) for a, b in splits)
        return np.mean([fit.score(X[b], Y[b]) for fit, b in fits])

    run = generalizing if generalize else sliding
    return {f"MNE, {name}": partial(run, estimator) for name, estimator in estimators.items()}


def peer_times(X: Any, generalize: bool) -> int:
    """Return at how many points the peer trains. Fewer would inflate a generalisation's time."""
    return min(40 if generalize else 10, X.shape[-1])


def race(
    data: Data, build: Build, generalize: bool = False, nperm: int = 0, options: Any = None
) -> Race:
    """With `nperm`, race a permutation test, for which the peer would repeat its run.

    With `options`, the validator draws its folds, and the peer gets those.
    """
    X, Y = data()
    (mva, estimators), ntimes = build(X[..., 0]), peer_times(X, generalize)
    testfolds, splits = folds(len(X), 5, len(np.unique(Y)))
    metric, peers_data = "auc" if generalize else None, (X, Y)
    validator = ftmv.ft_mv_crossvalidator(
        mva=mva, metric=metric, **options or {"testfolds": testfolds}
    )
    if validator.kind == "regressor":
        validator.metric = "r2"
    if options:
        validator.metric, size = "accuracy", options.get("average", 1)
        order = np.argsort(Y, kind="stable").reshape(-1, size)
        peers_data = (X[order].mean(axis=1), Y[order[:, 0]]) if size > 1 else peers_data
        splits, ntimes = drawn_folds(*peers_data, options | {"average": 1}), 2
    analysis = ftmv.ft_mv_timeresolved(validator, generalize=generalize)
    analysis = ftmv.ft_mv_permutation(analysis, nperm=nperm) if nperm else analysis
    # Folds that are drawn again share no factorisation between labelings.
    runs = (len(splits) * (nperm + 1), X.shape[2], 1) if options else (5, X.shape[2], nperm + 1)
    floor = pipelines.floor_of(mva, *peers_data[0].shape[:2], *runs)
    return Race(
        lambda: analysis.train(X, Y).value[:ntimes].mean(),
        mne_peers(*peers_data, estimators, ntimes, generalize, splits),
        ntimes / X.shape[-1] / (nperm + 1),
        floor=floor and floor + generalize * 2 * X.size * X.shape[2] * (nperm + 1),
    )


def epochs(shape: tuple[int, int, int]) -> tuple[Any, Any]:
    X, Y = simulate(shape[0], shape[1] * shape[2], effect=shape[2] ** 0.5)
    return X.reshape(shape), Y


def trials_of(case: Case) -> Data:
    return partial(case.trials, together=case.shape[1])


def rows() -> Iterator[Row]:
    names = {False: "timeresolved", True: "time x time, AUC"}
    for title, target, build, shape, generalize in [
        ("lda", 50, pipelines.lda, (300, 64, 200), False),
        ("standardizer + svm", 10, pipelines.svm, (300, 64, 200), False),
        ("lda", 5, pipelines.lda, (600, 306, 200), False),
        ("lda", 20, pipelines.lda, (300, 64, 200), True),
        ("naive", 2, pipelines.naive, (160, 32, 40), True),
    ]:
        prepare = partial(race, partial(epochs, shape), build, generalize)
        yield Row(f"{names[generalize]}, {title}, {shape_text(shape)}", target, prepare)
    for title, build, aspect, is_easy, generalize in [
        ("lda", pipelines.lda, "wide", True, False),
        ("standardizer + klr", pipelines.klr, "tall", False, False),
        ("standardizer + svm", pipelines.svm, "tall", True, True),
    ]:
        for case in covering(aspect, is_easy, EPOCHS):
            prepare = partial(race, trials_of(case), build, generalize)
            yield Row(f"{names[generalize]}, {title}: {case}", 2, prepare)
    case = list(covering("tall", True, EPOCHS))[1]
    prepare = partial(race, trials_of(case), pipelines.pca_lda)
    yield Row(f"timeresolved, pca + lda: {case}", 2, prepare)
