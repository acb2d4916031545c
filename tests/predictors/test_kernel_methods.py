import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel

from ftmv import IllPosedError, InputError, ft_mv_klr, ft_mv_rfda, ft_mv_rkls, ft_mv_svm
from tests.helpers import blobs


def kernel_matrix(name, A, B, trained):
    if name.startswith("n"):
        norms = [np.sqrt(np.diag(kernel_matrix(name[1:], each, each, trained))) for each in (A, B)]
        return kernel_matrix(name[1:], A, B, trained) / np.outer(*norms)
    if name == "rbf":
        return rbf_kernel(A, B, gamma=1 / (2 * trained.p1))
    return (
        linear_kernel(A, B)
        if name == "linear"
        else polynomial_kernel(A, B, trained.p1, 1, trained.p2)
    )


def assert_optimal(trained, X, Y, tolerance=1e-5):
    """α, b minimise the objective if and only if they satisfy these equations."""
    y, alpha, bias, C = 2.0 * Y - 3, trained.weights[:-1], trained.weights[-1], trained.C
    f = trained.decision(X)[:, 1]
    wanted = {
        ft_mv_svm: y * np.maximum(0, 1 - y * f) / C,
        ft_mv_klr: y * scipy.special.expit(-y * f) / (2 * C),
        ft_mv_rkls: (y - f) / C,
    }[type(trained)]
    np.testing.assert_allclose(alpha, wanted, atol=tolerance * abs(wanted).max())
    assert alpha.sum() == pytest.approx(
        bias if isinstance(trained, ft_mv_rkls) else 0, abs=tolerance * abs(alpha).sum()
    )
    np.testing.assert_allclose(
        trained.primal, X.T @ alpha, atol=tolerance * (abs(X.T) @ abs(alpha)).max()
    )
    np.testing.assert_allclose(trained.f, f, atol=tolerance)


@settings(max_examples=200)
@given(
    cls=st.sampled_from([ft_mv_svm, ft_mv_klr, ft_mv_rkls]),
    kernel=st.sampled_from(["linear", "linear", "poly", "rbf", "nlinear", "npoly", "nrbf"]),
    n=st.integers(2, 80),
    p=st.integers(2, 60),
    C=st.sampled_from([np.nan, 1e-3, 1, 1e5]),
    effect=st.sampled_from([0, 1, 8]),
    seed=st.integers(0, 999),
)
def test_solutions_are_optimal(cls, kernel, n, p, C, effect, seed):
    X, Y = blobs(n, p, effect=effect, seed=seed)
    X[-1] = X[n // 2]  # A repeated trial, perhaps with the other label.
    trained = cls(kernel=kernel, C=C).train(X + 1, Y) if n > 2 else cls(C=C).train(X + 1, Y)
    assert_optimal(trained, X + 1, Y)
    U = blobs(5, p, seed=seed + 1)[0]
    G = kernel_matrix(trained.kernel, U, X + 1, trained)
    expected = G @ trained.weights[:-1] + trained.weights[-1]
    np.testing.assert_allclose(
        trained.decision(U)[:, 1],
        expected,
        atol=1e-6 * (1 + (abs(G) @ abs(trained.weights[:-1])).max()),
    )


@pytest.mark.parametrize("cls", [ft_mv_svm, ft_mv_klr, ft_mv_rkls])
@pytest.mark.parametrize("C", [np.nan, 1e-4])
@pytest.mark.parametrize("kind", ["white", "separable", "correlated", "mixed units", "unbalanced"])
def test_large_tall_problems_are_solved(cls, C, kind):
    X, Y = blobs(1500, 200, effect=6 if kind == "separable" else 1)
    if kind == "correlated":
        X = np.cumsum(X, axis=1)
    if kind == "mixed units":
        X *= np.logspace(-3, 2, 200)
    if kind == "unbalanced":
        Y = 1 + (np.arange(1500) < 5)
    assert_optimal(cls(C=C).train(X, Y), X, Y, 1e-4)


@pytest.mark.parametrize("shape", [(60, 5), (20, 50)])
def test_klr_and_rkls_are_scikit_learns(shape):
    X, Y = blobs(*shape)
    peer = LogisticRegression(C=1 / (2 * 3), tol=1e-12, solver="newton-cg").fit(X, Y)
    np.testing.assert_allclose(
        ft_mv_klr(C=3).train(X, Y).decision(X)[:, 1], peer.decision_function(X), atol=1e-7
    )
    G = X @ X.T + 1
    expected = KernelRidge(alpha=3, kernel="precomputed").fit(G, 2 * Y - 3).predict(G)
    np.testing.assert_allclose(ft_mv_rkls(C=3).train(X, Y).f, expected, atol=1e-9)


@pytest.mark.parametrize("cls", [ft_mv_svm, ft_mv_klr])
@pytest.mark.parametrize("shape", [(20, 2), (4, 9)])
def test_a_fold_with_one_class_or_no_variance_gives_the_bias_alone(cls, shape):
    X, _ = blobs(*shape)
    trained = cls().train(X, np.full(len(X), 2), classes=[1, 2])
    assert trained.weights.tolist() == [0] * len(X) + [1]
    assert cls().train(np.full(shape, 0.1), np.arange(len(X)) > 0).predict(X).all()


def test_traindata_is_kept_outside_a_validator():
    X, Y = blobs()
    np.testing.assert_array_equal(ft_mv_svm().train(X, Y).traindata, X)
    np.testing.assert_array_equal(ft_mv_rfda().train(X, Y).SV, X)


def test_rfda_points_along_fishers_direction():
    X, Y = blobs(60, 4)
    trained = ft_mv_rfda(C=1e-3).train(X + 5, Y)
    within = sum(np.cov(X[k == Y].T) for k in (1, 2))
    fisher = np.linalg.solve(within, X[Y == 2].mean(0) - X[Y == 1].mean(0))
    assert np.corrcoef(trained.decision(X + 5)[:, 1], X @ fisher)[0, 1] > 0.99999
    assert trained.decision(X + 5)[:, 1].mean() == pytest.approx(0, abs=1e-3)


def test_what_cannot_be_solved_is_explained():
    with pytest.raises(InputError, match="ft_mv_one_against_one"):
        ft_mv_svm().train(*blobs(nclasses=3))
    with pytest.raises(IllPosedError, match="not real"):
        ft_mv_svm(kernel="poly", p1=2 / 3).train(*blobs())
    with pytest.raises(IllPosedError, match="kernel_parameter = 1 .* Use about"):
        ft_mv_rfda(kernel_type="rbf").train(*blobs(20, 3000))
