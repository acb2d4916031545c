"""Wrappers, pipelines and users' classes that hold other methods."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import ftmv
from ftmv import (
    InputError,
    ft_mv_analysis,
    ft_mv_crossvalidator,
    ft_mv_naive,
    ft_mv_standardizer,
    ft_mv_svm,
)
from tests.helpers import blobs, spy

X, Y = blobs()
OTHER = blobs(40, 3, seed=1)[0]


def test_a_preprocessor_of_several_datasets_needs_no_labels():
    trained = ft_mv_analysis([ft_mv_standardizer, ftmv.ft_mv_pca]).train([X, OTHER])
    assert [each.shape for each in trained.test([X[0], OTHER[0]])] == [(1, 6), (1, 3)]
    scaled = ft_mv_standardizer().train([X, OTHER])
    np.testing.assert_allclose(scaled.invert(scaled.test([X, OTHER]))[1], OTHER)


def test_a_second_train_of_a_wrapper_equals_a_first():
    for wrapped in ft_mv_svm().train([X, OTHER], Y), ft_mv_svm().train(X, np.c_[Y, Y]):
        np.testing.assert_array_equal(
            wrapped.train(X, Y).predict(X), ft_mv_svm().train(X, Y).predict(X), strict=True
        )


def test_joined_datasets_go_to_one_classifier():
    fused = [ftmv.ft_mv_ensemble(mva=[ft_mv_standardizer], combfun=np.hstack), ft_mv_svm]
    cv = ft_mv_crossvalidator(mva=fused).train([X, OTHER], Y)
    plain = ft_mv_crossvalidator(mva=[ft_mv_standardizer, ft_mv_svm]).train(np.c_[X, OTHER], Y)
    assert cv.performance() == plain.performance()
    np.testing.assert_allclose(cv.model[0], plain.model[0])


def test_one_trial_continues_with_several_outputs_or_axes():
    rls = ftmv.ft_mv_rls().train(X[:39], OTHER[:39]).train(X[39], OTHER[39])
    np.testing.assert_allclose(rls.beta, ftmv.ft_mv_rls().train(X, OTHER).beta)
    cube = X.reshape(40, 2, 3)
    naive = ft_mv_naive().train(cube[:39], Y[:39]).train(cube[39], Y[39])
    np.testing.assert_allclose(naive.S, ft_mv_naive().train(cube, Y).S)


def test_replacing_what_a_meta_method_holds_untrains_it():
    pairs = ftmv.ft_mv_one_against_one(mva=ft_mv_naive).train(X, Y)
    pairs.mva = ft_mv_naive
    with pytest.raises(ftmv.NotTrainedError):
        pairs.predict(X)
    assert pairs.train(X, Y).mva[0].mvmethods[0].n.sum() == X.size


class Checked(ftmv.ft_mv_selector):
    """Runs its validator on plain arrays, and knows nothing of groups."""

    skip: int = 0

    def _train(self, X, Y):
        self.validator.train(X[self.skip :], Y[self.skip :])
        self.subset = [1]


def test_groups_reach_a_users_own_inner_validator():
    log, groups = [], np.arange(40) // 10
    validator = ft_mv_crossvalidator(mva=spy(log))
    Checked(validator=validator).train(X, Y, groups=groups)
    assert [set(call["groups"][1]) for call in log] == [{0}, {1}, {2}, {3}]
    with pytest.raises(InputError, match="take groups"):
        Checked(validator=validator, skip=1).train(X, Y, groups=groups)


@pytest.mark.parametrize("skip", [0, 1])
def test_copies_do_not_straddle_a_users_own_inner_validator(skip):
    log = []
    mva = [Checked(validator=ft_mv_crossvalidator(mva=spy(log), nfolds=3), skip=skip), ft_mv_naive]
    ft_mv_crossvalidator(mva=mva, nfolds=2, balance=True).train(X, np.arange(40) < 8)
    assert len(log) == 6
    assert not any(set(call["train"]) & set(call["test"]) for call in log)


def test_objects_that_a_users_method_changes_in_place_are_its_own():
    class Wrapper(ftmv.ft_mv_predictor):
        estimator: object = None

        def __init__(self, **options):
            super().__init__(**options)
            self._sizes = []

        def _train(self, X, Y):
            self.estimator.fit(X, Y)
            self._sizes.append(len(X))

        def _test(self, X):
            return self.estimator.predict_proba(X)

    method = Wrapper(estimator=LogisticRegression())
    first = method.train(X, Y)
    before = first.test(X)
    second = first.train(X, 3 - Y)
    np.testing.assert_array_equal(first.test(X), before)
    assert (method._sizes, first._sizes, second._sizes) == ([], [40], [40])
    assert not hasattr(method.estimator, "coef_") and not hasattr(second.fresh().estimator, "coef_")


def test_tables_of_outputs_with_different_classes_are_a_list():
    cv = ft_mv_crossvalidator(mva=ft_mv_naive).train(X, np.c_[Y, np.arange(40) % 3])
    assert [each.shape for each in cv.performance("contingency")] == [(2, 2), (3, 3)]
