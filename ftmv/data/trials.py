"""Trials as a view of the user's array, so that folds share data and work."""

import math
import operator
from collections.abc import Callable, Hashable, Iterator
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from ftmv.data.dependence import Dependence
from ftmv.data.fold_statistics import FoldStatistics
from ftmv.data.memo import Memo
from ftmv.data.memory import require_memory
from ftmv.data.places import Places
from ftmv.data.source import Source
from ftmv.errors import InputError
from ftmv.solvers.arrays import views
from ftmv.solvers.compile.jit import Array, as_input
from ftmv.solvers.linear.kernels import spread

# Up to this many trials (128 MB of inner products), one matrix serves all their subsets.
_MAX_POOLED_TRIALS = 4096
# Features that are copied at a time for a product, so that wide data are never copied whole.
_STRIP = 1000
_ATTRIBUTE_FACTS = frozenset({"groups", "subjects", "lengths"})


class Moments(NamedTuple):
    """Count, mean and summed squared deviation: each sets of trials by features."""

    number: Array
    mean: Array
    squares: Array

    def mean_and_deviation(self) -> tuple[Array, Array]:
        """Return the mean and the standard deviation, which is 1 for a constant feature."""
        deviation = np.sqrt(self.squares / np.maximum(self.number - 1, 1))
        deviation[deviation == 0] = 1
        return self.mean, deviation


class Trials:
    """A view of some trials of an array, shifted and scaled only when the values are needed.

    Attributes
    ----------
    shape : tuple of int
        The shape of one trial. Its features are its cells, in column-major order.
    facts : dict of str to ndarray
        What is known of each trial, with trials on the first axis. `groups`, `subjects` and
        `lengths` are also attributes. Others are `blocks`; `samples`, the first and last on one
        axis of time; the `structure`, `recording` and `trial` that a FieldTrip observation is
        from; and those that `ftmv.splits.judgement` adds when it sets `dependence`.
    origin : ndarray of shape (n_trials,)
        Each trial's row in the user's array. Copies of one trial have the same origin.
    frame : dict or None
        The coordinates of the features, such as channel names or an affine.
    selected : Places or None
        Where the features come from, if they are a selection. Read `places`.
    is_scaled : bool
        True once the channel types are on one scale.
    in_fold : bool
        True inside a validator, where a method should keep no more than it needs to test.
    groups_lost : bool
        True if the trials had groups until a subclass changed their number.
    dataset_group : int or None
        The number of the inner list that this dataset came in.
    """

    def __init__(self, array: Array | Source, name: str = "X", private: bool = False) -> None:
        """View `array`; `private` says that nobody else can change it."""
        self.shape: tuple[int, ...] = array.shape[1:]
        self.nfeatures = math.prod(self.shape)
        self.frame: dict[str, Any] | None = None
        self.dataset_group: int | None = None
        self.facts: dict[str, Array] = {}
        self.dependence: Dependence | None = None
        self.origin = self._rows = self._places = np.arange(array.shape[0])
        self.selected: Places | None = None
        self.in_fold = self.groups_lost = self.is_scaled = False
        self._source = array if isinstance(array, Source) else Source(array, name, private)
        self._scaling: tuple[Array, Array] | None = None
        # The view that this one was taken from, which remembers results for all its rows.
        self._pool: Trials | None = None
        self._memo = Memo()
        self._fold_statistics: FoldStatistics | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds these trials alone, and not the array that they are a view of."""
        described = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return Trials, (self.array(), self._source.name, True), described

    def replace(self, **changes: Any) -> "Trials":
        """Return the same view with other attributes, such as `groups`, `shape` or `in_fold`."""
        twin = object.__new__(Trials)
        twin.__dict__ = state = {**vars(self), **changes}
        if _ATTRIBUTE_FACTS.isdisjoint(changes):
            return twin
        return twin.with_facts(
            **{name: state.pop(name) for name in sorted(_ATTRIBUTE_FACTS & changes.keys())}
        )

    def with_facts(self, **changes: Array | None) -> "Trials":
        """Return the same view with these facts set or, where they are None, removed."""
        facts = self.facts | changes
        return self.replace(facts={name: each for name, each in facts.items() if each is not None})

    def take(self, rows: Array) -> "Trials":
        """Return the trials at these NumPy indices."""
        return self.replace(
            _rows=self._rows[rows],
            _places=self._places[rows],
            _pool=self if self._pool is None else self._pool,
            origin=self.origin[rows],
            facts={name: each[rows] for name, each in self.facts.items()},
        )

    @property
    def groups(self) -> Array | None:
        """Each trial's run or subject, as the user named it."""
        return self.facts.get("groups")

    @property
    def subjects(self) -> Array | None:
        """Each trial's dataset, where several were joined to leave one out."""
        return self.facts.get("subjects")

    @property
    def lengths(self) -> Array | None:
        """Each trial's number of time points before it was padded."""
        return self.facts.get("lengths")

    @property
    def lasting_facts(self) -> dict[str, Array]:
        """The facts that still hold for other features of these trials, which are not padded."""
        return self.facts if self.lengths is None else self.with_facts(lengths=None).facts

    @property
    def source(self) -> Source:
        """The array that this is a view of."""
        return self._source

    @property
    def places(self) -> Places:
        """Where each feature lies in the user's trials."""
        return self.selected or Places(self.shape, self.frame or {})

    @property
    def units(self) -> Array:
        """A key for each trial. A split keeps trials with the same key on one side."""
        return self.facts.get("units", self.origin if self.groups is None else self.groups)

    def scaled(self, shift: Array | None, gain: Array | None = None) -> "Trials":
        """Return (trials - shift) * gain; with no shift, the trials as they are."""
        if shift is None:
            return self
        gain = np.ones(self.nfeatures) if gain is None else gain
        if self._scaling is not None:
            old_shift, old_gain = self._scaling
            shift, gain = old_shift + shift / old_gain, old_gain * gain
        return self._detached(_scaling=(np.array(shift, float), np.array(gain, float)))

    def in_blocks(self, testfolds: list[Array]) -> "Trials":
        """Return the view, ready to share sums among the folds that test these rows."""
        rows = [self._rows[each] for each in testfolds]
        return self.replace(_fold_statistics=FoldStatistics.of(self._source, self._rows, rows))

    def kept(self) -> "Trials":
        """Return a view that is safe to keep: later changes to the user's array miss it."""
        view = self if self.in_fold and "inner" in self._memo else self._detached()
        return view.replace(_source=self._source.snapshot(), _fold_statistics=None)

    def apart(self) -> "Trials":
        """Return the view, sharing no products with the other trials that it was taken from."""
        return self._detached()

    def replaced(self, array: Array, name: str = "X") -> "Trials":
        """Return other features of the same trials."""
        other = Trials(array, name, private=True)
        other.origin, other.in_fold = self.origin, self.in_fold
        other.facts, other.dependence = self.lasting_facts, self.dependence
        if other.nfeatures == self.nfeatures:
            other.selected, other.is_scaled = self.selected, self.is_scaled
        if other.shape == (self.nfeatures,):
            other.shape = self.shape
        other.frame = self.frame if other.shape == self.shape else None
        return other

    def select(self, columns: Array) -> "Trials":
        """Return the features at these NumPy indices."""
        if self._scaling is None and self._source.awaits_flattening:
            out = np.ascontiguousarray(self._source.features(columns)[self._rows], float)
        else:
            out = np.empty((len(self), len(columns)))
            views.pick(*self.parts(), np.array(columns, np.intp), out)
        return self.replaced(out, self._source.name).replace(
            shape=(len(columns),), selected=self.places.take(columns), is_scaled=self.is_scaled
        )

    def array(self) -> Array:
        """Return a new float64 array of trials by features."""
        require_memory(
            8 * len(self) * self.nfeatures, "A copy of the trials", "Use fewer features."
        )
        out = np.empty((len(self), self.nfeatures))
        views.gather(*self.parts(), 0, out)
        return out

    def values(self) -> Array:
        """Return what `array` does, but read-only, and without a copy where none is needed."""
        source = self._source
        is_whole = self._scaling is None and np.array_equal(self._rows, np.arange(source.shape[0]))
        if is_whole and source.matrix().dtype == float:
            return source.matrix()
        values = self.array()
        values.flags.writeable = False
        return values

    def transposed(self, spare: int = 0) -> Array:
        """Return a new float64 array of features by trials, and `spare` more rows to fill."""
        out = np.empty((self.nfeatures + spare, len(self)))
        views.transpose(*self.parts(), out)
        return out

    def tensor(self) -> Array:
        """Return a new float64 array of trials, each in its own shape."""
        if self._scaling is None and self._source.array.shape[1:] == self.shape:
            return self._source.array[self._rows].astype(float, copy=False)
        return (
            self.array()
            .reshape(len(self), *self.shape[::-1])
            .transpose(0, *range(len(self.shape), 0, -1))
        )

    def sequences(self) -> list[Array]:
        """Return each trial, with time last and at its own length. They must not be written to."""
        is_plain = self._scaling is None and self._source.array.shape[1:] == self.shape
        trials = [self._source.array[row] for row in self._rows] if is_plain else self.tensor()
        lengths = [None] * len(self) if self.lengths is None else self.lengths
        return [trial[..., :length] for trial, length in zip(trials, lengths, strict=True)]

    def has_nan(self) -> bool:
        """Say whether a value is missing. An infinite one is an error."""
        rows = self._source.rows_with_nan(self.place_name)
        return rows is not None and bool(rows[self._rows].any())

    def place_name(self, feature: int) -> str:
        """Return the place of the feature at this NumPy index, as the user knows it."""
        return self.places.name(feature)

    def absent(self) -> Array | None:
        """Return a mask of the features that are NaN in every one of several trials, if any are."""
        if not self.has_nan() or len(self) < 2 or self.lengths is not None:
            return None
        absent = self.moments().number[0] == 0
        return absent if absent.any() else None

    def type_codes(self) -> Array | None:
        """Return a number for each feature's channel type, if they are still on several scales."""
        if self.is_scaled or not (self.frame or self.selected):
            return None
        return self.places.type_codes()

    def refuse_nan(self, user: str) -> None:
        """Raise an error with the place of the first NaN, if there is one."""
        if self.has_nan():
            place = np.flatnonzero(self._source.rows_with_nan()[self._rows])[:1]  # type: ignore[index]
            feature = np.isnan(self.take(place).array()[0]).argmax()
            raise InputError(
                f"{self._source.name} holds NaN at trial {self.origin[place[0]] + 1}, "
                f"{self.place_name(int(feature))}, and {user} cannot use missing values. Remove "
                "or fill them; ft_mv_naive accepts them."
            )

    def moments(self, sets: Array | None = None, nsets: int = 1, skip_nan: bool = True) -> Moments:
        """Return the moments. Trial i is in set `sets[i]`, or in none if that is -1."""
        if (
            sets is None
            and self._fold_statistics
            and (whole := self._fold_statistics.making_up(self._rows)) is not None
        ):
            shift, gain = self.parts()[2:]
            mean, squares = self._fold_statistics.moments(whole)
            return Moments(
                np.full((1, len(mean)), float(len(self))),
                ((mean - shift) * gain)[None],
                (squares * gain**2)[None],
            )
        sets = np.zeros(len(self), np.intp) if sets is None else np.array(sets, np.intp)
        return Moments(*views.moments(*self.parts(), sets, nsets, skip_nan and self.has_nan()))

    def is_constant(self) -> Array:
        """Return a mask of the features that have one value, or only NaN."""
        source = self._source
        if source.awaits_flattening and np.array_equal(self._rows, np.arange(source.shape[0])):
            return source.is_constant()
        return self.moments().squares[0] == 0

    def mean(self) -> Array:
        """Return each feature's mean."""
        return self.moments().mean[0]

    def mean_and_scatter(self) -> tuple[Array, Array]:
        """Return the mean, and the products of the centred features: features by features."""
        mean, scatter = self.mean(), self.shared_scatter()
        if scatter is None:
            centred = self.scaled(mean).array()
            scatter = centred.T @ centred
        return mean, scatter

    def products(self) -> Array:
        """Return the products of the features as they are: features by features."""
        mean, scatter = self.mean_and_scatter()
        return scatter + len(self) * np.outer(mean, mean)

    def shared_scatter(self) -> Array | None:
        """Return the products of the centred features if other folds share the work, else None."""
        if not (self._fold_statistics and self._fold_statistics.has_room_for_scatter):
            return None
        whole = self._fold_statistics.making_up(self._rows)
        scatter = None if whole is None else self._fold_statistics.scatter(whole)
        if scatter is not None and self._scaling is not None:
            scatter *= self._scaling[1]
            scatter *= self._scaling[1][:, None]
        return scatter

    def shared_products(self, Y: Array) -> Array | None:
        """Return Yᵀ times the centred features if other folds share the work, else None."""
        if not (self._fold_statistics and self._fold_statistics.has_room_for(Y.shape[1])):
            return None
        whole, gain = self._fold_statistics.making_up(self._rows), self.parts()[3]
        return (
            None
            if whole is None
            else self._fold_statistics.products_with(whole, self._rows, Y) * gain
        )

    def times(self, weights: Array) -> Array:
        """Return trials @ weights."""
        if weights.ndim > 1:
            out = np.empty((len(self), weights.shape[1]))
            if out.size:
                views.times_matrix(*self.parts(), as_input(weights), out)
            return out
        return views.times(*self.parts(), np.array(weights, float))

    def weighted_sum(self, weights: Array) -> Array:
        """Return trialsᵀ @ weights."""
        if weights.ndim > 1:
            out = np.empty((self.nfeatures, weights.shape[1]))
            for columns, strip in self.strips():
                np.matmul(strip.T, weights, out=out[columns])
            return out
        return views.weighted_sum(*self.parts(), np.array(weights, float))

    def strips(self) -> Iterator[tuple[slice, Array]]:
        """Yield some features at a time, and their values, which the next ones overwrite."""
        parts, room = self.parts(), np.empty((len(self), min(self.nfeatures, _STRIP)))
        for start in range(0, self.nfeatures, _STRIP):
            views.gather(*parts, start, room)
            yield slice(start, start + _STRIP), room[:, : self.nfeatures - start]

    def inner(self, other: "Trials | None" = None) -> Array:
        """Return a new array of inner products with `other`, or with these trials themselves."""
        columns = self if other is None else other
        require_memory(
            24 * len(self) * len(columns),
            f"The kernel matrix of {len(columns)} trials",
            "Use fewer trials.",
        )
        if self._shares_inner(columns):
            return views.entries(self._pooled("inner", Trials._gram), self._places, columns._places)
        if other is None:
            return self._gram()
        pairs = zip(self.strips(), other.strips(), strict=True)
        return reduce(operator.iadd, (ours @ theirs.T for (_, ours), (_, theirs) in pairs))

    def inner_near_origin(self) -> tuple[Array, Array | None]:
        """Return inner products for a method that centres, and the point that was taken as 0.

        That is None, and the products are shared between folds, unless the trials lie so far out
        that their differences would be rounded away.
        """
        inner = self.inner()
        level, variance = spread(inner)
        if variance > 1e-5 * level:
            return inner, None
        mean = self.mean()
        return self.scaled(mean).inner(), mean

    def squared_norms(self) -> Array:
        """Return each trial's inner product with itself."""
        if "inner" in self._memo:
            return self._pooled("inner", Trials._gram).diagonal()[self._places]
        values = self.array()
        return np.einsum("ij,ij->i", values, values)

    def per_trial(self, key: Hashable, compute: Callable[["Trials"], Array]) -> tuple[Array, Array]:
        """Return `compute(pool)` and these trials' rows in it. It is computed once for all folds.

        The pool holds test trials too, so row i of the result must depend on trial i alone.
        """
        return self._pooled(key, compute), self._places

    def has_per_trial(self, key: Hashable) -> bool:
        """Say whether `per_trial` already holds this result."""
        return key in self._memo

    def _pooled(self, key: Hashable, compute: Callable[["Trials"], Array]) -> Array:
        return self._memo(key, lambda: compute(self if self._pool is None else self._pool))

    def _shares_inner(self, other: "Trials") -> bool:
        if other._memo is not self._memo:
            return False
        # A view that is its own pool has no other fold to share with.
        return (
            "inner" in self._memo if self._pool is None else len(self._pool) <= _MAX_POOLED_TRIALS
        )

    def _gram(self) -> Array:
        out = np.zeros((len(self), len(self)))  # NumPy asks for huge pages; numba does not.
        views.gram(*self.parts(), out)
        return out

    def _detached(self, **changes: Any) -> "Trials":
        return self.replace(_pool=None, _places=np.arange(len(self)), _memo=Memo(), **changes)

    def parts(self) -> tuple[Array, Array, Array, Array]:
        """Return (matrix, rows, shift, gain): the trials are (matrix[rows] - shift) * gain."""
        p = self.nfeatures
        scaling = self._scaling or self._source.memo("identity", lambda: (np.zeros(p), np.ones(p)))
        return self._source.matrix(), self._rows, scaling[0], scaling[1]
