import numpy as np
import pytest
import scipy.stats

import ftmv
from ftmv import (
    InputError,
    ft_mv_crossvalidator,
    ft_mv_filterer,
    ft_mv_naive,
    ft_mv_selector,
    ft_mv_svm,
)
from tests.helpers import blobs

X, Y = blobs(41, 12)


def test_criteria_are_scipys_in_any_unit():
    first, second = X[Y == 1], X[Y == 2]
    expected = {
        "correlation": abs(scipy.stats.pearsonr(X, Y[:, None]).statistic),
        "ttest": abs(scipy.stats.ttest_ind(first, second).statistic),
        "wilcoxon": abs(scipy.stats.ranksums(first, second).statistic),
        "roc": abs(scipy.stats.mannwhitneyu(first, second).statistic / (21 * 20) - 0.5),
    }
    # A constant feature, one with a gap, and an unlabelled trial.
    spoilt = np.r_[np.c_[1e-13 * X, np.ones(41), np.r_[np.nan, Y[1:]]], np.ones((1, 14))]
    for name, values in expected.items():
        trained = ft_mv_filterer(filter=name).train(spoilt, np.r_[Y, np.nan])
        np.testing.assert_allclose(trained.value, np.r_[values, np.nan, np.nan], atol=1e-12)
        assert trained.order[-2:].tolist() == [13, 14]


@pytest.mark.parametrize(
    "mva",
    [
        ft_mv_naive,
        [ftmv.ft_mv_standardizer, ft_mv_svm],
        ftmv.ft_mv_lda,
        [ftmv.ft_mv_pca, ft_mv_naive],
    ],
)
def test_the_criterion_ranks_within_each_fold(mva):
    validator = ft_mv_crossvalidator(mva=mva, nfolds=4, metric="auc")
    trained = ft_mv_filterer(maxfeatures=6, validator=validator).train(X, Y)
    plain = [
        ft_mv_crossvalidator(mva=[ft_mv_filterer(maxfeatures=f), mva], nfolds=4)
        .train(X, Y)
        .performance("auc")
        for f in range(1, 7)
    ]
    np.testing.assert_allclose(trained.criterion, plain)
    assert trained.support.sum() == np.argmax(np.round(plain, 9)) + 1


@pytest.mark.parametrize(
    "selector",
    [
        ft_mv_filterer(maxfeatures=20),
        ft_mv_filterer(maxfeatures=20, validator=ft_mv_crossvalidator(mva=ft_mv_naive, nfolds=3)),
        ftmv.ft_mv_searchlight(
            indims=[25, 20, 20],
            radius=1,
            nspheres=[1, 5],
            validator=ft_mv_crossvalidator(mva=ft_mv_naive, nfolds=3),
        ),
    ],
    ids=["filterer", "validated filterer", "searchlight"],
)
def test_selection_inside_a_validator_is_at_chance_on_noise(selector):
    cv = ft_mv_crossvalidator(mva=[selector, ft_mv_naive], nfolds=5)
    data = [blobs(60, 10_000, effect=0, seed=seed) for seed in range(12)]
    assert np.mean([cv.train(*each).performance() for each in data]) == pytest.approx(0.5, abs=0.07)
    # Selecting on all trials first would have looked like a finding.
    X, Y = data[0]
    assert (
        ft_mv_crossvalidator(mva=ft_mv_naive).train(selector.train(X, Y).test(X), Y).performance()
        > 0.68
    )


def test_a_mask_selects_and_shows_as_indices():
    trained = ft_mv_selector(subset=np.arange(12) % 5 == 0).train(X)
    assert trained.subset.tolist() == [1, 6, 11]
    np.testing.assert_array_equal(trained.test(X), X[:, trained.support])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: ft_mv_selector(subset=[0, 1]), "count from 1"),
        (lambda: ft_mv_selector(subset=[13]).train(X), "13.*only 12"),
        (lambda: ft_mv_selector().train(X), "no subset"),
        (lambda: ft_mv_filterer(filter="ttset"), "Did you mean 'ttest'"),
        (lambda: ft_mv_filterer(filter="roc").train(*blobs(nclasses=3)), "two classes"),
        (lambda: ft_mv_filterer(filter=lambda x, y: x).train(X, Y), "one number a feature"),
        (lambda: ft_mv_filterer().train(X, np.ones(41)), "Y is constant"),
        (lambda: ft_mv_filterer(validator=ft_mv_crossvalidator()).train(X, Y), "Set mva"),
    ],
)
def test_bad_input_is_explained(action, message):
    with pytest.raises(InputError, match=message):
        action()


def test_a_validator_does_not_try_features_with_gaps():
    validator = ft_mv_crossvalidator(mva=ft_mv_svm)
    trained = ft_mv_filterer(validator=validator).train(np.c_[np.full(41, np.nan), X], Y)
    np.testing.assert_array_equal(
        trained.criterion, [*ft_mv_filterer(validator=validator).train(X, Y).criterion, np.nan]
    )


@pytest.mark.parametrize("names", [[1, 2, 3], [2, 1, 3], [30, 0, 7], ["b", "c", "a"]])
def test_several_classes_are_ranked_by_the_correlation_ratio(names):
    X, code = np.random.default_rng(0).normal(size=(50, 6)), np.arange(50) % 3
    X[code == 1, 0] += 2
    F = scipy.stats.f_oneway(*(X[code == k] for k in range(3))).statistic
    Y, eta = np.array(names)[code], np.sqrt(2 * F / (2 * F + 47))
    for filterer in (ft_mv_filterer(), ft_mv_filterer(filter="anova")):
        np.testing.assert_allclose(filterer.train(X, Y).value, eta)


def test_few_whole_numbers_are_still_values_before_a_regressor():
    X, Y = np.random.default_rng(0).normal(size=(50, 6)), np.arange(50) % 5
    r = abs(np.corrcoef(X.T, Y)[-1, :-1])
    np.testing.assert_allclose(ft_mv_filterer(filter="correlation").train(X, Y).value, r)
    pipeline = ftmv.ft_mv_analysis([ft_mv_filterer(), ftmv.ft_mv_ridge()])
    np.testing.assert_allclose(pipeline.train(X, Y).mvmethods[0].value, r)
