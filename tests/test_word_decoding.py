"""The comparison of word decoders: its example, the simulation, and real subjects."""

import importlib.util
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import ftmv
from ftmv import ft_mv_crossvalidator, ft_mv_naive
from ftmv.datasets import simulate_words


def imported(name):
    path = Path(__file__).parents[1] / "examples" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def example():
    matplotlib.use("Agg")
    return imported("word_decoding")


@pytest.mark.slow
def test_the_example_fills_its_table_and_chart(example, tmp_path, monkeypatch, capsys):
    simulate_words(3, 6, 2, 20, 4, nsentences=6, folder=tmp_path)
    arguments = [tmp_path, "--without", "M02", "--epochs", 1, "--save", tmp_path / "words.png"]
    monkeypatch.setattr(sys, "argv", ["word_decoding.py", *map(str, arguments)])
    example.main()
    rows = [line.split("|")[3:-1] for line in capsys.readouterr().out.splitlines()[2:]]
    filled = [sum(cell.strip() != "-" for cell in row) for row in rows]
    assert filled == [4, 2, 4, 4, 4] * 2 + [0, 0, 4, 4, 4, 4]
    assert (tmp_path / "words.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_baselines_beat_chance_unless_the_words_are_shuffled(example):
    study = simulate_words(nsubjects=3, nwords=20, nvoxels=300, ndims=10, nsentences=4)
    chance = example.chance_levels(20)
    for (_, _, metric), scores in example.compare(study, ["universal", "xgboost"]).items():
        assert scores.mean() > chance[metric] + 0.1
    example.shuffle_words(study)
    for (_, _, metric), scores in example.compare(study, ["universal", "xgboost"]).items():
        assert abs(scores.mean() - chance[metric]) < (0.05 if metric == "top1" else 0.12)


@pytest.mark.parametrize("name", ["universal", "xgboost"])
def test_the_test_subjects_words_change_nothing_that_is_trained(example, name):
    study = simulate_words(nsubjects=3, nwords=6, nvoxels=60, ndims=4)
    cv = ft_mv_crossvalidator(mva=example.pipeline(name, "classes", study, 1), nfolds="datasets")
    Y = example.labels(name, "classes", study)
    one, other = (cv.train(study.X, each) for each in (Y, [Y[0][::-1], *Y[1:]]))
    np.testing.assert_equal(one.mva[0].model()[0], other.mva[0].model()[0])
    np.testing.assert_equal(one.post[0], other.post[0])
    assert not np.allclose(one.post[1], other.post[1])


def test_three_splits_of_finger_movements(shared):
    data = ftmv.load(shared / "data/finger7T/data_recipe_finger7T.mat")
    assert len({X.shape[1] for X in data.Y}) == 7
    fingers = imported("finger_decoding")
    within, across = fingers.accuracies(fingers.decoders(1)["universal"], data, can_tune=False)
    assert within > 0.6
    # These voxels have no regions and do not correspond, so nothing carries over.
    assert abs(across - 0.2) < 0.08
    _, untuned, tuned = fingers.accuracies([ft_mv_naive()], data, can_tune=True)
    assert tuned > untuned + 0.1


def test_new_words_are_ranked_at_chance_when_shuffled(example):
    study = simulate_words(nsubjects=3, nwords=100, nvoxels=40, ndims=100)
    example.shuffle_words(study)
    for scores in example.within_subjects("universal", "embeddings", study, None).values():
        assert abs(scores.mean() - 0.5) < 0.06
