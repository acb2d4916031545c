import numpy as np
import pytest
from mne.decoding import CSP, Scaler, Vectorizer, XdawnTransformer
from mne.preprocessing import Xdawn
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances, XdawnCovariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import ftmv
from ftmv import ft_mv_crossvalidator, ft_mv_sklearn
from tests.helpers import blobs, splits


@pytest.fixture(scope="module")
def p300(shared):
    d = np.load(shared / "data" / "muse_erp" / "p300.npz")
    kept = (np.ptp(d["X"], axis=2).max(axis=1) < 100) & (d["run"] <= 3)
    return d["X"][kept, :, ::4].astype(float), d["y"][kept], d["run"][kept]


@pytest.mark.parametrize(
    "steps",
    [
        [XdawnCovariances(2, estimator="oas"), TangentSpace(), LogisticRegression()],
        [XdawnTransformer(2), Vectorizer(), LogisticRegression(max_iter=500)],
    ],
    ids=["pyriemann", "mne"],
)
def test_xdawn_finds_the_p300_whole_or_step_by_step(steps, p300):
    X, Y, runs = p300
    pipeline = make_pipeline(*steps)
    scores = cross_val_score(pipeline, X, Y, groups=runs, cv=LeaveOneGroupOut(), scoring="roc_auc")
    assert scores.mean() > 0.6
    for mva in (ft_mv_sklearn(pipeline), [ft_mv_sklearn(step) for step in steps]):
        cv = ft_mv_crossvalidator(mva=mva, metric="auc").train(X, Y, groups=runs)
        assert cv.performance() == pytest.approx(scores.mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("steps", "trust"),
    [
        ([Covariances(), MDM()], False),
        ([Scaler(scalings="mean"), Vectorizer(), LogisticRegression()], False),
        ([CSP(2), LogisticRegression()], True),
        ([XdawnTransformer(1), Vectorizer(), LogisticRegression()], True),
    ],
)
def test_estimators_on_epochs_are_saved(steps, trust, tmp_path):
    X, Y = blobs(30, p=60)
    X, pipeline = X.reshape(30, 3, 20), make_pipeline(*steps)
    ftmv.save(tmp_path / "m.mat", clf=ft_mv_sklearn(pipeline).train(X, Y))
    loaded = ftmv.load(tmp_path / "m.mat", trust=trust)["clf"]
    np.testing.assert_allclose(loaded.test(X), pipeline.fit(X, Y).predict_proba(X))


def test_the_xdawn_that_takes_only_epochs_points_to_the_other():
    X, Y = blobs(30, p=60)
    with pytest.raises(ftmv.InputError, match="XdawnTransformer"):
        ft_mv_sklearn(Xdawn()).train(X.reshape(30, 3, 20), Y)


def test_xgboost_takes_any_labels():
    X, codes = blobs(60, nclasses=3)
    booster = XGBClassifier(n_estimators=5, n_jobs=1)
    cv = ft_mv_crossvalidator(mva=ft_mv_sklearn(booster), nfolds=3)
    cv = cv.train(X, np.array(["a", "b", "c"])[codes - 1])
    expected = cross_val_predict(booster, X, codes - 1, cv=splits(cv))
    assert cv.performance() == pytest.approx(np.mean(expected == codes - 1))
    assert cv.model[0].sum() == pytest.approx(1, abs=1e-5)
