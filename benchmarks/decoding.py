"""Cross-validated decoding, beside scikit-learn and MNE: python benchmarks/decoding.py"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mne
import nibabel
import numpy as np
import pandas as pd
import scipy.signal
import scipy.stats
from harness import SHARED, Race, Row, folds, run_table, simulate
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import ftmv

Data = Callable[[], tuple[Any, Any]]
SHRINKAGE_LDA = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")


def digits() -> tuple[Any, Any]:
    d = ftmv.load(SHARED / "69digits" / "69digits.mat", "X", "Y")
    return np.ascontiguousarray(d["X"]), np.asarray(d["Y"], int)


def validated(
    data: Data, build: Callable[[Any], tuple[Any, dict[str, Any]]], peer_folds: int = 10
) -> Race:
    """Race a 10-fold validation; `build(X)` gives ftmv's pipeline and the peers."""
    X, Y = data()
    mva, peers = build(X)
    testfolds, splits = folds(len(X), 10)
    cv = ftmv.ft_mv_crossvalidator(mva=mva, testfolds=testfolds)

    def peer(estimator: Any, jobs: int) -> float:
        if peer_folds < 10:
            estimator.set_params(
                **{name: jobs for name in estimator.get_params() if name.endswith("n_jobs")}
            )
            return np.mean(
                [estimator.fit(X[a], Y[a]).score(X[b], Y[b]) for a, b in splits[:peer_folds]]
            )
        predicted = cross_val_predict(estimator, X, Y, cv=splits, n_jobs=jobs)
        return r2_score(Y, predicted) if Y.dtype.kind == "f" else np.mean(predicted == Y)

    runners = {name: partial(peer, estimator) for name, estimator in peers.items()}
    return Race(lambda: np.mean(cv.train(X, Y).performance()), runners, peer_folds / 10)


def scaled(**peers: Any) -> dict[str, Any]:
    return {name: make_pipeline(StandardScaler(), peer) for name, peer in peers.items()}


def machines(X: Any, penalty: float) -> dict[str, Any]:
    """ftmv's penalty is scikit-learn's C = 1 / (2·penalty). SVC would take minutes on tall data."""
    peers = {"LinearSVC": LinearSVC(C=0.5 / penalty)}
    return peers if len(X) > 2000 else {**peers, "SVC": SVC(kernel="linear", C=0.5 / penalty)}


def svm(X: Any) -> tuple[Any, dict[str, Any]]:
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_svm], scaled(**machines(X, 0.1 * X.shape[1]))


def rbf_svm(X: Any) -> tuple[Any, dict[str, Any]]:
    ours = ftmv.ft_mv_svm(kernel="rbf", C=0.5)
    return [ftmv.ft_mv_standardizer, ours], scaled(SVC=SVC(C=1))


def grid(X: Any, scale_inside: bool = False) -> tuple[Any, dict[str, Any]]:
    penalties = np.logspace(0, 6, 7)
    inner, splits = folds(len(X) * 9 // 10, 10)
    validator = ftmv.ft_mv_crossvalidator(testfolds=inner)
    search = partial(ftmv.ft_mv_gridsearch, vars="C", vals=penalties, validator=validator)
    peers = machines(X, 1)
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


def klr(X: Any) -> tuple[Any, dict[str, Any]]:
    peer = LogisticRegression(C=5 / X.shape[1])
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_klr], scaled(LogisticRegression=peer)


def rkls(X: Any) -> tuple[Any, dict[str, Any]]:
    return [ftmv.ft_mv_standardizer, ftmv.ft_mv_rkls], scaled(
        RidgeClassifier=RidgeClassifier(0.1 * X.shape[1])
    )


def naive(X: Any) -> tuple[Any, dict[str, Any]]:
    return ftmv.ft_mv_naive, {"GaussianNB": GaussianNB()}


def lda(X: Any) -> tuple[Any, dict[str, Any]]:
    return ftmv.ft_mv_lda, {"shrinkage LDA": SHRINKAGE_LDA}


def pca_lda(X: Any) -> tuple[Any, dict[str, Any]]:
    return [ftmv.ft_mv_pca(proportion=50), ftmv.ft_mv_lda], {
        "PCA, LDA": make_pipeline(PCA(50), SHRINKAGE_LDA)
    }


def filterer(X: Any) -> tuple[Any, dict[str, Any]]:
    inner, splits = folds(len(X) * 9 // 10, 5)
    validator = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_naive, testfolds=inner)
    peer = GridSearchCV(
        make_pipeline(SelectKBest(), GaussianNB()), {"selectkbest__k": range(1, 101)}, cv=splits
    )
    return [ftmv.ft_mv_filterer(maxfeatures=100, validator=validator), ftmv.ft_mv_naive], {
        "SelectKBest, GaussianNB": peer
    }


def csp_lda(X: Any) -> tuple[Any, dict[str, Any]]:
    mne.set_log_level("error")
    os.environ["MNE_LOGGING_LEVEL"] = "error"  # For its worker processes.
    peer = make_pipeline(
        mne.decoding.CSP(4, log=True, component_order="alternate"), LinearDiscriminantAnalysis()
    )
    return [ftmv.ft_mv_csp(numpatterns=2, outputdatatype="logpowcsp"), ftmv.ft_mv_lda(lambda_=0)], {
        "MNE CSP, LDA": peer
    }


def ridge(X: Any) -> tuple[Any, dict[str, Any]]:
    return ftmv.ft_mv_ridge(lambda_=1000), {"Ridge": Ridge(1000)}


def tuned_ridge(X: Any) -> tuple[Any, dict[str, Any]]:
    penalties = np.logspace(-1, 5, 7)
    return ftmv.ft_mv_ridge(lambda_=penalties), {
        "RidgeCV": RidgeCV(penalties, alpha_per_target=True)
    }


def rls(X: Any) -> tuple[Any, dict[str, Any]]:
    return ftmv.ft_mv_rls(L2=1000), {"Ridge": Ridge(1000, fit_intercept=False)}


def oscillations() -> tuple[Any, Any]:
    rng, Y = np.random.default_rng(0), np.arange(300) % 2 + 1
    sources = rng.standard_normal((300, 64, 500))
    sources[:, 0] *= 1 + 0.07 * Y[:, None]
    return rng.standard_normal((64, 64)) @ sources, Y


def outputs(ntrials: int, nfeatures: int, noutputs: int) -> tuple[Any, Any]:
    rng, X = np.random.default_rng(0), simulate(ntrials, nfeatures)[0]
    Y = X @ rng.standard_normal((nfeatures, noutputs)) / np.sqrt(nfeatures) + rng.standard_normal(
        (ntrials, noutputs)
    )
    return X, np.squeeze(Y)


def haxby() -> Race:
    folder = SHARED / "haxby2001"
    table = pd.read_csv(folder / "labels.tsv", sep="\t")
    mask = nibabel.load(folder / "mask_slice.nii.gz").get_fdata() != 0
    X = nibabel.load(folder / "bold_slice.nii.gz").get_fdata()[mask].T
    X = np.vstack(
        [scipy.stats.zscore(scipy.signal.detrend(run, axis=0)) for run in np.split(X, 12)]
    )
    kept = (table.label != "rest").to_numpy()
    X, Y, runs = X[kept], table.label.to_numpy(str)[kept], table.run.to_numpy()[kept]
    cv = ftmv.ft_mv_crossvalidator(
        mva=ftmv.ft_mv_one_against_one(mva=ftmv.ft_mv_svm), nfolds=np.inf
    )

    def peer(jobs: int) -> float:
        return np.mean(
            cross_val_predict(
                SVC(kernel="linear"), X, Y, groups=runs, cv=LeaveOneGroupOut(), n_jobs=jobs
            )
            == Y
        )

    return Race(lambda: cv.train(X, Y, groups=runs).performance(), {"SVC": peer})


def one_trial(nfeatures: int, update: bool) -> Race:
    X, Y = simulate(200, nfeatures)
    x, y = X[:1], Y[:1]
    if update:
        ours, peer = ftmv.ft_mv_naive().train(X, Y), GaussianNB().fit(X, Y)
        return Race(
            lambda: len(ours.train(x, y).classes),
            {"GaussianNB": lambda jobs: len(peer.partial_fit(x, y).classes_)},
        )
    mva, peers = svm(X)
    ours = ftmv.ft_mv_analysis(mva).train(X, Y)
    fitted = {name: peer.fit(X, Y) for name, peer in peers.items()}
    return Race(
        lambda: ours.test(x).argmax() + 1,
        {name: lambda jobs, peer=peer: peer.predict(x)[0] for name, peer in fitted.items()},
    )


def rows() -> Iterator[Row]:
    def sized(*shape: int) -> dict[str, Data]:
        return {f"{shape[0]:,} x {shape[1]:,}": partial(simulate, *shape)}

    real: dict[str, Data] = {"69digits": digits} if SHARED.is_dir() else {}
    wide, tall, small = {**real, **sized(400, 10_000)}, sized(9000, 306), sized(120, 64)
    noise = {"noise, 700 x 900": partial(simulate, 700, 900, 0)}
    many = {f"{n:,} x {p:,}": partial(outputs, n, p, 300) for n, p in [(400, 10_000), (5000, 500)]}
    single = {f"{n:,} x {p:,}": partial(outputs, n, p, 1) for n, p in [(400, 10_000), (9000, 306)]}
    for title, build, target, inputs, peer_folds in [
        ("standardizer + svm", svm, 5, {**wide, **tall}, 10),
        ("standardizer + svm", svm, 2, {**small, **noise}, 10),
        ("standardizer + grid of svm", grid, 30, wide, 1),
        ("grid of standardizer + svm", partial(grid, scale_inside=True), 30, wide, 1),
        ("standardizer + rbf svm", rbf_svm, 2, {**real, **sized(2000, 64)}, 10),
        ("standardizer + klr", klr, 3, {**wide, **tall}, 10),
        ("standardizer + rkls", rkls, 2, {**wide, **tall}, 10),
        ("naive", naive, 5, {**wide, **tall}, 10),
        ("lda", lda, 2, {**small, **noise, **tall}, 10),
        ("pca + lda", pca_lda, 3, {**wide, **tall}, 10),
        ("filterer over 1 to 100 features + naive", filterer, 3, real, 1),
        ("csp + lda", csp_lda, 50, {"300 x 64 x 500": oscillations}, 10),
        ("ridge, 300 outputs", ridge, 3, many, 10),
        ("ridge, 300 outputs, 7 lambdas", tuned_ridge, 3, many, 10),
        ("rls", rls, 2, single, 10),
    ]:
        for name, data in inputs.items():
            yield Row(f"{title}, {name}", target, partial(validated, data, build, peer_folds))
    if SHARED.is_dir():
        yield Row("one-against-one svm, haxby2001 by run", 3, haxby)
    for nfeatures in (64, 3092):
        yield Row(
            f"one trial: test standardizer + svm, {nfeatures:,} features",
            3,
            partial(one_trial, nfeatures, False),
        )
        yield Row(
            f"one trial: update naive, {nfeatures:,} features",
            3,
            partial(one_trial, nfeatures, True),
        )


if __name__ == "__main__":
    run_table(rows())
