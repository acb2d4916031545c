"""ft_mv_hmm and ft_mv_lds beside hmmlearn, statsmodels and pykalman.

The data are 100 trials x 16 features x 1,000 time points, from 4 states. EM runs a fixed number
of iterations from one start. Its score is the log likelihood a time point, before the last
update; that of Viterbi is the share of right states; that of smoothing, the states' mean square.
"""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from harness import Race, Row, run_table
from hmmlearn.hmm import GaussianHMM
from pykalman import KalmanFilter
from statsmodels.tsa.statespace import kalman_smoother

from ftmv.timeseries.hmm import ft_mv_hmm
from ftmv.timeseries.lds import ft_mv_lds

N, M, T, K = 100, 16, 1000, 4
HMM_STEPS, LDS_STEPS = 4, 3


@cache
def switching() -> tuple[Any, Any]:
    """Return trials from lasting states, and those states."""
    rng = np.random.default_rng(0)
    states = np.cumsum((rng.random((N, T)) < 0.05) * rng.integers(K, size=(N, T)), axis=1) % K
    mixing = np.eye(M) + 0.1 * rng.standard_normal((M, M))
    X = 0.4 * rng.standard_normal((K, M))[states] + rng.standard_normal((N, T, M)) @ mixing
    return np.ascontiguousarray(X.transpose(0, 2, 1)), states + 1


def hmm_race(work: str, cov_type: str) -> Race:
    """Race the faster of hmmlearn's two implementations."""
    X, states = switching()
    points, lengths = np.ascontiguousarray(np.hstack(X).T), [T] * N
    rng = np.random.default_rng(1)
    start = {
        "prior": np.ones(K) / K,
        "transmat": 0.6 * np.eye(K) + 0.4 / K,
        "mu": 0.1 * rng.standard_normal((M, K)),
        "Sigma": np.dstack([np.cov(points.T)] * K),
    }
    if cov_type == "diag":
        start["Sigma"] *= np.eye(M)[..., None]
    model = ft_mv_hmm(cov_type=cov_type, cov_prior=1e-12, maxiter=HMM_STEPS)
    model = ft_mv_hmm(**model.options() | start) if work == "EM" else model.train(X, states)

    def ours() -> float:
        if work == "EM":
            history = model.train(X).LL
            assert len(history) == HMM_STEPS
            return history[-1] / (N * T)
        if work == "Viterbi":
            return np.mean(model.test(X) == states)
        return model.likelihood(X).mean() / T

    def peer(implementation: str, processes: int) -> float:
        hmm = GaussianHMM(K, cov_type, n_iter=HMM_STEPS, tol=0, init_params="", covars_prior=0)
        hmm.implementation, hmm.n_features = implementation, M
        hmm.startprob_, hmm.transmat_, hmm.means_ = model.prior, model.transmat, model.mu.T
        hmm.covars_ = model.Sigma.T if cov_type == "full" else model.Sigma.diagonal()
        if work == "EM":
            return hmm.fit(points, lengths).monitor_.history[-1] / (N * T)
        if work == "Viterbi":
            return np.mean(hmm.predict(points, lengths) + 1 == states.ravel())
        return hmm.score(points, lengths) / (N * T)

    return Race(ours, {f"hmmlearn, {each}": partial(peer, each) for each in ("log", "scaling")})


def lds_start() -> dict[str, Any]:
    C, unit = np.random.default_rng(2).standard_normal((M, K)) / 3, np.eye(K)
    return {"A": 0.9 * unit, "C": C, "Q": 0.2 * unit, "R": np.eye(M), "mu0": 0 * C[0], "V0": unit}


def smoothed(trial: Any, model: dict[str, Any], output: int, method: str) -> Any:
    """Return statsmodels' results for one trial, asking for no more than `output`."""
    smoother = kalman_smoother.KalmanSmoother(M, K, smoother_output=output)
    smoother.bind(np.ascontiguousarray(trial.T))
    smoother["design"], smoother["obs_cov"] = model["C"], model["R"]
    smoother["transition"], smoother["state_cov"] = model["A"], model["Q"]
    smoother["selection"] = np.eye(K)
    smoother.initialize_known(model["mu0"], model["V0"])
    setattr(smoother, f"filter_{method}", True)
    return smoother.smooth()


def statsmodels_peers(run: Callable[[str], float]) -> dict[str, Callable[[int], float]]:
    methods = ("conventional", "univariate", "collapsed")
    return {f"statsmodels, {each}": lambda _, each=each: run(each) for each in methods}


def smoothing_race(missing: float) -> Race:
    """pykalman drops a whole time point for one gap, so it runs only on complete data."""
    X, start = switching()[0], lds_start()
    X = np.where(np.random.default_rng(3).random(X.shape) < missing, np.nan, X)
    model = ft_mv_lds(**start)

    def with_statsmodels(method: str) -> float:
        results = (smoothed(x, start, kalman_smoother.SMOOTHER_STATE, method) for x in X)
        return np.mean([np.square(each.smoothed_state).mean() for each in results])

    def with_pykalman(processes: int) -> float:
        A, C, Q, R, mu0, V0 = start.values()
        peer = KalmanFilter(A, C, Q, R, initial_state_mean=mu0, initial_state_covariance=V0)
        return np.mean([np.square(peer.smooth(x.T)[0]).mean() for x in X])

    peers = statsmodels_peers(with_statsmodels) | ({} if missing else {"pykalman": with_pykalman})
    return Race(lambda: np.square(model.test(X)).mean(), peers)


def lds_em_race() -> Race:
    """Neither peer has EM for several trials, so NumPy updates from statsmodels' smoother."""
    X = switching()[0]
    model, products = ft_mv_lds(maxiter=LDS_STEPS, **lds_start()), (X @ X.mT).sum(axis=0)
    output = (
        kalman_smoother.SMOOTHER_STATE
        | kalman_smoother.SMOOTHER_STATE_COV
        | kalman_smoother.SMOOTHER_STATE_AUTOCOV
    )

    def with_statsmodels(method: str) -> float:
        now = lds_start()
        for _ in range(LDS_STEPS):
            loglik = same = first = last = lagged = cross = mu0 = 0
            for x in X:
                result = smoothed(x, now, output, method)
                s, V = result.smoothed_state, result.smoothed_state_cov
                loglik, cross, mu0 = loglik + result.llf, cross + x @ s.T, mu0 + s[:, 0] / N
                same += s @ s.T + V.sum(axis=2)
                first += np.outer(s[:, 0], s[:, 0]) + V[..., 0]
                last += np.outer(s[:, -1], s[:, -1]) + V[..., -1]
                lagged += s[:, 1:] @ s[:, :-1].T + result.smoothed_state_autocov[..., :-1].sum(2)
            A, C = lagged @ np.linalg.inv(same - last), cross @ np.linalg.inv(same)
            Q, R = (same - first - A @ lagged.T) / (N * T - N), (products - C @ cross.T) / (N * T)
            now = {"A": A, "C": C, "Q": Q, "R": R, "mu0": mu0, "V0": first / N - np.outer(mu0, mu0)}
        return loglik / (N * T)

    return Race(lambda: model.train(X).loglik[-1] / (N * T), statsmodels_peers(with_statsmodels))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_table(
        [
            *(
                Row(f"hmm {work}, {cov_type} covariances", 3, partial(hmm_race, work, cov_type))
                for cov_type in ("full", "diag")
                for work in ("EM", "Viterbi", "likelihood")
            ),
            Row("lds EM", 5, lds_em_race),
            Row("lds smoothing", 5, partial(smoothing_race, 0)),
            Row("lds smoothing, 1% of values missing", 5, partial(smoothing_race, 0.01)),
        ]
    )
