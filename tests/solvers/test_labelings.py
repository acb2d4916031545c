"""Labelings that are solved together get the answers that each gets alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import LinearSVC

from ftmv.solvers.linear import hinges, lda, lda_batch, lda_labelings, margin, newton
from ftmv.solvers.linear.lda_rows import Settings
from ftmv.solvers.linear.shrunk_systems import cost_of_solving

quick = settings(max_examples=40, deadline=None, derandomize=True)


def trials(rng, n, p):
    return rng.standard_normal((n, p)) + rng.standard_normal((n, 3)) @ rng.standard_normal((3, p))


def both_ways(X, labels, nclasses, shrinkages=(lda.AUTO, 0.3), ridge=np.nan, scale=lda.WITHIN):
    """Return the scores of two folds together and alone, and which labelings were given up."""
    n, p = X.shape
    order, cut = np.arange(n), n - n // 5
    rows = np.concatenate([order, order[::-1]])[:, None]
    folds = np.array([0, cut, n, n + cut, 2 * n]), rows
    sets = np.array([0, p]), np.arange(p, dtype=np.int32)
    sizes = lda_batch.class_sizes(folds, labels, nclasses)
    X.flags.writeable = False
    job = X, sets, folds, labels, sizes, Settings(np.array(shrinkages), ridge, scale, False)
    together, failed = lda_labelings.score_folds(*job)
    return together, lda_batch.score_folds(*job), failed


def shuffled(rng, n, nclasses, count):
    return np.array([rng.permutation(n) % nclasses for _ in range(count)])


@quick
@given(
    seed=st.integers(0, 99),
    n=st.integers(30, 90),
    p=st.sampled_from([1, 2, 7, 16, 33, 70, 150]),
    nclasses=st.integers(2, 5),
    count=st.integers(1, 35),
    scale=st.sampled_from([lda.WITHIN, lda.TOTAL, lda.NONE]),
    unit=st.sampled_from([1e-13, 1.0, 1e9]),
    has_ridge=st.booleans(),
)
def test_lda_side_by_side(seed, n, p, nclasses, count, scale, unit, has_ridge):
    rng = np.random.default_rng(seed)
    X = (trials(rng, n, p) + 50) * unit
    X[:, 1:2] = 7 * unit
    ridge = 9.0 * (unit**2 if scale == lda.NONE else 1) if has_ridge else np.nan
    together, alone, failed = both_ways(
        X, shuffled(rng, n, nclasses, count), nclasses, ridge=ridge, scale=scale
    )
    assert not failed.any()
    np.testing.assert_allclose(together, alone, atol=1e-8)


def test_both_solvers_are_in_use():
    assert [np.argmin(cost_of_solving(p, 2)) for p in (7.0, 150.0)] == [0, 1]


@pytest.mark.parametrize("p", [6, 120])
@pytest.mark.parametrize("nclasses", [2, 3])
def test_an_absent_class_is_never_predicted(p, nclasses):
    rng = np.random.default_rng(0)
    labels = shuffled(rng, 60, nclasses, 5)
    labels[[0, 3]] %= nclasses - 1
    together, alone, failed = both_ways(trials(rng, 60, p), labels, nclasses)
    assert not failed.any() and np.isneginf(together[:, [0, 3], ..., -1]).all()
    np.testing.assert_allclose(together, alone, atol=1e-8)


@pytest.mark.parametrize("p", [6, 120])
@pytest.mark.parametrize("which", [0, 4])
def test_a_labeling_that_a_feature_gives_away_is_left_to_the_plain_solver(p, which):
    rng = np.random.default_rng(0)
    X, labels = trials(rng, 60, p), shuffled(rng, 60, 2, 6)
    X[:, 0] = labels[which] + 1e-5 * rng.standard_normal(60)
    together, alone, failed = both_ways(X, labels, 2)
    assert failed[which]
    np.testing.assert_allclose(together[:, ~failed], alone[:, ~failed], atol=1e-8)


@pytest.mark.parametrize(("n", "p"), [(15, 11), (15, 20), (100, 79), (100, 150)])
def test_a_singular_covariance_without_shrinkage_is_left_to_the_plain_solver(n, p):
    rng = np.random.default_rng(0)
    assert both_ways(trials(rng, n, p), shuffled(rng, n, 2, 4), 2, shrinkages=[0.0])[2].all()


@quick
@given(
    seed=st.integers(0, 99),
    n=st.integers(4, 110),
    p=st.integers(1, 130),
    effect=st.sampled_from([0.0, 0.5, 5.0]),
    penalty=st.sampled_from([0.1, 3.0, 300.0]),
)
def test_hinges_from_one_inverse_are_the_minimum(seed, n, p, effect, penalty):
    """The gradient of the objective is 0 there, which only its one minimum achieves."""
    rng = np.random.default_rng(seed)
    Y = 2.0 * shuffled(rng, n, 2, 6) - 1
    X = trials(rng, n, p) + effect * Y[0, :, None]
    Y *= rng.uniform(0.5, 2, n)
    assert hinges.shares_inverse(Y)
    path = margin.dual_path(X @ X.T, True, Y, newton.HINGE, np.array([penalty]))
    for y, (*alpha, bias), fitted in zip(Y, path.solutions[0], path.fitted[0], strict=True):
        scores = X @ (X.T @ alpha) + bias
        pull = y * np.maximum(1 - np.sign(y) * scores, 0)
        np.testing.assert_allclose(fitted, scores, atol=1e-7)
        np.testing.assert_allclose(
            [*pull, pull.sum()], [*(penalty * np.array(alpha)), 0], atol=1e-6
        )


def test_the_inverse_alone_solves_shuffled_labels_as_liblinear_does():
    rng = np.random.default_rng(0)
    X, Y = trials(rng, 88, 33), 2.0 * shuffled(rng, 88, 2, 20) - 1
    solutions, fitted = np.empty((20, 89)), np.empty((20, 88))
    hinges.dual_hinges(X @ X.T, Y, 3.0, solutions, fitted)
    assert not np.isnan(solutions).any() and (solutions == 0).any()
    peer = LinearSVC(C=1 / 6, tol=1e-12, intercept_scaling=1e3, dual=False).fit(X, Y[7])
    np.testing.assert_allclose(fitted[7], peer.decision_function(X), atol=1e-4)
