"""Many sets of features, stored as one array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ftmv.data.trials import Trials
from ftmv.solvers.compile.jit import Array
from ftmv.solvers.compile.subsets import joined


@dataclass(frozen=True)
class Subsets:
    """Set s holds the NumPy indices `columns[bounds[s]:bounds[s + 1]]`.

    `shapes`, if given, has a row a set: the shape of its trials, if it lacks none of its cells.
    """

    bounds: Array
    columns: Array
    shapes: Array | None = None

    @classmethod
    def of_sizes(cls, sizes: Array, columns: Array) -> "Subsets":
        """Cut `columns` into consecutive sets."""
        bounds = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=bounds[1:])
        return cls(bounds, columns.astype(np.int32, copy=False))

    @classmethod
    def of(cls, sets: Sequence[Array]) -> "Subsets":
        """Join a list of index vectors."""
        return cls.of_sizes(np.array([len(each) for each in sets]), np.concatenate(sets))

    @classmethod
    def of_rows(cls, matrix: Any) -> "Subsets":
        """Return the columns that are marked in each row of a CSR matrix."""
        matrix.sort_indices()
        return cls.of_sizes(np.diff(matrix.indptr), matrix.indices)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, s: int) -> Array:
        return self.columns[self.bounds[s] : self.bounds[s + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self[s] for s in range(len(self)))

    @property
    def sizes(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def shape(self, s: int) -> tuple[int, ...]:
        """Return the shape of a trial that is cut to set s."""
        size = len(self[s])
        is_whole = self.shapes is not None and self.shapes[s].prod() == size
        return tuple(self.shapes[s].tolist()) if is_whole else (size,)  # type: ignore[index]

    def cut(self, trials: Trials, s: int) -> Trials:
        """Return the trials with the features of set s."""
        return trials.select(self[s]).replace(shape=self.shape(s))

    def between(self, start: int, stop: int) -> "Subsets":
        """Return the sets from `start` up to `stop`."""
        bounds = self.bounds[start : stop + 1]
        shapes = None if self.shapes is None else self.shapes[start:stop]
        return Subsets(bounds - bounds[0], self.columns[bounds[0] : bounds[-1]], shapes)

    def take(self, chosen: Array) -> "Subsets":
        """Return the sets at these NumPy indices."""
        columns = joined(self.bounds, self.columns, np.array(chosen, np.int64))
        shapes = None if self.shapes is None else self.shapes[chosen]
        return replace(Subsets.of_sizes(self.sizes[chosen], columns), shapes=shapes)

    def without(self, unwanted: Array) -> "Subsets":
        """Return the same sets, less the features where the mask `unwanted` is true."""
        keep = ~unwanted[self.columns]
        dropped = np.searchsorted(np.flatnonzero(~keep), self.bounds)
        return Subsets(self.bounds - dropped, self.columns[keep], self.shapes)

    def compacted(self, nfeatures: int) -> tuple[Array, "Subsets"]:
        """Return the features in use, and the sets as indices among those."""
        used = np.zeros(nfeatures, bool)
        used[self.columns] = True
        places = np.cumsum(used, dtype=np.int32) - 1
        return np.flatnonzero(used), replace(self, columns=places.take(self.columns))

    def pieces(self, cost: Array, budget: float) -> list[tuple[int, int]]:
        """Return consecutive ranges of sets, each of about `budget` in summed `cost`."""
        if cost.sum() < budget:
            return [(0, len(self))]
        alone = cost >= budget
        shared = np.where(alone, 0, cost)
        piece = (np.cumsum(shared) - shared) // budget
        ends = (np.diff(piece) > 0) | alone[1:] | alone[:-1]
        return list(pairwise([0, *(np.flatnonzero(ends) + 1).tolist(), len(self)]))
