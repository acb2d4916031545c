"""ft_mv_naive and ft_mv_rls, in one call and in many."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import ftmv
from ftmv import InputError, ft_mv_analysis, ft_mv_naive, ft_mv_rls, ft_mv_standardizer
from tests.helpers import blobs


def in_pieces(method, X, Y, cuts, **first):
    for rows in np.split(np.arange(len(X)), sorted(set(cuts))):
        method, first = method.train(X[rows], Y[rows], **first), {}
    return method


@given(st.integers(2, 4), st.integers(0, 999))
def test_naive_is_bayes_rule_without_the_missing_values(nclasses, seed):
    X, Y = blobs(45, 5, nclasses, seed=seed)
    X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
    logs = [
        np.log(np.isfinite(X[k == Y]).sum())
        + np.nansum(
            scipy.stats.norm.logpdf(X, np.nanmean(X[k == Y], 0), np.nanstd(X[k == Y], 0, ddof=1)), 1
        )
        for k in range(1, nclasses + 1)
    ]
    expected, trained = scipy.special.softmax(logs, axis=0).T, ft_mv_naive().train(X, Y)
    np.testing.assert_allclose(trained.test(X), expected, atol=1e-12)
    moderate = abs(expected - 0.5) < 0.4999
    np.testing.assert_allclose(
        trained.decision(X)[moderate], scipy.special.logit(expected[moderate]), atol=1e-8
    )


@given(
    st.lists(st.integers(1, 29), max_size=29),
    st.sampled_from([[1, 2, 3], [1, 0, -1], [2, 9, 1], ["c", "b", "a"]]),
)
def test_naive_in_pieces_equals_naive_at_once_whenever_a_class_arrives(cuts, labels):
    X, Y = blobs(30, 3, 3)
    order = np.argsort(Y, kind="stable")
    X, Y = X[order] + 1e6, np.array(labels)[Y[order] - 1]
    online, whole = in_pieces(ft_mv_naive(), X, Y, cuts), ft_mv_naive().train(X, Y)
    assert online.classes.tolist() == sorted(labels)
    np.testing.assert_allclose(online.SS, whole.SS, rtol=1e-7)
    np.testing.assert_allclose(online.test(X), whole.test(X), atol=1e-7)


@given(
    st.lists(st.integers(1, 19), max_size=19),
    st.sampled_from([1, 3, 12, 40]),
    st.sampled_from([1, 0.8]),
    st.integers(1, 3),
)
def test_rls_in_pieces_is_weighted_ridge(cuts, p, forgetting, noutputs):
    rng = np.random.default_rng(p)
    X, Y = rng.normal(size=(20, p)), rng.normal(size=(20, noutputs))
    weights = forgetting ** np.arange(19, -1, -1.0)
    inverse = np.linalg.inv(X.T * weights @ X + forgetting**20 * 2 * np.eye(p))
    trained = in_pieces(ft_mv_rls(L2=2, lambda_=forgetting), X, Y, cuts)
    np.testing.assert_allclose(trained.invH, inverse, atol=1e-9)
    np.testing.assert_allclose(
        trained.beta.reshape(p, -1), inverse @ (X.T * weights @ Y), atol=1e-9
    )


@pytest.mark.parametrize("shape", [(50, 6), (6, 50)])
def test_rls_copes_with_repeated_features_and_trials_of_large_values(shape):
    X = 1e6 * blobs(*shape)[0]
    X[:, 1], X[1] = X[:, 0], X[0]
    X[1] = X[0]
    y = X[:, 2] * 3
    np.testing.assert_allclose(ft_mv_rls().train(X, y).test(X), y, rtol=1e-6)


def test_rls_survives_long_forgetting_with_a_dead_feature():
    X = np.c_[blobs(3000, 2)[0], np.zeros(3000)]
    trained = in_pieces(ft_mv_rls(lambda_=0.5), X, X[:, 0], [1000, 2000])
    np.testing.assert_allclose(trained.beta, [1, 0, 0], atol=1e-9)


def test_a_trial_may_be_a_vector_and_the_older_copy_is_kept():
    X, Y = blobs()
    first = ft_mv_naive().train(X[:39], Y[:39])
    np.testing.assert_allclose(first.train(X[39], Y[39]).S, ft_mv_naive().train(X, Y).S)
    assert first.n.sum() == 39 * 6


@pytest.mark.parametrize("last", [ft_mv_naive(), ft_mv_rls(L2=1)])
def test_a_pipeline_continues_with_its_earlier_steps_as_first_trained(last):
    X, Y = blobs()
    pipeline = in_pieces(ft_mv_analysis([ft_mv_standardizer, last]), X, Y, range(10, 40))
    scale = ft_mv_standardizer().train(X[:10])
    np.testing.assert_allclose(
        pipeline.test(X), last.train(scale.test(X), Y).test(scale.test(X)), atol=1e-10
    )


def test_any_other_pipeline_starts_afresh():
    X, Y = blobs()
    pipeline = ft_mv_analysis([ft_mv_standardizer, ftmv.ft_mv_svm])
    np.testing.assert_array_equal(
        pipeline.train(5 * X, Y).train(X, Y).decision(X), pipeline.train(X, Y).decision(X)
    )


def test_meta_methods_and_wrappers_continue():
    X, Y = blobs(60, 4, 3, effect=4)
    for method in (
        ftmv.ft_mv_one_against_one(mva=ft_mv_naive),
        ftmv.ft_mv_ensemble(mva=[ft_mv_naive], combfun=sum),
    ):
        online = in_pieces(method, X, Y, range(1, 60), classes=[1, 2, 3])
        np.testing.assert_allclose(online.test(X), method.train(X, Y).test(X), atol=1e-10)
    rest = in_pieces(
        ftmv.ft_mv_one_against_rest(mva=ft_mv_naive), X, Y, range(1, 60), classes=[1, 2, 3]
    )
    assert np.mean(rest.predict(X) == Y) > 0.9
    assert ft_mv_naive().train([X, X], Y).train([X, X], Y).mvmethod[1].n.sum() == 2 * X.size


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda X, Y: ft_mv_naive().train(X, Y, classes=[1, 2]).train(X, Y + 1),
            "label 3 is not among",
        ),
        (lambda X, Y: ft_mv_naive().train(X, Y).train(X[:, :2], Y), "6 features, but these have 2"),
        (lambda X, Y: ft_mv_naive().train(X, Y).train(X, Y.astype(str)), "has learned the labels"),
        (lambda X, Y: ft_mv_naive().train(X, ["a"] * 40).test(X), "only the label 'a'"),
        (
            lambda X, Y: ftmv.ft_mv_one_against_one(mva=ft_mv_naive).train(X, Y).train(X, Y + 1),
            "classes=",
        ),
        (lambda X, Y: ft_mv_rls().train(X, Y).train(X, X), "1 outputs, but Y has 6"),
        (lambda X, Y: ft_mv_rls().train(X, Y.astype(str)), "needs numbers"),
    ],
)
def test_what_cannot_continue_is_explained(action, message):
    with pytest.raises(InputError, match=message):
        action(*blobs())
