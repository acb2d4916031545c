import copy
import inspect
import pickle

import numpy as np
import pytest

import ftmv
from ftmv import (
    InputError,
    NotTrainedError,
    ft_mv_analysis,
    ft_mv_crossvalidator,
    ft_mv_naive,
    ft_mv_rls,
    ft_mv_standardizer,
    ft_mv_svm,
)
from tests.helpers import NearestMean, blobs

X, Y = blobs()


def test_pairs_and_keywords_agree():
    assert ft_mv_svm("C", 3, "kernel", "RBF").options() == ft_mv_svm(C=3.0, kernel="rbf").options()
    for rls in ft_mv_rls("lambda", 0.5), ft_mv_rls(lambda_=0.5), ft_mv_rls(**{"lambda": 0.5}):
        assert rls.lambda_ == getattr(rls, "lambda") == 0.5


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: ft_mv_svm(c=1), "Did you mean 'C'"),
        (lambda: ft_mv_svm("kernal", "rbf"), "Did you mean 'kernel'"),
        (lambda: setattr(ft_mv_crossvalidator(), "nfold", 3), "Did you mean 'nfolds'"),
        (lambda: ft_mv_svm().train(X, Y).primel, "Did you mean 'primal'"),
        (lambda: ft_mv_svm(kernel="rfb"), "Did you mean 'rbf'"),
        (lambda: ft_mv_crossvalidator(metric="acuracy"), "Did you mean 'accuracy'"),
        (lambda: ftmv.ft_mv_smv, "Did you mean 'ft_mv_svm'"),
        (lambda: ft_mv_svm("C"), "name/value pairs"),
        (lambda: ft_mv_svm("C", 1, C=2), "twice"),
        (lambda: ft_mv_svm(C=-1), "above 0.*-1"),
        (lambda: ft_mv_svm(C="1"), "above 0"),
        (lambda: ft_mv_svm(primal=[1]), "training sets it"),
        (lambda: ft_mv_crossvalidator(mva="svm"), "a method or a list"),
        (lambda: ft_mv_crossvalidator(nfolds=2.5), "number of folds"),
        (lambda: ft_mv_crossvalidator(balance="no"), "true or false"),
    ],
)
def test_a_wrong_name_or_value_is_explained(action, message):
    with pytest.raises(InputError, match=message):
        action()


@pytest.mark.parametrize("name", ftmv.methods())
def test_signature_and_docstring_cover_each_option(name):
    cls = getattr(ftmv, name)
    options = set(cls().options())
    assert set(inspect.signature(cls).parameters) == {"pairs", *options}
    documented = " ".join(parent.__doc__ or "" for parent in cls.__mro__)
    assert [option for option in options if option not in documented] == []


def test_automatic_values_are_derived_again_unless_the_user_sets_them():
    first = ft_mv_svm().train(X, Y)
    assert pytest.approx(0.1 * X.var(axis=0).sum()) == first.C
    assert pytest.approx(100 * first.C) == first.train(10 * X, Y).C
    assert np.isnan(first.fresh().C)
    first.C = 7
    assert first.train(10 * X, Y).C == first.fresh().C == 7


def test_objects_are_values():
    svm = ft_mv_svm(C=1)
    cv = ft_mv_crossvalidator(mva=[svm])
    svm.C = 2
    trained = cv.train(X, Y)
    cv.mva.mvmethods[0].C = 3
    assert (svm.C, trained.fresh().mva.mvmethods[0].C, trained.mva[0].mvmethods[0].C) == (2, 1, 1)


def test_an_array_option_is_copied():
    subset = np.array([1.0, 2.0])
    selector = ftmv.ft_mv_selector(subset=subset)
    subset[0] = 3
    assert selector.subset.tolist() == [1, 2]


def test_a_mutable_option_is_not_shared_between_fits():
    class Counter(NearestMean):
        calls: list = []  # noqa: RUF012

        def _train(self, X, Y):
            self.calls.append(len(X))
            super()._train(X, Y)

    cv = ft_mv_crossvalidator(mva=Counter(), nfolds=4).train(X, Y)
    assert [fold.mvmethods[0].calls for fold in cv.mva] == [[30]] * 4
    assert cv.mva[0].fresh().mvmethods[0].calls == []


@pytest.mark.parametrize(
    "use",
    [
        lambda: ft_mv_svm().test(X),
        lambda: ft_mv_svm().primal,
        lambda: ft_mv_svm().traindata,
        lambda: ft_mv_naive().model(),
        lambda: ft_mv_rls().invH,
        lambda: ft_mv_standardizer().invert(X),
        lambda: ft_mv_analysis([ft_mv_standardizer, ft_mv_svm]).predict(X),
        lambda: ft_mv_crossvalidator(mva=ft_mv_svm).performance(),
        lambda: ft_mv_crossvalidator(mva=ft_mv_svm).model,
        lambda: ft_mv_crossvalidator(mva=ft_mv_svm).post,
        lambda: ftmv.ft_mv_searchlight().spheres,
        lambda: NearestMean().test(X),
    ],
)
def test_an_untrained_object_says_how_to_train(use):
    with pytest.raises(NotTrainedError, match=r"clf = clf\.train\(X, Y\)"):
        use()


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]
)
def test_trained_objects_can_be_copied_and_pickled(duplicate):
    mva = [ft_mv_standardizer, ft_mv_svm(kernel="rbf")]
    cv = ft_mv_crossvalidator(mva=mva, nfolds=3).train(X, Y)
    twin = duplicate(cv)
    assert twin.performance("auc") == cv.performance("auc")
    np.testing.assert_allclose(twin.mva[0].decision(X), cv.mva[0].decision(X))
    twin.metric = "bac"
    assert cv.metric is None
    assert cv.fresh().metric is None


def test_repr_shows_what_differs_from_the_default():
    assert (
        repr(ft_mv_analysis([ft_mv_standardizer, ft_mv_svm(C=2)]))
        == "ft_mv_analysis([ft_mv_standardizer(), ft_mv_svm(C=2.0)])"
    )
