"""Priors and class weights, against scikit-learn and closed forms; and rfda far from 0."""

import numpy as np
import pytest
from scipy.special import softmax

import ftmv
from ftmv import InputError, ft_mv_crossvalidator, ft_mv_klr, ft_mv_naive, ft_mv_rfda, ft_mv_svm
from ftmv.testing import check_method
from tests.solvers.test_shared_factorisations import assert_batch_is_plain


def unequal(n, p, seed=0):
    rng, Y = np.random.default_rng(seed), (np.arange(n) % 5 == 0) + 1
    return rng.normal(size=(n, p)) + 1.5 * Y[:, None] / p**0.5, Y


@pytest.mark.parametrize("shape", [(60, 5), (60, 90), (900, 700), (6000, 80)])
@pytest.mark.parametrize("class_weight", ["balanced", [0.5, 3], {2: 4}])
@pytest.mark.parametrize("method", [ft_mv_svm, ft_mv_klr])
def test_class_weights_give_the_minimum_of_the_weighted_loss(method, class_weight, shape):
    X, Y = unequal(*shape)
    by_class = {str: [1 / 1.6, 1 / 0.4], list: [0.5, 3], dict: [1, 4]}[type(class_weight)]
    y, weights = 2.0 * Y - 3, np.take(by_class, Y - 1)
    cv = ft_mv_crossvalidator(mva=method(C=3, class_weight=class_weight), nfolds=4).train(X, Y)
    rows = cv.trainfolds[0].astype(int) - 1
    if class_weight == "balanced":
        weights = len(rows) / (2 * np.bincount(Y[rows])[Y])
    (trained,), X, y, weights = cv.mva[0].mvmethods, X[rows], y[rows], weights[rows]
    margins = y * trained.decision(X)[:, 1]
    if method is ft_mv_svm:
        loss, slope = np.maximum(1 - margins, 0) ** 2, -2 * np.maximum(1 - margins, 0)
    else:
        loss, slope = np.logaddexp(0, -margins), -1 / (1 + np.exp(margins))
    pull = weights * slope * y
    np.testing.assert_allclose(np.r_[6 * trained.primal + pull @ X, pull.sum()], 0, atol=1e-4)
    minimum = 3 * trained.primal @ trained.primal + weights @ loss
    assert minimum == pytest.approx(trained.J)


@pytest.mark.parametrize("in_subsets", [False, True])
@pytest.mark.parametrize(
    ("method", "path"),
    [
        (ft_mv_svm(class_weight="balanced"), (1.0, 9.0)),
        (ft_mv_klr(class_weight=[1, 3], kernel="rbf"), (1.0,)),
        (ftmv.ft_mv_lda(prior="equal"), ("auto", 0.3)),
    ],
)
def test_batches_weigh_the_classes_too(method, path, in_subsets):
    assert_batch_is_plain(method, path, *unequal(46, 7), 0, in_subsets, atol=1e-6)


def test_equal_priors_divide_the_posterior_by_the_shares():
    X, Y = unequal(50, 4)
    usual, equal = (ft_mv_naive(prior=each).train(X, Y).test(X) for each in (None, "equal"))
    np.testing.assert_allclose(equal, softmax(np.log(usual / [0.8, 0.2]), axis=1))
    assert "batch" in check_method(ft_mv_naive(prior="equal"), X, Y)


def test_wrong_class_weights_are_explained():
    X, Y = unequal(20, 2)
    with pytest.raises(InputError, match="names 'face', but the classes are 1, 2"):
        ft_mv_svm(class_weight={"face": 2}).train(X, Y)
    with pytest.raises(InputError, match="has 3 entries"):
        ft_mv_svm(class_weight=[1, 2, 3]).train(X, Y)


@pytest.mark.parametrize("p", [10, 200])
@pytest.mark.parametrize("n", [60, 67])
@pytest.mark.parametrize(("gain", "offset"), [(1, 1e5), (1, 1e8), (1e7, 0), (1e7, 1e11)])
def test_rfda_keeps_its_answer_under_an_offset_and_in_large_units(n, p, gain, offset):
    rng, Y = np.random.default_rng(0), np.arange(n) % 2
    X = rng.normal(size=(n, p)) + 6 / p**0.5 * Y[:, None] * rng.choice([-1, 1], p)
    moved = gain * X + offset * rng.uniform(0.5, 1.5, p)
    assert ft_mv_crossvalidator(mva=ft_mv_rfda(), nfolds=3).train(moved, Y).performance() > 0.9
    if n == 60:
        plain = ft_mv_rfda(C=1 / gain**2).train(X[:40], Y[:40]).decision(X[40:])
        found = ft_mv_rfda().train(moved[:40], Y[:40]).decision(moved[40:])
        np.testing.assert_allclose(found, plain, atol=1e-5 * abs(plain).max())
