"""The array behind a view of trials."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ftmv.data.memo import Memo
from ftmv.data.memory import require_memory
from ftmv.data.places import Places
from ftmv.errors import InputError
from ftmv.solvers.compile.jit import Array

# Squares of values between these stay within float64.
_LEAST, _GREATEST = 1e-150, 1e150
_BYTES_A_COPY = 2**23


class Source:
    """An array of float32 or float64, trials first, that is never written to."""

    def __init__(self, array: Array, name: str, private: bool) -> None:
        self.array, self.name, self.private, self.memo = array, name, private, Memo()
        self.shape = array.shape

    def __reduce__(self) -> tuple[Any, ...]:
        # A read-only array need not be copied out of the bytes that it travels in.
        array = self.array.view()
        array.flags.writeable = False
        return Source, (array, self.name, True)

    def matrix(self, each: Callable[..., Iterable[Any]] = map) -> Array:
        """Return trials by features, row-major and read-only. `each` may share out a copy."""
        return self.memo("matrix", lambda: self._flatten(each))

    def _flatten(self, each: Callable[..., Iterable[Any]]) -> Array:
        reversed_axes = self.array.transpose(0, *range(self.array.ndim - 1, 0, -1))
        if not reversed_axes.flags.c_contiguous:
            require_memory(self.array.nbytes, f"Flattening {self.name}", "Use fewer features.")
            source, reversed_axes = reversed_axes, np.empty(reversed_axes.shape, self.array.dtype)
            # Only trials that lie apart in memory are copied as quickly in pieces.
            step = max(1, len(source) // (self.array.nbytes // _BYTES_A_COPY + 1))
            step = step if self.array.flags.c_contiguous else len(source)
            pieces = [slice(start, start + step) for start in range(0, len(source), step)]
            list(each(lambda rows: np.copyto(reversed_axes[rows], source[rows]), pieces))
        matrix = np.require(reversed_axes, requirements=["C", "A"]).reshape(len(self.array), -1)
        matrix.flags.writeable = False
        return matrix

    @property
    def awaits_flattening(self) -> bool:
        """Say whether `matrix` would first have to copy the array."""
        return "matrix" not in self.memo and not (
            self.array.ndim == 2 and self.array.flags.c_contiguous
        )

    def features(self, columns: Array) -> Array:
        """Return trials by these features, without flattening the others."""
        cells: Any = np.unravel_index(columns, self.shape[1:], order="F")
        return self.array[:, *cells]

    def is_constant(self) -> Array:
        """Return a mask of the features that have one value, or only NaN, in all trials."""
        return ~(np.fmax.reduce(self.array) > np.fmin.reduce(self.array)).ravel("F")

    @property
    def is_on_disk(self) -> bool:
        """Say whether `array` would first have to be read."""
        return False

    def hold(self, columns: Array) -> None:
        """Learn that only these features will be needed. An array in memory gains nothing."""

    def rows_with_nan(self, place: Callable[[int], str] | None = None) -> Array | None:
        """Return a mask of the trials that hold NaN, or None.

        An infinite value is an error, in which `place` names the feature.
        """
        return self.memo("nan", lambda: self._find_nan(place))

    def _find_nan(self, place: Callable[[int], str] | None) -> Array | None:
        with np.errstate(all="ignore"):
            flat = self.array.ravel("K")
            # One pass in BLAS clears nearly all data. With @, it would hold the GIL.
            if not flat.size or flat.size * _LEAST**2 < float(np.dot(flat, flat)) < np.inf:
                return None
        trial_axes = tuple(range(1, self.array.ndim))
        too_large = np.fmax(
            np.fmax.reduce(self.array, trial_axes), -np.fmin.reduce(self.array, trial_axes)
        )
        if (too_large.astype(float) > _GREATEST).any():
            trial = int(np.nanargmax(too_large))
            feature = int(np.nanargmax(abs(self.array[trial].ravel("F"))))
            where = (place or Places(self.array.shape[1:], {}).name)(feature)
            raise InputError(
                f"{self.name} holds {self.array[trial].ravel('F')[feature]:g} at trial "
                f"{trial + 1}, {where}. Remove that trial or feature, or replace the value."
            )
        if 0 < (largest := float(np.fmax.reduce(too_large, initial=0))) < _LEAST:
            raise InputError(
                f"The largest value of {self.name} is {largest:g}, and such values vanish when "
                f"they are squared. Give it in a unit in which it is above {_LEAST:g}."
            )
        found = np.isnan(self.array.max(trial_axes))
        return found if found.any() else None

    def snapshot(self) -> "Source":
        """Return the values in an array that the user cannot change, copied at most once."""
        if self.private:
            return self
        return self.memo("snapshot", self._copy)

    def has_snapshot(self, other: "Source") -> bool:
        """Say whether `other` is what `snapshot` has returned."""
        return (self.private or "snapshot" in self.memo) and self.snapshot() is other

    def _copy(self) -> "Source":
        matrix = self.matrix()
        return Source(
            matrix.copy() if np.may_share_memory(matrix, self.array) else matrix, self.name, True
        )
