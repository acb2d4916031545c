"""Each ftmv pipeline with the peers that fit the same model, and a race of ten folds.

A function here takes X, and returns the pipeline and the peers by name. Penalties are ftmv's
automatic ones, in the peers' terms.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from harness import Race, least_arithmetic
from inputs import fold_numbers, folds
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import ftmv

Pair = tuple[Any, dict[str, Any]]
Build = Callable[[Any], Pair]
Data = Callable[[], tuple[Any, Any]]
SHRINKAGE_LDA = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")


def validated(data: Data, build: Build, peer_folds: int = 10) -> Race:
    """Race ten folds. If the peers run fewer, both scores are of those."""
    X, Y = data()
    mva, peers = build(X)
    is_regression = Y.dtype.kind == "f"
    testfolds, splits = folds(len(X), 10, 2 if is_regression else len(np.unique(Y)))
    cv = ftmv.ft_mv_crossvalidator(mva=mva, testfolds=testfolds)

    def ours() -> float:
        trained = cv.train(X, Y)
        is_whole = peer_folds == 10
        return np.mean(
            trained.performance() if is_whole else trained.fold_performance()[:peer_folds]
        )

    def peer(estimator: Any, jobs: int) -> float:
        if peer_folds == 10:
            predicted = cross_val_predict(estimator, X, Y, cv=splits, n_jobs=jobs)
            return r2_score(Y, predicted) if is_regression else np.mean(predicted == Y)
        if peer_folds == 1:  # The processes go to a search inside the one fold.
            inner = [name for name in estimator.get_params() if name.endswith("n_jobs")]
            estimator, jobs = estimator.set_params(**dict.fromkeys(inner, jobs)), 1
        return cross_val_score(estimator, X, Y, cv=splits[:peer_folds], n_jobs=jobs).mean()

    runners = {name: partial(peer, estimator) for name, estimator in peers.items()}
    floor = floor_of(mva, len(X), X[0].size, 10, 1, Y[0].size) if X.ndim == 2 else None
    return Race(ours, runners, peer_folds / 10, floor=floor)


def floor_of(mva: Any, *sizes: int) -> float | None:
    """Return `least_arithmetic`, if the pipeline is linear and solves a system."""
    *earlier, last = ftmv.ft_mv_analysis(mva).mvmethods
    solves = last.name().removeprefix("ft_mv_") in ("lda", "svm", "klr", "rkls", "ridge")
    is_linear = all(step.is_affine for step in (*earlier, last))
    return least_arithmetic(*sizes) if solves and is_linear else None


def inner_folds(X: Any, count: int) -> tuple[list[Any], list[tuple[Any, Any]]]:
    """Return folds that fit the first, and smallest, of ten training sets."""
    return folds(np.count_nonzero(fold_numbers(len(X), 10) > 1), count)


def scaled(**peers: Any) -> dict[str, Any]:
    return {name: make_pipeline(StandardScaler(), peer) for name, peer in peers.items()}


def machines(X: Any, penalty: float) -> dict[str, Any]:
    """ftmv's penalty is scikit-learn's C = 1 / (2·penalty). SVC would take minutes on tall data."""
    peers = {"LinearSVC": LinearSVC(C=0.5 / penalty)}
    return peers if len(X) > 1000 else {**peers, "SVC": SVC(kernel="linear", C=0.5 / penalty)}


def svm(X: Any) -> Pair:
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_svm], scaled(**machines(X, 0.1 * X.shape[1]))


def rbf_svm(X: Any) -> Pair:
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_svm(kernel="rbf", C=0.5)], scaled(SVC=SVC(C=1))


def grid(X: Any, scale_inside: bool = False, only: str | None = None) -> Pair:
    """Seven penalties in ten inner folds. `only` names the peer, where the other is too slow."""
    penalties = np.logspace(0, 6, 7)
    inner, splits = inner_folds(X, 10)
    validator = ftmv.ft_mv_crossvalidator(testfolds=inner)
    search = partial(ftmv.ft_mv_gridsearch, vars="C", vals=penalties, validator=validator)
    peers = {name: peer for name, peer in machines(X, 1).items() if only in (None, name)}
    if scale_inside:
        grids = {
            name: GridSearchCV(peer, {f"{name.lower()}__C": 0.5 / penalties}, cv=splits)
            for name, peer in scaled(**peers).items()
        }
        return search(mva=[ftmv.ft_mv_standardizer, ftmv.ft_mv_svm]), grids
    grids = {
        name: GridSearchCV(peer, {"C": 0.5 / penalties}, cv=splits) for name, peer in peers.items()
    }
    return [ftmv.ft_mv_standardizer, search(mva=ftmv.ft_mv_svm)], scaled(**grids)


def klr(X: Any) -> Pair:
    peer = LogisticRegression(C=5 / X.shape[1])
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_klr], scaled(LogisticRegression=peer)


def rkls(X: Any) -> Pair:
    peer = RidgeClassifier(0.1 * X.shape[1])
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_rkls], scaled(RidgeClassifier=peer)


def naive(X: Any) -> Pair:
    return ftmv.ft_mv_naive, {"GaussianNB": GaussianNB()}


def lda(X: Any) -> Pair:
    return ftmv.ft_mv_lda, {"shrinkage LDA": SHRINKAGE_LDA}


def pca_lda(X: Any, most: int = 50) -> Pair:
    count = min(most, min(X.shape) // 2)
    peer = make_pipeline(PCA(count), SHRINKAGE_LDA)
    return [ftmv.ft_mv_pca(proportion=count), ftmv.ft_mv_lda], {"PCA, LDA": peer}


def tuned_filterer(X: Any) -> Pair:
    inner, splits = inner_folds(X, 5)
    validator = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_naive, testfolds=inner)
    steps = make_pipeline(SelectKBest(), GaussianNB())
    peer = GridSearchCV(steps, {"selectkbest__k": range(1, 101)}, cv=splits)
    ours = [ftmv.ft_mv_filterer(maxfeatures=100, validator=validator), ftmv.ft_mv_naive]
    return ours, {"SelectKBest, GaussianNB": peer}


def csp_lda(X: Any) -> Pair:
    from mne.decoding import CSP

    filters = CSP(4, log=True, component_order="alternate")
    ours = [ftmv.ft_mv_csp(numpatterns=2, outputdatatype="logpowcsp"), ftmv.ft_mv_lda(lambda_=0)]
    return ours, {"MNE CSP, LDA": make_pipeline(filters, LinearDiscriminantAnalysis())}


def ridge(X: Any) -> Pair:
    return ftmv.ft_mv_ridge(lambda_=1000), {"Ridge": Ridge(1000)}


def tuned_ridge(X: Any) -> Pair:
    penalties = np.logspace(-1, 5, 7)
    peer = RidgeCV(penalties, alpha_per_target=True)
    return ftmv.ft_mv_ridge(lambda_=penalties), {"RidgeCV": peer}
