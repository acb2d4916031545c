"""`cv.model` is a mean of weights that belong to the same features."""

import numpy as np
import pytest

from ftmv import (
    ft_mv_crossvalidator,
    ft_mv_filterer,
    ft_mv_lda,
    ft_mv_pca,
    ft_mv_svm,
    ft_mv_timeresolved,
)

Y = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 30)) + np.outer(Y, np.arange(30) < 4)


@pytest.mark.parametrize("last", [ft_mv_svm(), ft_mv_lda()])
@pytest.mark.parametrize(
    "steps",
    [
        [ft_mv_filterer(maxfeatures=8)],
        [ft_mv_pca(proportion=6)],
        [ft_mv_filterer(maxfeatures=12), ft_mv_pca(proportion=5)],
    ],
)
def test_the_mean_model_is_the_mean_slope_of_the_decision_at_the_input(steps, last):
    cv = ft_mv_crossvalidator(mva=[*steps, last], nfolds=4).train(X, Y)
    slopes = [fold.decision(np.eye(30)) - fold.decision(np.zeros((1, 30))) for fold in cv.mva]
    slope, model = np.mean(slopes, axis=0)[:, -1], np.ravel(cv.model[0])
    assert abs(np.corrcoef(slope, model)[0, 1]) == pytest.approx(1)
    assert set(np.argsort(-abs(model))[:2]) <= {0, 1, 2, 3}


def test_the_models_of_a_time_course_are_at_the_input_too():
    cv = ft_mv_crossvalidator(mva=[ft_mv_filterer(maxfeatures=2), ft_mv_lda()])
    (weights,), _ = ft_mv_timeresolved(cv).train(np.stack([X, X[:, ::-1]], axis=2), Y).model()
    assert np.count_nonzero(weights[:4, 0]) == 2
    np.testing.assert_allclose(weights[::-1, 1], weights[:, 0])
