"""What FieldTrip structures say of the trials that depend on each other."""

import numpy as np
import pytest

from benchmarks.designs import drift, structure
from ftmv import InputError, ft_timelockstatistics

CFG = {"method": "crossvalidate", "mva": "ft_mv_lda", "nfolds": 4}
TEST = CFG | {"numrandomization": 99}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def subjects(count, effect=0.0):
    """Return a structure of 10 trials for each, controls first."""
    rng, ill = np.random.default_rng(0), np.arange(count) >= count // 2
    X = rng.normal(size=(count, 1, 60)) + rng.normal(size=(count, 10, 60))
    return [
        structure(own + effect * label) | {"trialinfo": np.full((10, 1), 1.0 + label)}
        for own, label in zip(X, ill, strict=True)
    ]


def conditions(files=("", ""), headers=({}, {}), shift=0):
    """Return the labels, all trials of a drifting recording, and a structure a condition."""
    rng, onsets = np.random.default_rng(0), 100 * np.arange(80)
    Y = rng.permutation(80) % 2 + 1
    X = drift(rng, 80) + 0.6 * Y[:, None]
    parts = [
        structure(X[k == Y], onsets[k == Y] + shift * (k - 1), 50, file) | {"hdr": header}
        for k, file, header in zip((1, 2), files, headers, strict=True)
    ]
    return Y, structure(X, onsets, 50), parts


@pytest.mark.parametrize("design", ["cells", "vector", "trialinfo"])
def test_structures_of_one_label_stay_whole_however_the_design_is_given(design):
    data = subjects(16)
    cfg, inputs = {
        "cells": ({}, [data[:8], data[8:]]),
        "vector": ({"design": np.repeat([1, 2], 80)}, data),
        "trialinfo": ({"design": "trialinfo:1"}, [data]),
    }[design]
    stat = ft_timelockstatistics(CFG | cfg, *inputs)
    named = ft_timelockstatistics(CFG | cfg | {"groups": np.arange(160) // 10}, *inputs)
    assert stat.performance == named.performance < 0.75
    assert np.isnan(stat.pvalue) and np.isnan(stat.statistic.binomial)
    assert "groups='independent'" in stat.analysis.independence
    assert ft_timelockstatistics(CFG | cfg | {"groups": "independent"}, *inputs).performance > 0.85


def test_too_few_structures_refuse_the_test_and_name_the_override():
    data = subjects(6, effect=2)
    assert ft_timelockstatistics(CFG, data[:3], data[3:]).performance == 1
    with pytest.raises(InputError, match="groups='independent'"):
        ft_timelockstatistics(TEST, data[:3], data[3:])
    data = subjects(12, effect=2)
    assert ft_timelockstatistics(TEST, data[:6], data[6:]).prob <= 0.05


@pytest.mark.parametrize(
    "stated", [{}, {"files": ("a.ds", "a.ds")}, {"files": ("a.ds", ""), "headers": [{"Fs": 1}] * 2}]
)
def test_conditions_of_one_recording_are_judged_in_their_true_order(stated):
    Y, whole, parts = conditions(**stated)
    together, apart = (
        ft_timelockstatistics(TEST | {"design": Y}, whole),
        ft_timelockstatistics(TEST, *parts),
    )
    assert apart.prob == together.prob == 0.01 and apart.pvalue < 0.01
    assert apart.analysis.independence == together.analysis.independence


@pytest.mark.parametrize(
    "stated",
    [
        {"files": ("a.ds", "b.ds")},
        {"headers": ({"nSamples": 9000}, {"nSamples": 9100})},
        {"shift": 70},
    ],
)
def test_separate_recordings_are_not_interleaved(stated):
    with pytest.raises(InputError, match="correlated"):
        ft_timelockstatistics(TEST, *conditions(**stated)[2])


def test_files_are_told_apart_whichever_field_names_them():
    first, second = conditions(files=("/raw/a.ds", ""))[2]
    assert ft_timelockstatistics(TEST, first, second | {"cfg": {"datafile": "a.meg4"}}).prob == 0.01
    with pytest.raises(InputError, match="correlated"):
        ft_timelockstatistics(TEST, first, second | {"cfg": {"datafile": "b.meg4"}})


def test_many_short_files_that_were_appended_keep_their_order():
    rng = np.random.default_rng(0)
    data = structure(rng.normal(size=(48, 2)), np.sort(rng.choice(10**5, (16, 3))).ravel())
    data["cfg"] = {"previous": [{"dataset": f"s{s}.ds"} for s in range(16)]}
    stat = ft_timelockstatistics(CFG | {"design": np.arange(48) // 3 % 2 + 1}, data)
    assert "16 stretches" in stat.analysis.independence


def test_the_two_structures_of_each_subject_form_one_group():
    data = [part for s in range(4) for part in conditions(files=[f"s{s}.ds"] * 2)[2]]
    stat = ft_timelockstatistics(CFG, data[::2], data[1::2])
    recording = np.tile(np.arange(4).repeat(40), 2)
    tested = [set(recording[np.asarray(each, int) - 1]) for each in stat.cv.testfolds]
    assert sorted(map(list, tested)) == [[0], [1], [2], [3]] and stat.pvalue < 0.001
