"""A chance level is what the analysis scores on noise, and the default metrics have one."""

import numpy as np
import pytest

from ftmv import (
    InputError,
    ft_mv_crossvalidator,
    ft_mv_lda,
    ft_mv_performance,
    ft_mv_ridge,
    ft_mv_searchlight,
    ft_mv_timeresolved,
)
from tests.helpers import splits

UNEQUAL = (np.arange(100) % 5 == 0).astype(int)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("balance", [False, "undersample"])
@pytest.mark.parametrize("metric", ["accuracy", "bac", "auc", "kappa", "tpr", "tnr", "precision"])
def test_noise_scores_the_chance_level_of_unequal_classes(metric, balance):
    cv = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=5, metric=metric, balance=balance)
    course = ft_mv_timeresolved(cv).train(noise(100, 4, 400), UNEQUAL)
    if not balance and metric in ("accuracy", "tpr", "tnr", "precision"):
        assert np.isnan(course.chance)
    else:
        assert course.value.mean() == pytest.approx(course.chance, abs=0.02)


@pytest.mark.parametrize("analysis", [ft_mv_timeresolved, ft_mv_searchlight])
def test_the_default_metric_of_a_map_has_a_chance_level(analysis):
    X = noise(100, 3, 4)
    assert analysis().train(X, np.arange(100) % 2).metric == "accuracy"
    unequal = analysis().train(X, UNEQUAL)
    assert (unequal.metric, unequal.chance) == ("bac", 0.5)
    regression = analysis(validator=ft_mv_crossvalidator(mva=ft_mv_ridge())).train(X, X[:, 0, 0])
    assert (regression.metric, regression.chance) == ("foldcorrelation", 0)


def test_the_correlation_within_folds_is_zero_on_noise_and_the_pooled_one_has_no_level():
    X, Y = noise(50, 20, 400), np.random.default_rng(1).normal(size=50)
    cv = ft_mv_crossvalidator(mva=ft_mv_ridge(lambda_=1e4), nfolds=5)
    assert abs(ft_mv_timeresolved(cv).train(X, Y).value.mean()) < 0.02
    cv = cv.train(X[..., 0], Y)
    predictions = [cv.mva[f].test(X[test, :, 0]).ravel() for f, (_, test) in enumerate(splits(cv))]
    each = [
        np.corrcoef(Y[test], own)[0, 1]
        for (_, test), own in zip(splits(cv), predictions, strict=True)
    ]
    assert cv.performance("foldcorrelation") == pytest.approx(np.mean(each))
    assert np.isnan(cv.chance("correlation"))


def test_a_negative_correlation_explains_nothing_in_a_validator():
    X, Y = noise(50, 20), np.random.default_rng(1).normal(size=50)
    cv = ft_mv_crossvalidator(mva=ft_mv_ridge(lambda_=1e6), nfolds=np.inf).train(X, Y)
    assert cv.performance("correlation") < -0.9 and cv.performance("coefdet") == 0
    assert ft_mv_performance(Y, -Y, "coefdet") == pytest.approx(1)


def test_measurements_in_whole_numbers_are_not_taken_for_classes():
    ages = np.random.default_rng(0).integers(20, 70, 80)
    with pytest.raises(InputError, match="classes="):
        ft_mv_lda().train(noise(80, 3), ages)
    assert len(ft_mv_lda().train(noise(80, 3), ages, classes=np.unique(ages)).classes) > 30
    assert len(ft_mv_lda().train(noise(80, 3), np.arange(80) % 40).classes) == 40
