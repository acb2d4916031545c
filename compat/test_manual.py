"""Each example of the module's manual, changed only in syntax."""

import numpy as np
import pytest

import ftmv
from ftmv import (
    ft_mv_analysis,
    ft_mv_blogreg,
    ft_mv_crossvalidator,
    ft_mv_ensemble,
    ft_mv_filterer,
    ft_mv_glmnet,
    ft_mv_gridsearch,
    ft_mv_hmm,
    ft_mv_likelihood,
    ft_mv_naive,
    ft_mv_one_against_one,
    ft_mv_one_against_rest,
    ft_mv_performance,
    ft_mv_searchlight,
    ft_mv_significance,
    ft_mv_standardizer,
    ft_mv_svm,
    ft_mv_test,
)
from tests.helpers import blobs

X, Y = blobs(200, 24, effect=1.3)
U, V, X, Y = X[120:], Y[120:], X[:120], Y[:120]


def accuracy(trained):
    return ft_mv_performance(V, trained.test(U), "accuracy")


def test_analysis():
    f = ft_mv_analysis([ft_mv_standardizer, ft_mv_svm])
    assert f.name() == "{ ft_mv_standardizer ft_mv_svm }"
    assert accuracy(f.train(X, Y)) > 0.75


def test_own_method():
    class mymethod(ftmv.ft_mv_predictor):
        def _train(self, X, Y):
            self.means = np.array([X[k == Y].mean(axis=0) for k in (1, 2)])

        def _test(self, X):
            return -np.linalg.norm(X[:, None] - self.means, axis=2)

        def model(self):
            return [self.means], ["class means"]

    assert accuracy(mymethod().train(X, Y)) > 0.75


def test_searchlight():
    sl = ft_mv_searchlight("radius", 3, "step", 3, "indims", [4, 3, 2]).train(X, Y)
    assert sl.value.min() > 0.7 and sl.pvalue.max() < 0.01


@pytest.mark.parametrize(
    "options",
    [
        ("lambda", 0, "family", "gaussian"),
        ("lambda", 0, "family", "binomial"),
        ("alpha", 0, "lambda", 1, "family", "binomial"),
        ("validator", ft_mv_crossvalidator("nfolds", 5), "family", "gaussian"),
    ],
)
def test_glmnet(options):
    assert (
        np.mean(np.clip(np.round(ft_mv_glmnet(*options).train(X, Y).predict(U)), 1, 2) == V) > 0.7
    )


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_glmnet_with_the_manuals_l1_penalty_keeps_no_feature(alpha):
    # On standardised features no gradient of the logistic loss exceeds 1/2.
    trained = ft_mv_glmnet("alpha", alpha, "lambda", 1, "family", "binomial").train(X, Y)
    np.testing.assert_allclose(trained.test(U), 0.5)


def test_gridsearch():
    cv = ft_mv_crossvalidator("nfolds", 0.8, "metric", "accuracy")
    opt = ft_mv_gridsearch(
        "verbose",
        True,
        "mva",
        ft_mv_svm,
        "validator",
        cv,
        "vars",
        "C",
        "vals",
        np.logspace(-3, 3, 7),
    )
    assert accuracy(opt.train(X, Y)) > 0.7


@pytest.mark.parametrize("cls", [ft_mv_one_against_one, ft_mv_one_against_rest])
def test_pairwise(cls):
    X, Y = blobs(90, 8, 3, effect=4)
    assert (
        np.mean(
            cls("mva", ft_mv_svm, "combfun", []).train(X[:60], Y[:60]).predict(X[60:]) == Y[60:]
        )
        > 0.9
    )


def test_ensemble():
    rng = np.random.default_rng(0)

    def majority(outputs):
        votes = sum(np.eye(2)[output.argmax(axis=1)] for output in outputs)
        return np.eye(2)[(votes + rng.random(votes.shape) / 2).argmax(axis=1)]

    assert (
        accuracy(ft_mv_ensemble("mvas", [ft_mv_naive, ft_mv_svm], "combfun", majority).train(X, Y))
        > 0.75
    )


def test_likelihood():
    X = np.random.default_rng(0).standard_normal((20, 10, 15))
    X[:10] += 0.5
    Y = np.repeat([1, 2], 10)
    k = ft_mv_likelihood("mva", ft_mv_hmm("indims", [10, 15])).train(X, Y)
    np.testing.assert_array_equal(k.test(X).argmax(axis=1) + 1, Y)


def test_crossvalidator():
    cv = ft_mv_crossvalidator("mva", [ft_mv_standardizer, ft_mv_svm]).train(X, Y)
    cv.metric = "accuracy"
    cv.sigtest = "mcnemar"
    design, post = np.concatenate(cv.design), np.concatenate(cv.post)
    assert cv.performance() == ft_mv_performance(design, post, "accuracy") > 0.75
    assert cv.significance() == ft_mv_significance(design, post, "mcnemar") < 1e-4
    assert cv.description == ["primal form parameters; positive values indicate condition 2"]


def test_multitask_learning(shared):
    d = ftmv.load(shared / "data/69digits/69digits.mat")
    X, Y, rng = d.X, d.Y, np.random.default_rng(0)
    X1, X2 = X + 0.05 * rng.standard_normal(X.shape), X + 0.1 * rng.standard_normal(X.shape)
    alone = [ft_mv_test("mva", [ft_mv_blogreg], "X", each, "Y", Y) for each in (X1, X2)]
    a, _, coupled = ft_mv_test("mva", [ft_mv_blogreg("taskcoupling", 100)], "X", [X1, X2], "Y", Y)
    assert len(a) == 2
    separate = np.corrcoef([cv.model[0] for _, _, cv in alone])[0, 1]
    assert separate < 0.99 < np.corrcoef(coupled.model[0])[0, 1]


def test_online_learning():
    clf = ft_mv_naive().train(X[:20], Y[:20])
    out1 = clf.test(U[0])
    clf = clf.train(X[20:], Y[20:])
    assert out1.sum() == pytest.approx(1)
    np.testing.assert_allclose(clf.test(U[1]), ft_mv_naive().train(X, Y).test(U[1]))
    clf = ft_mv_analysis([ft_mv_standardizer, ft_mv_filterer("maxfeatures", 10), ft_mv_svm])
    assert accuracy(clf.train(X, Y)) > 0.7
