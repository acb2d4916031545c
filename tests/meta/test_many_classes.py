"""All pairs of many classes at once, against a loop over the pairs."""

import pickle
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

import ftmv
from ftmv import ft_mv_lda, ft_mv_one_against_one, ft_mv_svm


def classes(count, size, nfeatures, ntimes=3):
    rng = np.random.default_rng(count)
    Y = rng.permutation(np.r_[np.arange(count * size) % count, 0, 0, 1])
    X = rng.normal(size=(len(Y), nfeatures, ntimes)) + rng.normal(size=(count, nfeatures, 1))[Y]
    return X + 50, Y


def by_hand(method, X, Y, U):
    labels = np.unique(Y)
    votes = np.zeros((len(U), len(labels)))
    for pair in combinations(range(len(labels)), 2):
        rows = np.isin(Y, labels[list(pair)])
        votes[:, pair] += method.train(X[rows], Y[rows]).test(U)
    return votes / votes.sum(axis=1, keepdims=True)


METHODS = [
    ft_mv_svm(),
    ft_mv_svm(kernel="rbf", class_weight="balanced"),
    ft_mv_svm(kernel="rbf", p1=8.0),
    ft_mv_svm(kernel="npoly"),
    ftmv.ft_mv_klr(C=3, kernel="nlinear", class_weight=[1, 2]),
    ft_mv_lda(),
    ft_mv_lda(prior="equal", lambda_=0.2),
    ft_mv_lda(prior=[1, 3]),
]


@pytest.mark.parametrize("nfeatures", [4, 30])
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_the_votes_are_those_of_each_pair(method, nfeatures):
    X, Y = classes(6, 5, nfeatures)
    clf = ft_mv_one_against_one(mva=method).train(X[..., 0], Y)
    found, scores = clf.test(X[..., 1]), clf.decision(X[..., 1])
    assert_allclose(found, by_hand(method, X[..., 0], Y, X[..., 1]), atol=1e-7)
    assert len(clf.mva) == 15
    assert_allclose(clf.decision(X[..., 1]), scores, atol=1e-6)


@pytest.mark.parametrize("wrapper", [ft_mv_one_against_one, ftmv.ft_mv_one_against_rest])
def test_a_time_course_equals_a_validation_at_each_time(wrapper):
    X, Y = classes(11, 4, 6)
    Y[np.flatnonzero(Y == 5)[1:]] = 4  # Most folds lack this class.
    cv = ftmv.ft_mv_crossvalidator(mva=wrapper(mva=ft_mv_lda()), nfolds=3, metric="accuracy")
    expected = [cv.train(X[..., t], Y).performance() for t in range(3)]
    assert_allclose(ftmv.ft_mv_timeresolved(cv).train(X, Y).value, expected)


def test_the_model_outlives_its_data_and_its_file_holds_no_trials(tmp_path):
    X, Y = classes(6, 5, 30)
    given, U = X[..., 0].copy(), X[..., 1]
    clf = ft_mv_one_against_one(mva=ft_mv_svm()).train(given, Y)
    expected, given[:] = clf.decision(U), 0
    assert_allclose(pickle.loads(pickle.dumps(clf)).decision(U), expected)
    ftmv.save(tmp_path / "model.mat", model=clf)
    assert_allclose(ftmv.load(tmp_path / "model.mat").model.decision(U), expected, atol=1e-6)
    assert X[0, 0, 0].tobytes() not in pickle.dumps(loadmat(tmp_path / "model.mat"))


def test_a_pair_without_a_solution_gives_its_own_error():
    X, Y = classes(6, 5, 30)
    with pytest.raises(ftmv.IllPosedError, match="differ too little"):
        ft_mv_one_against_one(mva=ft_mv_svm(C=1)).train(X[..., 0] * 1e-13, Y)


def peak(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", [ft_mv_lda(), ftmv.ft_mv_naive()], ids=repr)
def test_predicting_holds_a_few_copies_of_the_answer(method):
    X, Y = classes(50, 2, 3)
    clf, U = ft_mv_one_against_one(mva=method).train(X[..., 0], Y), np.tile(X[..., 1], (20, 1))
    clf.predict(U[:2])
    assert peak(lambda: clf.predict(U)) < 40 * 8 * len(U) * 50


def test_permutations_of_many_classes_hold_few_labelings_at_a_time():
    X, Y = classes(400, 4, 3, 1)
    test = ftmv.ft_mv_permutation(ftmv.ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=2), nperm=60)
    test.train(X[:80], Y[:80] % 3)
    with ftmv.threads(1):
        assert peak(lambda: test.train(X, Y)) < 8 * 60 * len(Y) * 400 / 3


@pytest.mark.slow
def test_leaving_one_out_lists_training_trials_only_when_asked():
    X, Y = classes(2, 1100, 1, 1)
    cv = ftmv.ft_mv_crossvalidator(mva=ftmv.ft_mv_nearestmean(), nfolds=np.inf, compact=True)
    cv.train(X[:9], Y[:9])
    trained = []
    assert peak(lambda: trained.append(cv.train(X, Y))) < 8 * len(Y) ** 2 / 2
    assert_array_equal(trained[0].trainfolds[2], np.delete(np.arange(len(Y)), 2) + 1)


@pytest.mark.parametrize(
    "analysis",
    [
        ftmv.ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=2),
        ftmv.ft_mv_timeresolved(ftmv.ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=2)),
        ft_mv_one_against_one(mva=ft_mv_lda()),
    ],
    ids=["crossvalidator", "timeresolved", "pairs"],
)
def test_what_cannot_fit_is_refused_before_the_work(analysis, monkeypatch):
    monkeypatch.setattr("ftmv.data.memory._free_bytes", lambda: 2**28)
    X, Y = classes(5000, 4, 2, 2)

    def refused():
        with pytest.raises(ftmv.LimitError, match="5000 .* GB"):
            analysis.train(X, Y)

    assert peak(refused) < 2**26


def test_folds_whose_models_cannot_all_be_kept_are_refused_at_once(monkeypatch):
    class Large(ftmv.ft_mv_predictor):
        is_shared: bool = False

        def _train(self, X, Y):
            fits.append(len(X))
            self.table = shared[:] if self.is_shared else np.zeros(shared.shape)

        def _test(self, X):
            return np.ones((len(X), 2))

    monkeypatch.setattr("ftmv.data.memory._free_bytes", lambda: 2**28)
    fits, shared, (X, Y) = [], np.zeros(2**21), classes(2, 20, 1, 1)
    with pytest.raises(ftmv.LimitError, match="43 folds needs 0.7 GB.*compact=True"):
        ftmv.ft_mv_crossvalidator(mva=Large(), nfolds=np.inf).train(X, Y)
    assert len(fits) == 2
    ftmv.ft_mv_crossvalidator(mva=Large(), nfolds=np.inf, compact=True).train(X, Y)
    ftmv.ft_mv_crossvalidator(mva=Large(is_shared=True), nfolds=np.inf).train(X, Y)


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_training_scores_of_many_classes_come_from_some_folds(metric, monkeypatch):
    X, Y = classes(10, 4, 3, 1)
    cv = ftmv.ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=np.inf, compact=True, metric=metric)
    whole = cv.train(X, Y).summary()
    monkeypatch.setattr("ftmv.validation.training_score._VALUES_SCORED", 1000)
    trained = cv.train(X, Y)
    assert sum(fold is not None for fold in trained._scores.training) == 9
    assert trained.summary()["training"] == pytest.approx(whole["training"], abs=0.05)


def test_balanced_training_sets_that_cannot_be_listed_are_refused(monkeypatch):
    monkeypatch.setattr("ftmv.data.memory._ALWAYS_FITS", 0)
    monkeypatch.setattr("ftmv.data.memory._free_bytes", lambda: 10**6)
    X, Y = classes(50, 10, 100, 1)
    with pytest.raises(ftmv.LimitError, match="Balancing .* folds"):
        ftmv.ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=np.inf).train(X, Y)
