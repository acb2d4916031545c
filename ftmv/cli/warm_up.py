"""Small jobs that between them call the compiled code of the usual analyses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ftmv

_NTRIALS = 60


def _data(*shape: int, nclasses: int = 2, dtype: Any = float) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape).astype(dtype)
    return X, rng.permutation(len(X)) % nclasses + 1


def _decode(*steps: Any, nclasses: int = 2, maps: bool = True) -> None:
    """Validate on wide and tall trials of both precisions; then map, generalise and permute."""
    cv = ftmv.ft_mv_crossvalidator(mva=list(steps), nfolds=3)
    for shape in [(_NTRIALS, 80), (4 * _NTRIALS, 10), (900, 500)][: 2 + maps]:
        for dtype in (np.float64, np.float32):
            trained = cv.train(*_data(*shape, nclasses=nclasses, dtype=dtype))
            trained.performance(), trained.model
    if not maps:
        return
    for dtype in (np.float64, np.float32):
        X, Y = _data(_NTRIALS, 6, 4, nclasses=nclasses, dtype=dtype)
        for generalize in (False, True):
            course = ftmv.ft_mv_timeresolved(validator=cv, generalize=generalize)
            ftmv.ft_mv_permutation(validator=course, nperm=40, correctm="cluster").train(X, Y)
        ftmv.ft_mv_searchlight(indims=[2, 3, 4], validator=cv).train(X.reshape(len(X), -1), Y)


def _score() -> None:
    """Compute each kind of metric, and each correction."""
    for ntrials in (_NTRIALS, 1000):
        X, Y = _data(ntrials, 4, 3)
        for metric, correction in [("auc", "tfce"), ("bac", "max")]:
            cv = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_naive(), nfolds=3, metric=metric)
            test = ftmv.ft_mv_permutation(validator=ftmv.ft_mv_timeresolved(validator=cv), nperm=20)
            test.correctm = correction
            test.train(X, Y)


def _regress(method: Any) -> None:
    cv = ftmv.ft_mv_crossvalidator(mva=method, nfolds=3)
    for shape in [(_NTRIALS, 80), (4 * _NTRIALS, 10)]:
        X = _data(*shape)[0]
        cv.train(X, X[:, 0] + np.arange(len(X)) % 3)
    ftmv.ft_mv_timeresolved(validator=cv).train(X.reshape(len(X), 5, 2), X[:, 0])


def _scaled(name: str, **options: Any) -> None:
    _decode(ftmv.ft_mv_standardizer(), getattr(ftmv, name)(**options))


def _pairs(name: str) -> None:
    _decode(ftmv.ft_mv_one_against_one(mva=getattr(ftmv, name)()), nclasses=5)


# Jobs that share code stand apart, so that the later one finds it compiled.
JOBS: dict[str, Callable[[], None]] = {
    "svm": partial(_scaled, "ft_mv_svm"),
    "glmnet": lambda: _decode(ftmv.ft_mv_glmnet(), maps=False),
    "lda": lambda: _decode(ftmv.ft_mv_lda()),
    "metrics": _score,
    "ridge": lambda: _regress(ftmv.ft_mv_ridge(lambda_=[1, 10])),
    "naive": lambda: _decode(ftmv.ft_mv_naive(), nclasses=3),
    "nearestmean": lambda: _decode(ftmv.ft_mv_nearestmean()),
    "klr": partial(_scaled, "ft_mv_klr"),
    "kfda": partial(_scaled, "ft_mv_kfda", kernel="rbf"),
    "pca": lambda: _decode(ftmv.ft_mv_pca(proportion=3), ftmv.ft_mv_lda(), nclasses=3),
    "filterer": lambda: _decode(ftmv.ft_mv_filterer(maxfeatures=3), ftmv.ft_mv_naive()),
    "pairs of svm": partial(_pairs, "ft_mv_svm"),
    "pairs of lda": partial(_pairs, "ft_mv_lda"),
    "linear glmnet": lambda: _regress(ftmv.ft_mv_glmnet(family="gaussian")),
    "kernelridge": lambda: _regress(ftmv.ft_mv_kernelridge()),
}
