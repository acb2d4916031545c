"""The safe defaults still find the effects of real recordings."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

import ftmv
from ftmv import ft_mv_crossvalidator, ft_mv_lda, ft_mv_permutation, ft_mv_timeresolved


def test_haxby_is_significant_by_runs_alone_and_lda_matches_scikit_learn(haxby):
    X, Y, runs, _ = haxby
    cv = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=np.inf)
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
    expected = cross_val_score(peer, X, Y, groups=runs, cv=LeaveOneGroupOut()).mean()
    assert cv.train(X, Y, runs).performance() == pytest.approx(expected, abs=0.02)
    test = ft_mv_permutation(ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=3), nperm=19)
    test = test.train(X, Y, runs)
    assert test.pvalue == 0.05 and "96 stretches" in test.independence


def test_69digits_is_significant_though_its_trials_are_sorted(shared):
    data = ftmv.load(shared / "data" / "69digits" / "69digits.mat", "X", "Y")
    cv = ft_mv_crossvalidator(mva=[ftmv.ft_mv_standardizer(), ftmv.ft_mv_svm()])
    test = ft_mv_permutation(cv, nperm=39).train(data["X"], data["Y"])
    assert test.pvalue == 1 / 40 and test.validator.significance("binomial") < 1e-4


def test_the_p300_is_found_after_the_stimulus(shared):
    data = np.load(shared / "data" / "muse_erp" / "p300.npz")
    kept = np.ptp(data["X"], axis=2).max(axis=1) < 100
    test = ft_mv_permutation(ft_mv_timeresolved(), nperm=99).train(data["X"][kept], data["y"][kept])
    found = data["times"][test.mask]
    assert found.size and 0.2 < found.min() < 0.4
