"""method='crossvalidate' with repeats, jackknives and permutations, and what it keeps in memory."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ftmv
from ftmv import InputError, ft_mv_crossvalidator, ft_mv_lda, ft_timelockstatistics
from tests.fieldtrip.made import timelock, with_effect
from tests.helpers import NearestMean

DATA = with_effect(timelock(40), size=2.0)
X, Y, RUNS = DATA["trial"], *DATA["trialinfo"].T


def run(**cfg):
    usual = {"method": "crossvalidate", "design": Y, "mva": "ft_mv_lda"}
    return ft_timelockstatistics(usual | cfg, DATA)


def test_repeats_count_no_trial_twice():
    stat = run(repeats=4, nfolds=5)
    cv = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=5, repeats=4).train(X, Y)
    assert (stat.performance, len(stat.model), stat.analysis.repeats) == (cv.performance(), 20, 4)
    table = cv.performance("contingency")
    # Counts are means over the repeats, rounded against the decoder.
    other = 2 - int(cv.design[0][0])
    wins, losses = table[other, other] // 1, -(-table[1 - other, other] // 1)
    assert_allclose(stat.statistic.binomial, stats.binom.sf(wins - 1, wins + losses, 0.5))


def test_a_jackknife_gives_each_map_its_standard_error():
    stat = run(nfolds="jackknife", groups=RUNS)
    weights = np.array([fold.weights for fold in stat.model])
    assert_allclose(stat.model1_se, np.sqrt(3 * weights.var(axis=0)))


@pytest.mark.filterwarnings("error::UserWarning")
def test_permutations_judge_labels_that_belong_to_subjects():
    subject = np.arange(40) // 4
    stat = run(design=subject % 2, groups=subject, numrandomization=30, randomseed=3, alpha=0.01)
    cv = ft_mv_crossvalidator(mva=ft_mv_lda(), init=3)
    test = ftmv.ft_mv_permutation(cv, nperm=30, init=3).train(X, subject % 2, subject)
    assert_allclose(stat.permutation.null, test.null)
    assert (stat.prob, stat.mask, np.isnan(stat.pvalue)) == (test.pvalue, False, True)


def test_new_folds_are_the_same_for_the_score_and_its_test():
    stat = run(randomseed="yes", metric="logprob", numrandomization=2)
    assert_allclose(stat.permutation.value, stat.performance)


def test_fields_that_would_do_nothing_are_named():
    with pytest.warns(UserWarning, match="cfg.alpha is ignored without cfg.numrandomization"):
        run(alpha=0.01, correctm="no")
    with pytest.raises(InputError, match="cfg.timwin belongs to cfg.method = 'mvpa'"):
        run(timwin=3)


@pytest.mark.parametrize(("compact", "most"), [(True, 1), (False, 4)])
def test_compact_drops_each_folds_method_as_it_goes(compact, most):
    learned, alive = [], []

    class Watched(NearestMean):
        def _train(self, X, Y):
            super()._train(X, Y)
            learned.append(weakref.ref(self.means))
            gc.collect(0)
            alive.append(sum(each() is not None for each in learned))

        def model(self):
            return [self.means[0].copy()], ["the first mean"]

    run(mva=Watched(), nfolds=4, compact=compact)
    assert max(alive) == most


@pytest.mark.parametrize(("more", "ran"), [({}, 1), ({"resample": True}, 2)])
def test_the_record_has_the_repeats_that_ran(more, ran):
    stat = run(repeats=2, nfolds=np.inf, **more)
    assert stat.analysis.repeats == ran == len(stat.model) / len(Y)
