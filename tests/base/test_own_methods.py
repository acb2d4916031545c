"""Methods as users write them."""

import numpy as np
import pytest

import ftmv
from ftmv import (
    InputError,
    ft_mv_analysis,
    ft_mv_crossvalidator,
    ft_mv_gridsearch,
    ft_mv_predictor,
    ft_mv_svm,
)
from tests.helpers import NearestMean, blobs, spy

X, Y = blobs(60, 6, nclasses=3, effect=4)


def test_ten_lines_give_options_labels_datasets_and_validation():
    names = np.array(["a", "b", "c"])[Y - 1]
    grid = ft_mv_gridsearch(mva=NearestMean, vars="power", vals=[1, 2])
    cv = ft_mv_crossvalidator(mva=grid, nfolds=3).train([X, -X], names)
    assert min(cv.performance()) > 0.9
    np.testing.assert_allclose(
        cv.model[1][0], [-X[k == Y].mean(axis=0) for k in (1, 2, 3)], atol=0.1
    )
    assert NearestMean("power", 1).train(X, names).predict(X[:3]).tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["train", "test", "decision"])
def test_defining_what_the_base_owns_is_refused(name):
    with pytest.raises(TypeError, match=f"Name it _{name}"):
        type("Mine", (ft_mv_predictor,), {name: lambda self: None})


@pytest.mark.parametrize("name", ["method", "predictor", "preprocessor", "meta", "kernelmethod"])
def test_abstract_classes_say_so(name):
    with pytest.raises(InputError, match="abstract"):
        getattr(ftmv, f"ft_mv_{name}")().train(*blobs())


def test_a_method_may_overwrite_what_it_is_handed():
    class Centre(ftmv.ft_mv_preprocessor):
        def _train(self, X, Y):
            self.mean = X.mean(axis=0)
            X[:] = 0

        def _test(self, X):
            X -= self.mean
            return X

    mine = X.copy()
    np.testing.assert_allclose(Centre().train(mine).test(mine), X - X.mean(axis=0))
    np.testing.assert_array_equal(mine, X)


def test_an_online_method_that_updates_in_place_leaves_the_older_copy_alone():
    class Total(ft_mv_predictor):
        kind, online = "regressor", True
        total: np.ndarray = ftmv.learned()

        def _train(self, X, Y):
            if self.total is None:
                self.total = np.zeros(1)
            self.total += Y.sum()

        def _test(self, X):
            return np.full(len(X), self.total[0])

    first = Total().train(X, Y)
    assert (first.train(X, Y).test(X[0]), first.test(X[0])) == (240, 120)


def test_a_wrong_output_is_explained():
    class Labels(ft_mv_predictor):
        def _test(self, X):
            return np.ones(len(X))

    with pytest.raises(InputError, match='3 classes.*kind = "regressor"'):
        Labels().train(X, Y).test(X)


def test_an_override_is_used_everywhere_in_place_of_the_fast_path():
    class Contrary(ft_mv_svm):
        def _test(self, X):
            return 1 - super()._test(X)

    X, Y = blobs(effect=5)
    assert ft_mv_crossvalidator(mva=Contrary).train(X, Y).performance("auc") == 0
    assert ft_mv_gridsearch(mva=Contrary, vars="C", vals=[1, 2]).train(X, Y).results.tolist() == [
        0,
        0,
    ]


def test_groups_survive_a_subclass_that_passes_arrays_on():
    class Wrapped(ft_mv_gridsearch):
        def _train(self, X, Y):
            super()._train(X, Y)

    log, groups = [], np.arange(60) // 12
    Wrapped(mva=spy(log), vars="knob", vals=[1]).train(X, Y, groups=groups)
    assert len(log) == 5
    assert not any(set(call["groups"][0]) & set(call["groups"][1]) for call in log)


def test_a_shaped_method_gets_the_trial_shape_through_a_standardizer():
    class FirstChannel(ftmv.ft_mv_preprocessor):
        shaped = True

        def _test(self, X):
            return X[:, 0]

    cube = X.reshape(60, 2, 3)
    out = ft_mv_analysis([ftmv.ft_mv_standardizer, FirstChannel]).train(cube).test(cube)
    np.testing.assert_allclose(out, ((cube - cube.mean(0)) / cube.std(0, ddof=1))[:, 0])


def test_a_kernel_method_of_ones_own():
    class Parzen(ftmv.ft_mv_kernelmethod):
        def _train(self, X, Y):
            self.kernel_matrix(X)
            self.trials, self.sides = X, 2 * Y - 3

        def _test(self, X):
            f = self.kernel_matrix(X, self.trials) @ self.sides
            return np.c_[-f, f]

    X, Y = blobs()
    trained = Parzen(kernel="rbf").train(X, Y)
    kernel = np.exp(-((X[:3, None] - X) ** 2).sum(axis=2) / X.var(axis=0).sum())
    np.testing.assert_allclose(trained.test(X[:3])[:, 1], kernel @ (2 * Y - 3))


def test_a_selector_of_ones_own():
    class Widest(ftmv.ft_mv_selector):
        def _train(self, X, Y):
            self.subset = X.std(axis=0) == X.std(axis=0).max()

    np.testing.assert_array_equal(Widest().train(X).test(X)[:, 0], X[:, X.std(axis=0).argmax()])


def test_an_error_inside_a_fold_names_the_fold():
    class Broken(NearestMean):
        def _train(self, X, Y):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError, match="Broken } on fold 1"):
        ft_mv_crossvalidator(mva=Broken).train(X, Y)


class Duration(ft_mv_predictor):
    """Tells long trials from short ones."""

    sequences = True

    def _train(self, X, Y, shift=0):
        self.middle = np.mean([trial.shape[1] for trial in X]) + shift

    def _test(self, X):
        return np.array([[self.middle, trial.shape[1]] for trial in X])


def test_sequences_of_unequal_length_are_one_dataset():
    labels = np.arange(20) % 2
    trials = [np.ones((3, 5 + 10 * label + i % 3)) for i, label in enumerate(labels)]
    assert ft_mv_crossvalidator(mva=Duration).train(trials, labels).performance() == 1
    assert ft_mv_crossvalidator(mva=Duration).train([trials, trials], labels).performance() == [
        1,
        1,
    ]
    assert Duration().train(trials, labels).predict(np.ones((3, 99))).tolist() == [1]
    with pytest.raises(InputError, match="Trial 2.*3 channels"):
        Duration().train([trials[0], trials[1][:2]], [0, 1])


def test_further_keywords_reach_the_last_step_or_are_refused():
    cube = X.reshape(60, 2, 3)
    assert ft_mv_analysis([Duration]).train(cube, Y, shift=4).mvmethods[0].middle == 7
    with pytest.raises(InputError, match="Did you mean 'groups'"):
        ft_mv_crossvalidator(mva=NearestMean).train(X, Y, group=Y)
