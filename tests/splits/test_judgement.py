"""The folds, permutations and default p-values that follow from a design, through the objects."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ftmv
from benchmarks.designs import drift
from ftmv import (
    InputError,
    ft_mv_crossvalidator,
    ft_mv_gridsearch,
    ft_mv_lda,
    ft_mv_permutation,
    ft_mv_ridge,
    ft_mv_searchlight,
    ft_mv_standardizer,
    ft_mv_timeresolved,
)
from tests.helpers import blobs, rows, splits, spy

CV = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=4)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def keeps_whole(cv, sets):
    return all(set(sets[train]).isdisjoint(sets[test]) for train, test in splits(cv))


def epochs(X, onsets):
    info = mne.create_info(X.shape[1], 100, "eeg")
    return mne.EpochsArray(X, info, np.c_[onsets, 0 * onsets, 1 + 0 * onsets], verbose="error")


@given(st.lists(st.integers(4, 9), min_size=12, max_size=24), st.integers(2, 3), st.integers(2, 4))
def test_stretches_stay_whole_in_folds_that_test_every_class(lengths, nclasses, nfolds):
    stretch = np.arange(len(lengths)).repeat(lengths)
    Y = stretch % nclasses
    cv = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=nfolds).train(noise(len(Y), 2), Y)
    assert keeps_whole(cv, stretch) and f"{len(lengths)} stretches" in cv.independence
    assert [len(set(Y[test])) for _, test in splits(cv)] == [nclasses] * nfolds
    assert sorted(np.concatenate([test for _, test in splits(cv)])) == list(range(len(Y)))


def test_a_permutation_moves_whole_stretches():
    seen = []

    class Recorder(ft_mv_lda):
        def _train(self, X, Y):
            seen.append((X[:, 0].astype(int), Y))
            super()._train(X, Y)

    Y, X = np.arange(80) // 5 % 2, np.c_[np.arange(80), noise(80)]
    ft_mv_permutation(ft_mv_crossvalidator(mva=Recorder(), nfolds=2), nperm=9).train(X, Y)
    assert any((labels - 1 != Y[trials]).any() for trials, labels in seen)
    for trials, labels in seen:
        assert len(set(zip(trials // 5, labels, strict=True))) == len(set(trials // 5))


def test_the_inner_folds_of_a_search_keep_the_blocks_too():
    log, block = [], np.random.default_rng(0).permutation(120) // 5
    search = ft_mv_gridsearch(
        mva=spy(log), validator=ft_mv_crossvalidator(nfolds=3), vars="knob", vals=[0, 1]
    )
    ft_mv_crossvalidator(mva=search, nfolds=3).train(block[:, None] + 0.0, block % 2, blocks=block)
    tests = [each for each in log if not set(each["test"]) <= set(each["train"])]
    assert len(tests) >= 21 and all(set(e["test"]).isdisjoint(e["train"]) for e in tests)


def test_default_p_values_of_a_block_design_are_nan_and_say_what_to_do():
    X, Y = noise(80, 3), np.arange(80) // 5 % 2
    for test in ("binomial", "mcnemar"):
        with pytest.warns(UserWarning, match="(?s)stretches.*ft_mv_permutation"):
            assert np.isnan(CV.train(X, Y).significance(test))
        assert CV.train(X, Y, blocks="independent").significance(test) > 0.05
    with pytest.warns(UserWarning, match="stretches"):
        assert np.isnan(ft_mv_searchlight(indims=[3], nspheres=0).train(X, Y).pvalue).all()


def test_opting_out_gives_folds_of_single_trials():
    stretch = np.arange(80) // 5
    for override in ({"blocks": "independent"}, {"groups": "independent"}):
        cv = CV.train(noise(80, 3), stretch % 2, **override)
        assert not keeps_whole(cv, stretch) and "declared independent" in cv.independence


@pytest.mark.parametrize(
    "analysis",
    [
        CV,
        ft_mv_timeresolved(CV),
        ft_mv_searchlight(validator=CV),
        ft_mv_permutation(CV, nperm=19),
        ft_mv_gridsearch(mva=ft_mv_lda(), vars="lambda", vals=[0.1, 0.5]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*stretches")
def test_every_result_says_what_was_independent_and_keeps_that_when_saved(analysis, tmp_path):
    result = analysis.train(noise(80, 2, 3), np.arange(80) // 5 % 2)
    assert "16 stretches" in result.independence and "blocks='independent'" in result.independence
    ftmv.save(tmp_path / "result.mat", result=result)
    assert ftmv.load(tmp_path / "result.mat")["result"].independence == result.independence


@pytest.mark.parametrize("options", [{"nfolds": 0.75}, {"nfolds": 4, "stratify": False}])
def test_other_folds_of_stretches_do_not_score_drift_far_below_chance(options):
    Y, X = np.arange(128) // 8 % 2, drift(np.random.default_rng(0), 128, 2000)
    cv = ft_mv_crossvalidator(mva=ft_mv_lda(), **options)
    assert ft_mv_timeresolved(cv).train(X.reshape(128, 10, -1), Y).value.mean() > 0.38


def test_answers_that_improve_with_practice_are_not_decoded_from_drift():
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(20):
        Y = rng.random(120) < np.repeat([0.2, 0.8], 60)
        test = ft_mv_permutation(CV, nperm=19).train(drift(rng, 120, 10, 0.98), Y)
        pvalues.append(test.pvalue)
    assert "shares change" in test.independence and np.mean(pvalues) > 0.35


def test_blocks_within_which_the_groups_take_turns_are_refused():
    block = np.arange(96) // 6
    with pytest.raises(InputError, match="take turns"):
        CV.train(noise(96, 2), block % 2, np.arange(96) % 4, blocks=block)
    again = CV.train(noise(96, 2), block % 2, block // 4, blocks=block % 4)
    assert "16 blocks" in again.independence


def test_folds_that_have_to_split_blocks_say_so():
    Y = np.repeat([1, 2], 20)
    assert "split them" in CV.train(noise(40, 2), Y, blocks=Y).independence
    assert "split them" not in CV.train(noise(40, 2), Y, blocks=np.arange(40) // 5).independence


class TestTooFewStretches:
    Y = np.repeat([1, 2], 50)

    def test_independent_trials_keep_their_power(self):
        test = ft_mv_permutation(CV, nperm=99).train(noise(100, 5) + self.Y[:, None], self.Y)
        assert test.pvalue == 0.01 and test.validator.significance("binomial") < 0.001

    @pytest.mark.parametrize("what", ["amplitude", "power", "one channel"])
    def test_drift_refuses_the_test_but_not_the_score(self, what):
        X, slow = noise(100, 8, 40), drift(np.random.default_rng(1), 100, 8)[..., None]
        X = {
            "amplitude": X + slow,
            "power": X * np.exp(slow / 2),
            "one channel": np.c_[X[:, 0], slow[:, 0]],
        }[what]
        assert 0 <= CV.train(X, self.Y).performance() <= 1
        with pytest.raises(InputError, match="(?s)correlated.*blocks='independent'"):
            ft_mv_permutation(CV, nperm=19).train(X, self.Y)

    @pytest.mark.parametrize(("nruns", "is_refused"), [(5, True), (6, False)])
    def test_six_sorted_runs_are_enough_to_move_whole_stretches(self, nruns, is_refused):
        Y, run = np.arange(20 * nruns) // 10 % 2, np.arange(20 * nruns) // 20
        X, test = drift(np.random.default_rng(0), len(Y)) + 3 * Y[:, None], ft_mv_permutation(CV)
        if is_refused:
            with pytest.raises(InputError, match="correlated"):
                test.train(X, Y, run)
        else:
            assert test.train(X, Y, run).pvalue == 2 / 64

    def test_a_slow_target_is_not_predicted_from_drift(self):
        rng = np.random.default_rng(0)
        X, Y = drift(rng, 200, 60, 0.97), drift(rng, 200, 1, 0.97)[:, 0]
        cv = ft_mv_crossvalidator(mva=ft_mv_ridge())
        assert cv.train(X, Y).performance() < 0.1
        assert cv.train(X, Y, blocks="independent").performance() > 0.7


class TestOverlap:
    def test_windows_of_one_trial_stay_together_in_any_order_of_the_rows(self):
        rng = np.random.default_rng(0)
        task = np.arange(80) // 4
        onsets = 100 * task + 2 * (np.arange(80) % 4)
        order = rng.permutation(80)
        with pytest.warns(RuntimeWarning, match="chronological"), mne.use_log_level("warning"):
            X = mne.EpochsArray(
                noise(80, 2, 10),
                mne.create_info(2, 100, "eeg"),
                np.c_[onsets, 0 * task, 1 + task % 2][order],
            )
        assert keeps_whole(CV.train(X), task[order])

    @pytest.mark.parametrize("step", [1, 3])
    def test_rapid_presentation_and_placeholder_events_change_nothing(self, step):
        X, Y = noise(80, 2, 10), np.random.default_rng(0).permutation(80) % 2
        cv, plain = CV.train(epochs(X, step * np.arange(80)), Y), CV.train(X, Y)
        np.testing.assert_equal(cv.testfolds, plain.testfolds)
        assert cv.significance("binomial") == plain.significance("binomial")

    def test_one_pair_of_events_a_sample_apart_makes_no_placeholders(self):
        onsets = 100 * (np.arange(80) // 4) + 2 * (np.arange(80) % 4)
        onsets[1] = 1
        result = CV.train(epochs(noise(80, 2, 10), onsets), np.arange(80) // 4 % 2)
        assert "overlapping" in result.independence

    def test_placeholder_events_do_not_join_sorted_trials(self):
        X, Y = noise(80, 2, 10), np.repeat([1, 2], 40)
        assert CV.train(epochs(X, np.arange(80)), Y).significance("binomial") > 0


class TestGroupsOfOneLabel:
    subject = np.arange(96) // 6
    # Two subjects have both labels, which once made the guards lapse.
    Y = np.where(subject < 2, np.arange(96), subject) % 2

    def test_the_binomial_test_is_refused(self):
        with pytest.raises(InputError, match="one label"):
            CV.train(noise(96, 3), self.Y, self.subject).significance("binomial")

    def test_standardizing_within_them_is_refused(self):
        cv = ft_mv_crossvalidator(mva=[ft_mv_standardizer(within="groups"), ft_mv_lda()])
        with pytest.raises(InputError, match="within"):
            cv.train(noise(96, 3), self.Y, self.subject)


def test_standardizing_within_runs_works_on_a_whole_brain():
    cv = ft_mv_crossvalidator(mva=[ft_mv_standardizer(within="groups"), ft_mv_lda()], nfolds=2)
    assert cv.train(noise(96, 30_000), np.arange(96) % 8, np.arange(96) // 8).performance() < 0.3


class TestDatasets:
    @pytest.mark.parametrize("nfolds", [np.inf, 5])
    def test_each_is_validated_as_if_alone(self, nfolds):
        X, Y = zip(*(blobs(n, seed=n) for n in (48, 12, 28)), strict=True)
        runs = [np.arange(len(each)) // 4 for each in Y]
        cv = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=nfolds)
        together = cv.train(list(X), list(Y), groups=runs)
        for d, own in enumerate(zip(X, Y, runs, strict=True)):
            alone = cv.train(*own)
            np.testing.assert_equal(together.testfolds[d], alone.testfolds)
            np.testing.assert_allclose(together.performance()[d], alone.performance())

    def test_datasets_with_the_same_runs_are_as_if_alone_too(self):
        X, Y = blobs(48)
        runs, fewer = np.arange(48) // 8, np.where(np.arange(48) < 24, Y, np.nan)
        cv = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds=np.inf)
        assert list(map(len, cv.train([X, X], [Y, fewer], groups=[runs] * 2).testfolds)) == [6, 3]

    @pytest.mark.parametrize(
        ("names", "nfolds"),
        [(["aa", "aa", "bb", "cd"], 3), (["ab", "ab", "cd", "de", "fg"], 3), (["12"] * 4, 4)],
    )
    def test_datasets_that_share_subjects_but_not_run_numbers_leave_together(self, names, nfolds):
        groups = [np.repeat(list(each), 4) for each in names]
        cv = ft_mv_crossvalidator(mva=ft_mv_lda(), nfolds="datasets")
        X = list(noise(len(names), 8, 2))
        assert len(cv.train(X, [[1, 2] * 4] * len(X), groups=groups).performance()) == nfolds

    def test_the_sessions_of_a_subject_are_left_out_together(self):
        log, subjects = [], [1, 2, 1, 3, 2, 3]
        X, groups = [np.full((8, 1), s, float) for s in subjects], [[s] * 8 for s in subjects]
        cv = ft_mv_crossvalidator(mva=spy(log), nfolds="datasets")
        cv = cv.train(X, [[1, 2] * 4] * 6, groups=groups)
        assert len(cv.performance()) == 3
        tests = [each for each in log if len(set(each["test"])) == 1]
        assert len(tests) >= 3 and all(each["test"][0] not in each["train"] for each in tests)


@given(st.permutations(["ant", "bee", "cat"]), st.integers(0, 50))
def test_no_fold_or_p_value_depends_on_the_names_of_the_classes(names, seed):
    X, Y = blobs(36, 3, 3, effect=0.8, seed=seed)
    test = ft_mv_permutation(CV, nperm=19)
    first, second = test.train(X, Y), test.train(X, np.take(names, Y - 1))
    np.testing.assert_equal(*(list(map(rows, t.validator.testfolds)) for t in (first, second)))
    assert first.pvalue == second.pvalue
    assert first.validator.significance("binomial") == second.validator.significance("binomial")
