"""A validator's statistic in each neighbourhood: what all maps and their permutations share."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftmv.base.analysis import steps_of
from ftmv.base.intake import counts_features
from ftmv.base.method import ft_mv_method
from ftmv.base.protocol import children, is_container, supplied
from ftmv.data.inputs import as_list, for_each
from ftmv.data.memory import copies_that_fit
from ftmv.engine.generalization import TestTimes
from ftmv.errors import IllPosedError, InputError, size_text
from ftmv.metrics.aggregation import ByFold
from ftmv.metrics.metrics import Metric
from ftmv.parallel.threads import run_tasks
from ftmv.solvers.compile.jit import Array
from ftmv.spaces.dimension import Dimension, point_name
from ftmv.spaces.neighbourhoods import Neighbourhoods
from ftmv.spaces.subsets import Subsets
from ftmv.validation.analysis import only_scores
from ftmv.validation.decoding import Decoding, metric_on, validated
from ftmv.validation.evaluate import evaluate
from ftmv.validation.scoring import score
from ftmv.validation.statistic import Problems
from ftmv.validation.validator import pose


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """Computes a validator's statistic in each of the neighbourhoods.

    Attributes
    ----------
    validator : ft_mv_statistic
        Untrained, and with a fixed seed.
    generalized : int or None
        The NumPy index of the trials' axis along which each decoder is also tested.
    drops_constant : bool
        Leave out the constant features, as well as those that are NaN in every trial.
    outside : ndarray of shape (n_features,), or False
        Marks NaN that stands for no feature, as outside the brain. No option counts it.
    """

    validator: Any
    neighbourhoods: Neighbourhoods
    title: str
    generalized: int | None = None
    drops_constant: bool = False
    outside: Any = False

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        """The axes of the map. One that is generalised comes twice: trained at, then tested at."""
        found: list[Dimension] = []
        for a, axis in enumerate(self.neighbourhoods.axes):
            tested = axis.dimensions if a == self.generalized else ()
            found += [*axis.dimensions, *(d._replace(name=f"test_{d.name}") for d in tested)]
        return tuple(found)

    def scores(self, X: Any, Y: Any, permutations: Array | None = None) -> Array:
        """Return labelings x the map x the statistic's own axes."""
        problems, used = self.pose(X, Y, permutations=permutations)
        return self.spread(score(problems), used)

    def explain_gaps(self, X: Any, problems: Problems, used: Array, values: Array) -> None:
        """Warn of the neighbourhoods that hold data of X and yet have no score in `values`."""
        layout, tested = self.neighbourhoods, tested_axis(self.dimensions)
        gaps = np.isnan(values if tested is None else np.fmax.reduce(values, tested))
        shape = [len(each.labels) for each in layout.dimensions]
        unscored = np.flatnonzero(gaps.reshape(len(layout), -1, order="F")[used].all(axis=1))
        if not unscored.size or as_list(X)[0].in_fold:
            return
        first = unscored[used[unscored].argmin()]
        reason = f"The metric {problems.statistic.name!r} is undefined there."
        if isinstance(problems.statistic, Decoding):
            try:
                validated(problems, (0, 0, first))
            except IllPosedError as error:
                reason = str(error)
        point = np.unravel_index(used[first], shape, order="F")
        place = ", ".join(map(point_name, layout.dimensions, point))
        warnings.warn(
            f"{len(unscored)} of {len(layout)} points have no score, the first at {place}. "
            + reason,
            stacklevel=2,
        )

    def fold_scores(
        self, X: Any, Y: Any, metrics: Sequence[str | Metric], permutations: Array | None = None
    ) -> tuple[list[Array], Array]:
        """Return folds x labelings x the map (x a table) for each metric, and the folds' sizes."""
        problems, used = self.pose(X, Y, permutations=permutations)
        found = (
            metric_on(problems.splits, self.validator, each) if isinstance(each, str) else each
            for each in metrics
        )
        sizes = np.array([len(fold.test) for fold in problems.splits.scored_folds()])
        require_batches(problems, "There are no scores by fold and point", "Read value instead.")
        return self.by_fold(problems, used, ByFold(tuple(found))), sizes

    def by_fold(self, problems: Problems, used: Array, aggregation: Any) -> list[Array]:
        """Return the maps that an aggregation such as ByFold keeps of each fold."""
        statistic = replace(problems.statistic, aggregation=aggregation)
        with self.noting_windows():
            values = np.atleast_3d(evaluate(problems._replace(statistic=statistic)))
        numbers = np.moveaxis(self.spread(values, used), -1, 0)
        splits = problems.splits
        return aggregation.by_metric(numbers, len(splits.scored_folds()), splits.nclasses)

    def pose(self, X: Any, Y: Any, **more: Any) -> tuple[Problems, Array]:
        """Return the problems of the neighbourhoods that hold data, and the indices of those."""
        if self.drops_constant:
            absent = np.logical_and.reduce([each.is_constant() for each in as_list(X)])
        else:
            absent = self.absent(X, "X")
        subsets, order = self.subsets(absent), self.neighbourhoods.order
        used = np.flatnonzero(subsets.sizes) if order is None else order[subsets.sizes[order] > 0]
        if not used.size:
            raise IllPosedError(
                "Every voxel in the spheres is constant or NaN. Check that the mask fits the data."
                if self.drops_constant
                else "X is NaN throughout, so there is nothing to decode."
            )
        subsets = subsets if order is None and len(used) == len(subsets) else subsets.take(used)
        widest = int(subsets.sizes.max())
        X = for_each(X, lambda each: each.replace(selected=each.places._replace(widest=widest)))
        problems = pose(self.validator, X, Y, self.title, subsets=subsets, **more)
        if self.generalized is None:
            return problems, used
        require_batches(
            problems, "Generalisation does not work", "Do without that, or without generalize."
        )
        return problems._replace(test_times=self.test_times(self.generalized, used, absent)), used

    def subsets(self, absent: Array) -> Subsets:
        """Return each neighbourhood's features, without those where the mask `absent` is true."""
        layout, reads_axes = self.neighbourhoods, _reads_axes(self.validator)
        subsets = layout.subsets(absent, reads_axes)
        if not self._keeps_absent(absent):
            return subsets
        whole = layout.subsets(absent & self.outside, reads_axes)
        has_data = subsets.sizes > 0
        kept = Subsets.of_sizes(whole.sizes * has_data, whole.columns[has_data.repeat(whole.sizes)])
        return replace(kept, shapes=whole.shapes)

    def _keeps_absent(self, absent: Array) -> bool:
        """Say whether the steps must leave out such features, as an option counts past them."""
        return (
            not self.drops_constant
            and bool(absent.any())
            and counts_features(supplied(self.validator))
        )

    def test_times(self, axis: int, used: Array, absent: Array) -> TestTimes:
        """Return where each of the `used` neighbourhoods is tested: at all centres of an axis."""
        layout = self.neighbourhoods
        origins, targets = layout.centres(axis)[used], layout.axes[axis].centres
        if self._keeps_absent(absent):
            shape = [-1 if a == axis else n for a, n in enumerate(layout.trial_shape)]
            cells = absent.reshape(shape, order="F")
            absent = (cells & ~cells.all(axis, keepdims=True)).ravel("F")
        return TestTimes(layout.trial_shape, axis, origins, targets, absent)

    def absent(self, X: Any, name: str) -> Array:
        """Return a mask of the features that are NaN in every trial, and refuse other NaN."""
        datasets = as_list(X)
        for source in (each.source for each in datasets):
            # Windows are gathered several times faster from flat trials, which are then remembered.
            if source.awaits_flattening and copies_that_fit(source.array.nbytes, 3) == 3:
                source.matrix(
                    lambda copy, pieces: run_tasks(copy, pieces, len(pieces), len(pieces) > 1)
                )
        if not any(each.has_nan() for each in datasets):
            return np.zeros(datasets[0].nfeatures, bool)
        counts = [each.moments().number[0] for each in datasets]
        absent, first = np.asarray(sum(counts)) == 0, steps_of(supplied(self.validator))[0]
        # A method that holds others leaves NaN to them.
        if first.missing or (is_container(first) and not only_scores(first)):
            return absent
        for d, (trials, count) in enumerate(zip(datasets, counts, strict=True), 1):
            gaps = np.flatnonzero(~absent & (count < len(trials)))[:1]
            if gaps.size:
                trial = trials.origin[np.isnan(trials.select(gaps).array()).argmax()] + 1
                raise InputError(
                    f"{name}{f' of dataset {d}' * (len(datasets) > 1)} holds NaN in trial {trial} "
                    f"at {trials.place_name(gaps[0])}, but not in every trial. Remove those "
                    "trials, or keep only the times and channels that all trials have."
                )
        return absent

    def spread(self, scores: Array, used: Array) -> Array:
        """Turn labelings x `used` neighbourhoods x own axes into labelings x the map x own axes."""
        layout, own = self.neighbourhoods, scores.shape[2:]
        cells = scores.reshape(len(scores), len(used), -1, *own)
        if layout.order is not None or len(used) < len(layout):
            known, cells = cells, np.full((len(cells), len(layout), *cells.shape[2:]), np.nan)
            cells[:, used] = known
        shape = [len(each.labels) for each in layout.dimensions]
        cells = cells.reshape(len(cells), *shape[::-1], *cells.shape[2:])
        cells = np.moveaxis(cells, range(1, len(shape) + 1), range(len(shape), 0, -1))
        tested = tested_axis(self.dimensions)
        if tested is None:
            return cells.squeeze(len(shape) + 1)
        return np.moveaxis(cells, len(shape) + 1, tested + 1)

    @contextmanager
    def noting_windows(self) -> Iterator[None]:
        """A method that finds its trials too short does not know that they are windows."""
        try:
            yield
        except InputError as error:
            if _reads_axes(self.validator):
                widest = size_text(axis.sets.sizes.max() for axis in self.neighbourhoods.axes)
                error.add_note(
                    f"Each trial is cut to windows of at most {widest}. If it needs more, raise "
                    "window (in a cfg, timwin)."
                )
            raise


def tested_axis(dimensions: Sequence[Dimension]) -> int | None:
    """Return the axis of a generalisation's test points, which follows that of its training."""
    names = [each.name for each in dimensions]
    return next((a for a in range(1, len(names)) if names[a] == f"test_{names[a - 1]}"), None)


def require_batches(problems: Problems, refusal: str, advice: str) -> None:
    """Refuse what only decoders that are solved in batches can do."""
    statistic = problems.statistic
    is_decoding = isinstance(statistic, Decoding)
    if (
        obstacle := statistic.obstacle(problems.splits)
        if is_decoding
        else problems.validator.name()
    ):
        raise InputError(f"{refusal} with {obstacle}. {advice}")


def _reads_axes(method: ft_mv_method) -> bool:
    """Say whether a method, or one that it holds, gives each axis of a trial a meaning."""
    return bool(method.shaped or method.sequences) or any(map(_reads_axes, children(method)))
