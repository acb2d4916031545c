"""Trials from the models under test."""

import numpy as np


def switching(ntrials=12, nfeatures=3, ntimes=60, nstates=3, separation=1.5, seed=0):
    """Return trials around the means of lasting states, and the states: trials x 1 x time."""
    rng = np.random.default_rng(seed)
    jumps = rng.random((ntrials, ntimes)) < 0.15
    jumps[:, 0] = True
    states = np.cumsum(jumps * rng.integers(nstates, size=jumps.shape), axis=1) % nstates
    means = separation * rng.normal(size=(nstates, nfeatures))
    X = means[states] + rng.normal(size=(ntrials, ntimes, nfeatures))
    return X.transpose(0, 2, 1), states[:, None] + 1


def drifting(ntrials=8, nfeatures=4, ntimes=40, nstates=2, seed=0):
    """Return trials and states, each with time last, and the parameters that made them."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(nfeatures) + 0.2 * rng.normal(size=(nfeatures, nfeatures))
    A = 0.9 * np.linalg.qr(np.eye(nstates) + 0.3 * rng.normal(size=(nstates, nstates)))[0]
    C, S = rng.normal(size=(nfeatures, nstates)), rng.normal(size=(ntrials, nstates, ntimes))
    S[..., 0] += 1
    for t in range(1, ntimes):
        S[..., t] += S[..., t - 1] @ A.T
    X = C @ S + mixing @ rng.normal(size=(ntrials, nfeatures, ntimes))
    unit, R = np.eye(nstates), mixing @ mixing.T
    return X, S, {"A": A, "C": C, "Q": unit, "R": R, "mu0": np.ones(nstates), "V0": unit}


def with_gaps(values, share, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.nan, values)
