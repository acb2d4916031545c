"""Decoding in each neighbourhood of a volume."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ftmv.base import checks
from ftmv.base.analysis import steps_of
from ftmv.base.design import Design
from ftmv.base.errors import IllPosedError, InputError
from ftmv.base.foreign import check_same_frame
from ftmv.base.inputs import as_mask, as_numbers, read_foreign
from ftmv.base.method import Model
from ftmv.base.options import learned, option
from ftmv.base.trials import Trials
from ftmv.engine.subsets import Subsets
from ftmv.predictors.svm import ft_mv_svm
from ftmv.registry import require
from ftmv.selectors.selector import ft_mv_selector
from ftmv.selectors.spheres import balls, by_tiles, find_centres, find_space, hops
from ftmv.solvers.jit import Array
from ftmv.validation.crossvalidator import as_validator, ft_mv_crossvalidator
from ftmv.validation.metrics import Metric
from ftmv.validation.scoring import best_first, score_many, with_fixed_folds

_VALIDATOR = ft_mv_crossvalidator(mva=ft_mv_svm(), nfolds=5, metric="accuracy", sigtest="mcnemar")
# Trying every count of spheres takes time quadratic in their number, so a large map tries these.
_MOST_SPHERES_TO_TRY_ALL = 512
_COUNTS_FOR_LARGE_MAPS = np.unique(np.geomspace(1, 1000, 40).round().astype(int))


def _as_affine(value: Any, name: str) -> Array:
    affine = as_numbers(value, name).astype(float)
    if affine.shape != (4, 4) or not np.isfinite(affine).all():
        raise checks.must_be(name, "a 4 x 4 matrix from voxels to millimetres", value)
    return affine


def _as_neighbours(value: Any, name: str) -> Any:
    import scipy.sparse

    matrix = value if scipy.sparse.issparse(value) else as_numbers(value, name)
    if matrix.ndim != 2:
        raise checks.must_be(name, "a matrix of features by features", value)
    return scipy.sparse.csr_array(matrix != 0)


class ft_mv_searchlight(ft_mv_selector):
    """Validates a method on the sphere around each voxel, and keeps the best spheres' features.

    indims : the volume's shape, if X is flat and there is no mask.
    radius, step : in voxels; if empty, a quarter of the shortest side.
    mask : nonzero inside the volume's region of interest; an array or a NIfTI image.
    affine : from voxels to millimetres, for `image`. An image given as mask or as X sets it.
    exclude : if true, spheres are cut to the mask, and a flat X has a column for each of its
        voxels, in column-major order. If false, X is the whole volume and the mask holds centres.
    neighbours : in place of a volume, a matrix whose row i marks feature i's neighbours; the
        radius then counts hops.
    nspheres : how many spheres to keep; a list of counts to choose from; or 0 for the map alone.
        If empty, every count is tried or, past 512 spheres, some 35 counts from 1 to 1,000.
    center : keep the centres and not the whole spheres.
    compact : if false, keep each sphere's trained validator in `vld`.
    validator : by default 5 folds of ft_mv_svm, with 'accuracy' and 'mcnemar'.

    Training sets, for each sphere, `centers` and `original` (cells of the volume, from 1),
    `spheres` (columns of X), `value` and `pvalue` (not corrected for the number of spheres).
    Constant and all-NaN voxels are left out; a sphere with no other has the value NaN.
    `performance` scores each of the `counts` tried. The ranking saw all trials, so that score
    only serves to choose `subset`, and is no estimate of accuracy.

    >>> from ftmv import datasets
    >>> d = datasets.simulate_digits()
    >>> light = ft_mv_searchlight(mask=d["mask"], radius=2, nspheres=0).train(d["X"], d["Y"])
    >>> light.value.shape, light.center_map().shape
    ((2952,), (24, 20, 14))
    """

    indims: Any = option(default=None, check=checks.optional(checks.each(checks.whole(1))))
    radius: float | None = option(
        default=3.0, check=checks.optional(checks.number("0 or more", lambda x: 0 <= x < np.inf))
    )
    step: int | None = option(default=1, check=checks.optional(checks.whole(1)))
    mask: Any = option(default=None, check=checks.optional(as_mask))
    affine: Any = option(default=None, check=checks.optional(_as_affine))
    exclude: bool = option(default=True, check=checks.flag)
    neighbours: Any = option(default=None, check=checks.optional(_as_neighbours))
    nspheres: Any = option(default=None, check=checks.optional(checks.each(checks.whole(0))))
    center: bool = option(default=False, check=checks.flag)
    compact: bool = option(default=True, check=checks.flag)
    validator: Any = option(default=_VALIDATOR, check=checks.optional(as_validator, _VALIDATOR))
    centers: Array = learned()
    value: Array = learned()
    pvalue: Array = learned()
    counts: Array = learned()
    performance: Array = learned()
    vld: list[Any] = learned()

    supervised = rowwise = True
    threadsafe = property(ft_mv_selector._children_are_threadsafe)

    @cached_property
    def spheres(self) -> list[Array]:
        """Each sphere's columns of X, from 1."""
        return [checks.shown(columns) for columns in self._spheres()]

    @cached_property
    def original(self) -> list[Array]:
        """Each sphere's cells of the volume, from 1."""
        return [checks.shown(self._cells[columns]) for columns in self._spheres()]

    def center_map(self) -> Array:
        """Return the volume with each sphere's value at its centre, and NaN elsewhere."""
        return self._volume(self.centers.astype(int) - 1, self.value, np.nan)

    def image(self, name: str = "value") -> Any:
        """Return a map as a NIfTI image, with the affine of X or the mask.

        name : 'value' or 'pvalue', at each centre and NaN elsewhere; 'mean', as in `model`; or
            'support', which is 1 at the kept voxels.
        """
        name = checks.choice("map", ["value", "pvalue", "mean", "support"])(name, "name")
        centres = self.centers.astype(int) - 1
        if self.affine is None:
            raise InputError(
                "This searchlight has no affine. Give X or the mask as a NIfTI image, or set "
                "affine."
            )
        if name == "mean":
            volume = self.model()[0][0]
        elif name == "support":
            volume = self._volume(self._cells, self.support, 0.0)
        else:
            volume = self._volume(centres, getattr(self, name), np.nan)
        nibabel = require("nibabel", extra="mne", user="A map as an image")
        return nibabel.Nifti1Image(np.atleast_3d(volume), self.affine.copy())

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "mask" and (image := read_foreign(value, name)):
            if len(image.values) != 1 or "affine" not in image.frame:
                raise checks.must_be(f"{self.name()}'s mask", "an array or one volume", value)
            value, self.affine = image.values[0], image.frame["affine"]
        super().__setattr__(name, value)

    def model(self) -> Model:
        """Return [the volume with each voxel's mean over the spheres that hold it, else 0]."""
        found = self._spheres()
        total, count = np.zeros((2, len(self._cells)))
        for start, stop in found.pieces(found.sizes, max(2**20, len(total))):
            some, values = found.between(start, stop), self.value[start:stop]
            total += np.bincount(
                some.columns,
                np.repeat(np.where(np.isnan(values), 0, values), some.sizes),
                len(total),
            )
            count += np.bincount(some.columns, np.repeat(~np.isnan(values), some.sizes), len(total))
        return [self._volume(self._cells, total / np.maximum(count, 1), 0.0)], [
            "mean performance of the spheres that hold each voxel"
        ]

    def _fit(self, X: Trials, Y: Design) -> None:
        if X.frame and "affine" in X.frame:
            check_same_frame(
                X.frame,
                {"affine": self.affine} if self.affine is not None else None,
                "X",
                "the mask",
            )
            self.affine = X.frame["affine"]
        space = find_space(X.shape, self.indims, self.mask, self.exclude, self.neighbours)
        quarter = max(1, min(space.shape) // 4)
        self.radius, self.step = (
            quarter if self.radius is None else self.radius,
            self.step or quarter,
        )
        centres = find_centres(space, self.step)
        if self.neighbours is None:
            found = balls(space, centres, self.radius)
        else:
            found = hops(self.neighbours, centres, self.radius)
        self.indims, self.centers = np.array(space.shape), checks.shown(centres)
        self._cells, self._bounds, self._columns = space.cells, found.bounds, found.columns
        if self.verbose:
            print(
                f"{len(found)} spheres of radius {self.radius:g}, on average "
                f"{found.sizes.mean():.1f} voxels"
            )
        dead = X.is_constant()
        found = found.without(dead) if dead.any() else found
        order = by_tiles(centres, space.shape)
        order = order[found.sizes[order] > 0]
        if not order.size:
            raise IllPosedError(
                "Every voxel in the spheres is constant or NaN. Check that the mask fits the data."
            )
        validator = with_fixed_folds(self.validator)
        steps = [steps_of(validator._supplied())]
        scores = score_many(
            validator, steps, X, Y, subsets=found.take(order), pvalues=True, title="searchlight"
        )
        self.value, self.pvalue = np.full((2, len(found)), np.nan)
        self.value[order], self.pvalue[order] = scores.value[0, 0], scores.pvalue[0, 0]
        if not self.compact:
            self.vld = [
                None if np.isnan(value) else validator.train(X.select(columns), Y)
                for value, columns in zip(self.value, found, strict=True)
            ]
        self.subset = np.empty(0)
        if self.nspheres is not None and not self.nspheres.any():
            return
        if self.center:
            found = Subsets.of_sizes(
                np.ones(len(found), int), np.searchsorted(space.cells, centres)
            ).without(dead)
        self._select(X, Y, validator, found, scores.metric)

    def _select(
        self, X: Trials, Y: Design, validator: ft_mv_crossvalidator, found: Subsets, metric: Metric
    ) -> None:
        """Keep the features of the best spheres; `found` has what each would bring."""
        usable = np.flatnonzero(~np.isnan(self.value) & (found.sizes > 0))
        if not usable.size:
            raise IllPosedError(
                "Every centre is constant or NaN, so none can be kept. Set center to False."
            )
        ranking = usable[best_first(self.value[usable], metric)]
        self.counts = self._counts()
        distinct, candidates = _unions(
            found.take(ranking[: self.counts.max()]), self.counts, X.nfeatures
        )
        chosen = 0
        if len(self.counts) > 1:
            steps = [steps_of(validator._supplied())]
            scored = score_many(
                validator, steps, X, Y, subsets=candidates, title="sphere selection"
            )
            self.performance = scored.value[0, 0, distinct]
            chosen = best_first(self.performance, scored.metric)[0]
        self.subset = checks.shown(candidates[distinct[chosen]])

    def _counts(self) -> Array:
        total = len(self.centers)
        if self.nspheres is None:
            return (
                np.arange(1, total + 1)
                if total <= _MOST_SPHERES_TO_TRY_ALL
                else np.unique(np.minimum(_COUNTS_FOR_LARGE_MAPS, total))
            )
        if not self.nspheres.all():
            raise InputError(
                "nspheres lists 0 among other counts. Give 0 alone for the map, or counts from 1 "
                "on."
            )
        return self.nspheres

    def _spheres(self) -> Subsets:
        self._require_trained("has no spheres")
        return Subsets(self._bounds, self._columns)

    def _volume(self, cells: Array, values: Array, filler: float) -> Array:
        volume = np.full(math.prod(self.indims), filler)
        volume[cells] = values
        return volume.reshape(self.indims, order="F")

    def _workspace(self, ntrials: int, nfeatures: int) -> float:
        return 1e8 + 1500.0 * nfeatures


def _unions(ranked: Subsets, counts: Array, nfeatures: int) -> tuple[Array, Subsets]:
    """Return the distinct unions of the first `counts` sets, and which one each count gives."""
    # The number of sets that it takes to reach each feature.
    needed = np.full(nfeatures, np.inf)
    features, first = np.unique(ranked.columns, return_index=True)
    needed[features] = np.searchsorted(ranked.bounds, first, side="right")
    sizes = np.searchsorted(np.sort(needed), counts, side="right")
    _, representatives, distinct = np.unique(sizes, return_index=True, return_inverse=True)
    return distinct, Subsets.of(
        [np.flatnonzero(needed <= count) for count in counts[representatives]]
    )
