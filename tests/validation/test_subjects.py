"""Datasets as subjects: how their labels are matched, and how they are scored."""

import nibabel
import numpy as np
import pytest

import ftmv
from ftmv import InputError, ft_mv_crossvalidator, ft_mv_lda, ft_mv_ridge, ft_mv_roipad
from ftmv.datasets import simulate_words

STUDY = simulate_words(nsubjects=3, nwords=20)
PAD = ft_mv_roipad(regions=STUDY.regions)
SUBJECT = np.arange(120) // 6


def left_out(mva, X, Y, groups=None, **options):
    return ft_mv_crossvalidator(mva=mva, nfolds="datasets", **options).train(X, Y, groups)


@pytest.mark.parametrize("metric", ["accuracy", "bac", "auc", "kappa", "r2"])
def test_subjects_with_one_label_each_are_scored_together(metric):
    X = np.random.default_rng(0).normal(size=(120, 4, 2))
    mva, Y = (ft_mv_ridge, 20.0 + SUBJECT) if metric == "r2" else (ft_mv_lda, SUBJECT < 5)
    by_group = ft_mv_crossvalidator(mva=mva, nfolds=np.inf, metric=metric)
    by_dataset = ft_mv_crossvalidator(mva=mva, nfolds="datasets", metric=metric)
    lists = np.split(X, 20), np.split(Y, 20)
    ours, wanted = by_dataset.train(*lists), by_group.train(X, Y, SUBJECT)
    assert ours.performance() == pytest.approx(wanted.performance())
    assert ours.summary()["chance"] == pytest.approx(wanted.chance(), nan_ok=True)
    np.testing.assert_allclose(
        ftmv.ft_mv_timeresolved(by_dataset).train(*lists).value,
        ftmv.ft_mv_timeresolved(by_group).train(X, Y, SUBJECT).value,
    )
    assert len(ours.fold_performance("mae" if metric == "r2" else "accuracy")) == 20


def test_a_word_of_one_subject_alone_is_named():
    Y = [each.copy() for each in STUDY.Y]
    Y[1][3] = "zzz"
    with pytest.raises(InputError, match="Only dataset 2 has .*zzz"):
        left_out([PAD, ft_mv_lda], STUDY.X, Y)
    # A word that one subject lacks is still taught by another.
    kept = STUDY.Y[1] != STUDY.Y[1][3]
    X, Y = ([each[0], each[1][kept], each[2]] for each in (STUDY.X, STUDY.Y))
    assert min(left_out([PAD, ft_mv_lda], X, Y).performance()) > 0.5


def test_a_dataset_with_labels_of_its_own_is_refused():
    X, Y = list(np.random.default_rng(0).normal(size=(3, 12, 2))), np.arange(12) % 2
    with pytest.raises(InputError, match="Only dataset 3 has 11.*12"):
        left_out(ft_mv_lda, X, [Y, Y, Y + 11])
    assert len(left_out(ft_mv_lda, X, [Y, Y, np.arange(12) % 3]).performance()) == 3


def test_vectors_in_single_precision_are_the_same_words():
    first, *others = STUDY.embeddings
    exact = left_out([PAD, ft_mv_ridge], STUDY.X, STUDY.embeddings, metric="top1")
    mixed = left_out([PAD, ft_mv_ridge], STUDY.X, [first.astype("f4"), *others], metric="top1")
    assert mixed.chance() == [0.05] * 3 and mixed.performance() == exact.performance()
    exact.vocabulary = dict(zip(STUDY.Y[0], first, strict=True))
    assert exact.performance() == mixed.performance()


def test_naive_bayes_is_not_misled_by_padding_that_a_new_subject_fills():
    mva, amounts = [PAD, ftmv.ft_mv_naive], [0, 1, 5, 20, np.inf]
    curve = left_out(mva, STUDY.X, STUDY.Y, STUDY.groups, finetune=amounts).tuning_curve().value
    assert curve.min() > 0.6 * curve[0] and curve[-1] > curve[0] + 0.1


@pytest.mark.parametrize("method", [ft_mv_ridge, ftmv.ft_mv_universal])
def test_scans_in_tiny_units_are_refused(method):
    with pytest.raises(ftmv.IllPosedError, match="ft_mv_standardizer"):
        method().train(1e-6 * STUDY.X[0], STUDY.embeddings[0])


def test_a_patient_is_never_on_both_sides():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(20, 30))[SUBJECT] + rng.normal(size=(120, 30)), SUBJECT % 2
    lists, runs = (np.split(X, 20), np.split(Y, 20)), [np.arange(6) % 2] * 20
    with pytest.raises(InputError, match="one label.*give away"):
        left_out(ftmv.ft_mv_naive, *lists, finetune=True)
    with pytest.raises(InputError, match="one label.*give away"):
        ft_mv_crossvalidator(mva=ftmv.ft_mv_naive, finetune=True).train(X, Y, SUBJECT)
    grid = ftmv.ft_mv_gridsearch(mva=ftmv.ft_mv_svm(), vars="C", vals=[1, 100])
    with_runs, without = (left_out(grid, *lists, groups).mva[0] for groups in (runs, None))
    np.testing.assert_array_equal(with_runs.mvmethods[0].results, without.mvmethods[0].results)


def test_padding_must_not_erase_a_diagnosis():
    Y = SUBJECT % 2
    X = np.random.default_rng(0).normal(size=(120, 30)) + 3 * np.outer(Y, np.arange(30) < 10)
    lists = np.split(X, 20), np.split(Y, 20)
    with pytest.raises(InputError, match="erase the difference.*zscore='scans'"):
        left_out([ft_mv_roipad, ft_mv_lda], *lists)
    assert left_out([ft_mv_roipad(zscore="scans"), ft_mv_lda], *lists).performance() > 0.9


@pytest.mark.parametrize("nfolds", [3, "datasets"])
def test_voxels_in_no_region_may_be_nan_everywhere(nfolds):
    X, Y = list(np.random.default_rng(0).normal(size=(3, 24, 5))), np.arange(24) % 2
    masked = [np.column_stack([each, np.full(24, np.nan)]) for each in X]
    labels = [1, 1, 2, 2, 2]
    pads = ft_mv_roipad(regions=labels), ft_mv_roipad(regions=[*labels, 0])
    whole, with_nan = (
        ft_mv_crossvalidator(mva=[pad, ft_mv_lda], nfolds=nfolds).train(data, Y).patterns(data)
        for pad, data in zip(pads, (X, masked), strict=True)
    )
    np.testing.assert_allclose(np.array(with_nan)[:, :5], whole)
    alone = pads[1].train(masked[0]).test(masked[0])
    np.testing.assert_allclose(alone, pads[0].train(X[0]).test(X[0]))
    if nfolds == 3:
        steps = [ftmv.ft_mv_standardizer, ft_mv_lda]
        plain = ft_mv_crossvalidator(mva=steps, nfolds=3).train(X, Y).patterns()
        np.testing.assert_allclose(whole, plain)


def test_an_atlas_may_be_an_image_or_its_file(tmp_path):
    atlas, X = np.arange(24).reshape(2, 3, 4) % 3, np.random.default_rng(0).random((5, 2, 3, 4))
    image = nibabel.Nifti1Image(atlas.astype("f4"), np.eye(4))
    image.to_filename(tmp_path / "atlas.nii")
    wanted = ft_mv_roipad(regions=atlas).train(X).test(X)
    for regions in (image, [image], tmp_path / "atlas.nii", str(tmp_path / "atlas.nii")):
        np.testing.assert_array_equal(ft_mv_roipad(regions=regions).train(X).test(X), wanted)
