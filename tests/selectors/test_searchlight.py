import nibabel
import numpy as np
import pytest
import scipy.sparse.csgraph
from hypothesis import given
from hypothesis import strategies as st
from nilearn.decoding import SearchLight
from sklearn.svm import LinearSVC

import ftmv
from ftmv import (
    InputError,
    ft_mv_crossvalidator,
    ft_mv_naive,
    ft_mv_searchlight,
    ft_mv_standardizer,
    ft_mv_svm,
)
from ftmv.data.source import Source
from tests.helpers import NearestMean, blobs, rows, splits

NAIVE = ft_mv_crossvalidator(mva=ft_mv_naive, nfolds=3)


@given(
    st.lists(st.integers(1, 6), min_size=1, max_size=4),
    st.sampled_from([0, 1, 1.5, 3**0.5, 9]),
    st.integers(1, 3),
    st.booleans(),
    st.integers(0, 99),
)
def test_spheres_are_those_found_by_brute_force(shape, radius, step, exclude, seed):
    mask = np.random.default_rng(seed).random(shape) < 0.7
    mask.flat[0] = True
    inside, places = mask.ravel("F"), np.indices(shape).reshape(len(shape), -1, order="F").T
    cells = np.flatnonzero(inside) if exclude else np.arange(mask.size)
    X = np.random.default_rng(0).normal(size=(9, len(cells)))
    light = ft_mv_searchlight(
        mask=mask, radius=radius, step=step, exclude=exclude, nspheres=0, validator=NAIVE
    ).train(X, np.arange(9) % 2)
    assert (
        rows(light.centers).tolist()
        == np.flatnonzero(inside & (places % step == 0).all(axis=1)).tolist()
    )
    for centre, columns, original in zip(
        rows(light.centers), light.spheres, light.original, strict=True
    ):
        near = np.flatnonzero(
            np.linalg.norm(places[cells] - places[centre], axis=1) <= radius + 1e-9
        )
        assert (rows(columns).tolist(), rows(original).tolist()) == (
            near.tolist(),
            cells[near].tolist(),
        )


@given(
    st.integers(0, 4), st.integers(0, 99), st.sampled_from([np.asarray, scipy.sparse.coo_matrix])
)
def test_neighbourhoods_are_those_within_so_many_hops(radius, seed, form):
    links = np.random.default_rng(seed).random((12, 12)) < 0.15
    light = ft_mv_searchlight(
        neighbours=form(links), radius=radius, nspheres=0, validator=NAIVE
    ).train(*blobs(9, 12))
    distances = scipy.sparse.csgraph.shortest_path(links, unweighted=True)
    assert [rows(each).tolist() for each in light.spheres] == [
        np.flatnonzero(row <= radius).tolist() for row in distances
    ]


@pytest.mark.parametrize(
    "mva",
    [
        ft_mv_svm,
        [ft_mv_standardizer, ftmv.ft_mv_klr],
        ftmv.ft_mv_lda,
        ft_mv_naive,
        NearestMean,
        [ftmv.ft_mv_pca, ft_mv_svm],
    ],
)
@pytest.mark.parametrize("nthreads", [1, 3])
def test_dead_voxels_are_left_out_of_each_spheres_validation(mva, nthreads, monkeypatch):
    monkeypatch.setattr("ftmv.validation.evaluate._VALUES_A_CHUNK", 1000)
    X, Y = blobs(30, 40, effect=4)
    X[:, :2], X[:, 2], X[:, 20] = np.nan, 0.1, 0
    alive = np.nan_to_num(np.ptp(X, axis=0)) > 0
    validator = ft_mv_crossvalidator(mva=mva, nfolds=3, metric="auc", sigtest="binomial")
    with ftmv.threads(nthreads):
        light = ft_mv_searchlight(indims=40, radius=1, validator=validator).train(X, Y)
    assert np.isnan(light.value[:2]).all() and np.isnan(light.pvalue[:2]).all()
    for s in range(2, 40):
        columns = rows(light.spheres[s])
        plain = validator.train(X[:, columns[alive[columns]]], Y)
        assert (light.value[s], light.pvalue[s]) == pytest.approx(
            (plain.performance(), plain.significance())
        )
    assert alive[light.support].all()
    assert np.isfinite(light.model()[0][0]).all()


def test_naive_skips_scattered_gaps():
    X, Y = blobs(30, 9)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    validator = ft_mv_crossvalidator(mva=ft_mv_naive, nfolds=3, metric="logprob")
    light = ft_mv_searchlight(
        indims=[3, 3], radius=1, nspheres=0, validator=validator, compact=False
    ).train(X, Y)
    np.testing.assert_allclose(light.value, [each.performance() for each in light.vld])
    with pytest.raises(InputError, match="NaN at trial"):
        ft_mv_searchlight(indims=[3, 3]).train(X, Y)


def test_a_planted_effect_is_found_in_a_large_volume():
    rng, Y = np.random.default_rng(0), np.arange(60) % 2
    X = rng.normal(size=(60, 20, 18, 5))
    X[:, 16:19, 2:5, 1:4] += 1.2 * Y[:, None, None, None]
    light = ft_mv_searchlight(radius=1.5).train(X, Y)
    for volume in light.center_map(), light.model()[0][0]:
        assert volume[17, 3, 2] > 0.9 > 0.55 > volume[:10].mean()
    assert light.support.reshape(20, 18, 5, order="F")[17, 3, 2]
    assert len(light.performance) == len(light.counts) < 40
    masked = ft_mv_searchlight(radius=1.5, mask=np.ones((20, 18, 5)), nspheres=0)
    np.testing.assert_array_equal(
        ftmv.ft_mv_analysis([ftmv.ft_mv_selector(subset=np.ones(1800, bool)), masked])
        .train(X, Y)
        .mvmethods[1]
        .value,
        light.value,
    )


def test_the_default_test_is_dropped_where_labels_belong_to_groups():
    subjects = np.arange(40) // 4
    light = ft_mv_searchlight(indims=6, nspheres=0).train(blobs()[0], subjects % 2, groups=subjects)
    assert np.isnan(light.pvalue).all() and np.isfinite(light.value).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give indims"),
        ({"indims": [5, 5]}, "24 features.*25 voxels"),
        ({"mask": np.eye(5)}, "24 features, but the mask has 5 voxels"),
        ({"mask": np.arange(30) < 24, "exclude": False}, "set exclude to True"),
        ({"mask": np.eye(5), "exclude": False}, "24 features.*25 in all"),
        ({"mask": np.zeros(24)}, "none of them inside"),
        ({"neighbours": np.eye(5)}, "5 x 5, but X has 24"),
        ({"mask": np.arange(24) == 1, "exclude": False, "step": 2}, "no centre"),
        ({"indims": 24, "nspheres": [0, 1]}, "0 among"),
        (
            {"indims": 24, "validator": ft_mv_crossvalidator(mva=ft_mv_svm(C=1e20))},
            "ft_mv_standardizer",
        ),
        (
            {"indims": 24, "validator": ft_mv_crossvalidator(mva=ft_mv_svm, metric="cfmatrix")},
            "is a table",
        ),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        ft_mv_searchlight(**options).train(*blobs(20, 24))


def test_the_manuals_searchlight_on_69digits(shared):
    d = ftmv.load(shared / "data/69digits/69digits.mat")
    mask = d["masks"][0]
    light = ft_mv_searchlight("radius", 3, "step", 3, "indims", mask.shape, "mask", mask).train(
        d["X"], d["Y"]
    )
    assert light.model()[0][0].shape == (110, 110, 37)
    assert light.value.max() > 0.85 and light.pvalue.min() < 1e-6


@pytest.mark.slow
def test_haxby_map_is_nilearns(haxby):
    X, labels, runs, mask = haxby
    chosen = np.isin(labels, ["face", "house"])
    X, labels, runs = X[chosen], labels[chosen], runs[chosen]
    validator = ft_mv_crossvalidator(mva=ft_mv_svm(C=5), nfolds=3)
    ours = ft_mv_searchlight(mask=mask, radius=2, nspheres=0, validator=validator).train(
        X, labels, groups=runs
    )
    volumes = np.zeros((mask.size, len(X)))
    volumes[mask.ravel("F")] = X.T
    images = (
        nibabel.Nifti1Image(each, np.eye(4))
        for each in (mask.astype(np.uint8), volumes.reshape(*mask.shape, -1, order="F"))
    )
    peer = SearchLight(
        next(images),
        radius=2.01,
        estimator=LinearSVC(C=0.1),
        cv=splits(validator.train(X, labels, groups=runs)),
    )
    peer.fit(next(images), labels)
    assert np.corrcoef(ours.center_map()[mask], peer.scores_[mask])[0, 1] > 0.95


def test_pooled_auc_is_each_spheres_own_whatever_the_others_sizes():
    validator = ft_mv_crossvalidator(mva=ft_mv_svm, nfolds=np.inf, metric="auc")
    light = ft_mv_searchlight(
        indims=[7, 7, 7], radius=2.5, step=3, nspheres=0, compact=False, validator=validator
    )
    light = light.train(*blobs(20, 343, effect=0))
    np.testing.assert_allclose(light.value, [each.performance() for each in light.vld])


@pytest.mark.parametrize("order", "CF")
def test_a_volume_in_any_layout_is_mapped_without_a_flat_copy(order, monkeypatch):
    X, Y = blobs(20, 24)
    X[:, 0], X[:, 7] = np.nan, 3
    light = ft_mv_searchlight(indims=[4, 3, 2], radius=1, validator=NAIVE)
    expected = light.train(X, Y)
    volumes, flatten = np.asarray(X.reshape(20, 4, 3, 2, order="F"), order=order), Source._flatten
    monkeypatch.setattr(
        Source,
        "_flatten",
        lambda self, each: flatten(self, each) if self.private else pytest.fail("copied"),
    )
    trained = light.train(volumes, Y)
    np.testing.assert_array_equal(trained.value, expected.value)
    np.testing.assert_array_equal(trained.subset, expected.subset)


def test_dead_centres_cannot_be_selected():
    X, Y = blobs()
    X[:, 0] = np.nan
    with pytest.raises(InputError, match="Every centre"):
        ft_mv_searchlight(indims=6, radius=1, step=6, center=True).train(X, Y)
