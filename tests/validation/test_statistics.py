import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from ftmv import InputError, ft_mv_binomial, ft_mv_mcnemar, ft_mv_performance, ft_mv_significance


@given(st.integers(2, 5), st.integers(0, 999))
def test_class_metrics_are_scikit_learns(nclasses, seed):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(nclasses), rng.integers(nclasses, size=30)] * 10
    post = rng.integers(1, 5, (len(y), nclasses)).astype(float)  # With ties.
    post /= post.sum(axis=1, keepdims=True)
    guess = post.argmax(axis=1) * 10
    expected = {
        "accuracy": metrics.accuracy_score(y, guess),
        "BAC": metrics.balanced_accuracy_score(y, guess),
        "contingency": metrics.confusion_matrix(y, guess),
        "cfmatrix": metrics.confusion_matrix(y, guess, normalize="true"),
        "logprob": -metrics.log_loss(y, post, normalize=False),
        "auc": metrics.roc_auc_score(y, post if nclasses > 2 else post[:, 1], multi_class="ovr"),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(
            ft_mv_performance(y, post, name), value, atol=1e-12, err_msg=name
        )


@given(st.integers(0, 999), st.sampled_from([1e-13, 1.0, 1e9]))
def test_regression_metrics_are_scikit_learns_in_any_unit(seed, unit):
    y, guess = np.random.default_rng(seed).normal(size=(2, 20, 3)) * unit
    r = scipy.stats.pearsonr(y, guess).statistic
    mse = metrics.mean_squared_error(y, guess, multioutput="raw_values")
    expected = {
        "correlation": r,
        "coefdet": r**2,
        "press": 20 * mse,
        "invresvar": 1 / mse,
        "r2": metrics.r2_score(y, guess, multioutput="raw_values"),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(ft_mv_performance(y, guess, name), value, err_msg=name)


def test_edge_values():
    assert ft_mv_performance([0.1] * 3, [0.1] * 3, "correlation") == 1
    assert ft_mv_performance([0.1] * 3, [1, 2, 3], "correlation") == 0
    assert ft_mv_performance([1, 2], [[0, 1], [0, 1]], "logprob") == -np.inf
    assert ft_mv_performance([0, 0, 1], [0.1, 0.3, 0.2], "auc") == 0.5
    assert ft_mv_performance([1, 2], [[1, 1e-30], [1, 1e-20]], "auc") == 1
    assert ft_mv_performance(["a", None, "b"], [[1, 0], [1, 0], [0, 1]], "accuracy") == 1
    assert ft_mv_performance(["b", "b"], [[1, 0], [1, 0]], "accuracy", classes=["b", "a"]) == 1
    assert np.isnan(ft_mv_significance([1, 2], np.eye(2), None))


@given(st.integers(0, 40), st.integers(0, 40))
def test_paired_tests_are_scipys(wins, losses):
    right, wrong = [[1, 0]], [[0, 1]]
    y, first, second = (
        [1] * (wins + losses + 1),
        right * wins + wrong * losses + right,
        wrong * wins + right * losses + right,
    )
    binomial = mcnemar = 1
    if wins > losses:
        binomial = scipy.stats.binomtest(wins, wins + losses, alternative="greater").pvalue
        mcnemar = scipy.stats.chi2.sf((wins - losses - 1) ** 2 / (wins + losses), 1) / 2
    assert ft_mv_binomial(y, first, second) == pytest.approx(binomial, rel=1e-9)
    assert ft_mv_mcnemar(y, first, second) == pytest.approx(mcnemar, rel=1e-9)


@pytest.mark.parametrize(
    ("design", "post", "metric", "message"),
    [
        ([1, 2], np.eye(2), "", "Unknown metric"),
        ([1, 2], np.eye(3), "accuracy", "2 trials, but post has 3"),
        ([1, 2], [1, 2], "accuracy", "output of test"),
        ([0, 5, 5], np.eye(3), "accuracy", "classes="),
        ([1, 2], [[1, 0], [np.nan, 0]], "accuracy", "NaN at trial 2"),
        ([np.nan] * 2, np.eye(2), "accuracy", "no labelled trial"),
        ([1, 1], np.eye(2), "auc", "two classes"),
        ([1, 2], np.eye(2), "r2", "1 columns, but post has 2"),
    ],
)
def test_bad_input_is_explained(design, post, metric, message):
    with pytest.raises(InputError, match=message):
        ft_mv_performance(design, post, metric)
