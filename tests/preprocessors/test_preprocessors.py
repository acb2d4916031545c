import mne
import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import ftmv
from ftmv import (
    InputError,
    ft_mv_analysis,
    ft_mv_csp,
    ft_mv_pca,
    ft_mv_standardizer,
    ft_mv_whitener,
)
from tests.helpers import blobs, splits


@given(st.integers(2, 30), st.sampled_from([1e-13, 1, 1e6]), st.sampled_from([0, 1e7]))
def test_standardizer_is_the_z_score(n, unit, offset):
    X = (blobs(n, 4)[0] + offset) * unit
    trained = ft_mv_standardizer().train(np.c_[X, np.full(n, 0.1 * unit)])
    Z = trained.test(np.c_[X, np.full(n, 0.1 * unit)])
    np.testing.assert_allclose(Z[:, :4], scipy.stats.zscore(X, ddof=1), atol=1e-6)
    assert trained.sigma[4] == 1 and not Z[:, 4].any()
    np.testing.assert_allclose(trained.invert(Z)[:, :4], X, rtol=1e-9)


def test_standardizer_within_groups_removes_run_effects():
    X, Y = blobs(60, 5, effect=2)
    runs = np.repeat(["c", "a", "b"], 20)
    drifting = X * np.repeat([1, 5, 0.2], 20)[:, None] + np.repeat([0, 50, -30], 20)[:, None]
    within = ft_mv_standardizer(within="groups")
    trained, expected = (
        within.train(drifting, groups=runs),
        np.vstack([scipy.stats.zscore(run, ddof=1) for run in np.split(X, 3)]),
    )
    np.testing.assert_allclose(trained.test(drifting, groups=runs), expected)
    cv = ftmv.ft_mv_crossvalidator(mva=[within, ftmv.ft_mv_svm])
    assert cv.train(drifting, Y, groups=runs).performance() > 0.9
    for action in (
        lambda: trained.test(X),
        lambda: cv.train(X, Y),
        lambda: trained.test(X[:1], groups=["a"]),
        lambda: trained.invert(X),
    ):
        with pytest.raises(InputError, match="(?i)group"):
            action()


@given(
    st.sampled_from([(40, 8), (12, 50), (20, 20), (90, 70)]),
    st.sampled_from([None, 3, 0.7]),
    st.sampled_from([0, 1e6]),
    st.sampled_from([1e-13, 1]),
)
def test_pca_is_scikit_learns(shape, proportion, offset, unit):
    X = np.cumsum(blobs(*shape)[0], axis=1)
    trained = ft_mv_pca(proportion=proportion).train((X + offset) * unit)
    peer = PCA(proportion or min(shape[0] - 1, shape[1]), svd_solver="full").fit(X)
    np.testing.assert_allclose(
        trained.test((X + offset) * unit) / unit, peer.transform(X), atol=1e-5
    )
    np.testing.assert_allclose(trained.ev / unit**2, peer.explained_variance_, rtol=1e-6)
    np.testing.assert_allclose(trained.accvar, peer.explained_variance_ratio_, rtol=1e-6)


@pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
def test_pca_stops_at_the_rank(shape):
    X = blobs(*shape)[0]
    X -= X.mean(axis=1, keepdims=True)
    trained = ft_mv_pca().train(X)
    np.testing.assert_allclose(trained.invert(trained.test(X)), X, atol=1e-10)
    assert trained.pc.shape[1] == 5
    with pytest.raises(InputError, match="6 components.*rank 5"):
        ft_mv_pca(proportion=6).train(X)


@pytest.mark.parametrize("shape", [(60, 10), (19, 20), (8, 30)])
def test_whitener_decorrelates_and_inverts(shape):
    X = 1e-13 * (blobs(*shape)[0] + 1)
    trained = ft_mv_whitener().train(X)
    Z, values = trained.test(X), np.linalg.eigvalsh(X.T @ X / len(X))[::-1]
    floor = values[int(0.9 * shape[1] + 0.5) - 1]
    expected = (values / (values + floor) * (1 + floor / values.sum()))[: Z.shape[1]]
    np.testing.assert_allclose(Z.T @ Z / len(X), np.diag(expected), atol=1e-9)
    np.testing.assert_allclose(trained.invert(Z), X, atol=1e-22)


def oscillations(channels=6):
    rng, Y = np.random.default_rng(0), np.arange(40) % 2 + 1
    sources = rng.normal(size=(40, channels, 50))
    sources[:, 0] *= Y[:, None]
    return rng.normal(size=(channels, channels)) @ sources, Y


@pytest.mark.parametrize("filttype", ["CSP0", "stdCOV"])
def test_csp_solves_the_generalised_eigenproblem(filttype):
    X, Y = oscillations()
    X += 0.5
    if filttype == "CSP0":
        means = [X[k == Y].mean(axis=(0, 2)) for k in (1, 2)]
        first, second = (
            np.mean([x @ x.T / 49 for x in X[k == Y]], 0) - np.outer(m, m)
            for k, m in enumerate(means, 1)
        )
    else:
        first, second = (np.mean([np.cov(x) for x in X[k == Y]], 0) for k in (1, 2))
    values, vectors = scipy.linalg.eigh(first, first + second)
    trained = ft_mv_csp(filttype=filttype).train(X, Y)
    np.testing.assert_allclose(trained.eigenvalues, values[[0, -1]])
    np.testing.assert_allclose(trained.test(X), ((vectors[:, [0, -1]].T @ X) ** 2).sum(axis=2))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.concatenate([X, -X.sum(axis=1, keepdims=True)], axis=1),
        lambda X: np.concatenate(
            [X, X[:, :2].mean(axis=1, keepdims=True), 0 * X[:, :1]], axis=1
        ).astype(np.float32),
        lambda X: np.random.default_rng(1).normal(size=(20, 6)) @ X,
        lambda X: X * np.logspace(-13, -5, 6)[:, None],
    ],
    ids=["average reference", "interpolated and flat", "ICA-cleaned", "tesla beside volts"],
)
def test_csp_depends_only_on_the_datas_subspace(spoil):
    X, Y = oscillations()
    expected = ft_mv_csp(numpatterns=3).train(X, Y).test(X)
    np.testing.assert_allclose(
        ft_mv_csp(numpatterns=3).train(spoil(X), Y).test(spoil(X)), expected, rtol=1e-3
    )
    with pytest.raises(InputError, match="8 filters.*rank 6"):
        ft_mv_csp(numpatterns=4).train(spoil(X), Y)


@pytest.mark.parametrize("first", [[], [ft_mv_standardizer]])
@pytest.mark.parametrize("output", ["powcsp", "logpowcsp", "rawcsp"])
def test_csp_on_shared_covariances_equals_csp_on_each_fold_alone(first, output):
    X, Y = oscillations()
    mva = ft_mv_analysis([*first, ft_mv_csp(outputdatatype=output), ftmv.ft_mv_lda])
    cv = ftmv.ft_mv_crossvalidator(mva=mva, nfolds=4).train(X + 1, Y)
    for post, (train, test) in zip(cv.post, splits(cv), strict=True):
        np.testing.assert_allclose(
            post, mva.train(X[train] + 1, Y[train]).test(X[test] + 1), atol=1e-9
        )


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, lambda X, Y: (X.reshape(40, -1), Y), "set numchan"),
        ({"numchan": 7}, lambda X, Y: (X.reshape(40, -1), Y), "numchan is 7.*300"),
        ({"numchan": 5}, lambda X, Y: (X, Y), "numchan is 5.*6 x 50"),
        ({}, lambda X, Y: (X, np.arange(40) % 3), "two classes, but Y has 3"),
        ({}, lambda X, Y: (X[..., :1], Y), "two time points"),
        ({}, lambda X, Y: (0 * X, Y), "rank 0"),
    ],
)
def test_csp_explains_bad_input(options, change, message):
    with pytest.raises(InputError, match=message):
        ft_mv_csp(**options).train(*change(*oscillations()))


@pytest.mark.parametrize(("runs", "baseline"), [((6, 10, 14), 0.93), ((5, 6, 9, 10, 13, 14), 0.98)])
def test_csp_and_lda_on_eegmmidb_by_run(shared, runs, baseline):
    trials, labels, groups = [], [], []
    for run in runs:
        raw = mne.io.read_raw_edf(
            shared / f"data/eegmmidb/S001/S001R{run:02}.edf", preload=True, verbose=False
        )
        raw.filter(7, 30, verbose=False)
        epochs = mne.Epochs(
            raw, event_id=["T1", "T2"], tmin=1, tmax=2, baseline=None, verbose=False
        )
        trials.append(epochs.get_data(verbose=False))
        labels += epochs.events[:, 2].tolist()
        groups += [run] * len(epochs)
    mva = [ft_mv_csp(numpatterns=2, outputdatatype="logpowcsp"), ftmv.ft_mv_lda]
    cv = ftmv.ft_mv_crossvalidator(mva=mva, nfolds=np.inf).train(
        np.concatenate(trials), labels, groups=groups
    )
    assert cv.performance() >= baseline - 0.03


def test_pca_keeps_tesla_beside_volts():
    X = blobs(40, 6)[0] * np.repeat([1e-5, 1e-13], 3)
    Z = ft_mv_pca().train(X).test(X)
    np.testing.assert_allclose(np.corrcoef(Z.T), np.eye(6), atol=1e-5)
