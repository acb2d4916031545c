"""The batch protocol: what a method is handed, to solve many problems at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftmv.data.targets import Design
from ftmv.data.trials import Trials
from ftmv.parallel.threads import stop_if_unwanted
from ftmv.solvers.compile.jit import Array
from ftmv.spaces.subsets import Subsets

# Arithmetic between two chances to stop: about a tenth of a second.
_OPERATIONS_A_CALL = 4e9


@dataclass(frozen=True)
class Batch:
    """One fold's problems: path values x labelings x subsets.

    A method's `_batch(batch)` returns Outputs with these three axes before trials and columns,
    NaN where a problem has no solution; or None, to leave the batch to the plain loop.
    An earlier step's `_batch_step(batch)` gets subsets without NaN, and one labeling unless it
    ignores labels. It returns the batch of the next step, with as many subsets; or None.

    trials : the training trials, then the test trials.
    Y : labelings x training trials x outputs; a classifier's is 1..K, and a class may be absent.
    classes : a classifier's K labels, else None.
    subsets : the sets of features, or None for one problem with all.
    path : the values of the option that the method names in `path`, else [None].
    test_sets : the test trials are this many sets of one size, such as the same trials at
        several times. A step that uses the statistics of its input must see each set alone.
    """

    trials: Trials
    Y: Array
    classes: Array | None
    subsets: Subsets | None = None
    path: tuple[Any, ...] = (None,)
    test_sets: int = 1

    @property
    def train(self) -> Trials:
        train = self.trials.take(np.arange(self.Y.shape[1]))
        # Products among all trials are worked out once, but many test sets would outweigh that.
        return train if self.test_sets == 1 else train.apart()

    @property
    def test(self) -> Trials:
        return self.trials.take(np.arange(self.Y.shape[1], len(self.trials)))

    def each_test_set(self) -> list[Trials]:
        """Return the test trials, set by set."""
        rows = np.arange(self.Y.shape[1], len(self.trials))
        return [self.trials.take(each) for each in rows.reshape(self.test_sets, -1)]

    @property
    def nclasses(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def design(self, labeling: int) -> Design:
        """Return one labeling of the training trials."""
        return Design.of_codes(self.Y[labeling], self.classes)

    def trained_on(self, rows: Array) -> "Batch":
        """Return the batch with only these of its training trials."""
        kept = np.concatenate([rows, np.arange(self.Y.shape[1], len(self.trials))])
        return replace(self, trials=self.trials.take(kept), Y=self.Y[:, rows])

    def with_subsets(self) -> "Batch":
        """Return the batch with its subsets, or with one of all features if it has none."""
        everything = [np.arange(self.trials.nfeatures)]
        return self if self.subsets is not None else replace(self, subsets=Subsets.of(everything))

    def with_features(self, values: Array, sizes: Array) -> "Batch":
        """Return the batch with new features, of which each subset has so many, side by side."""
        trials = self.trials.replaced(values).replace(
            shape=values.shape[1:], frame=None, selected=None, is_scaled=True
        )
        return replace(self, trials=trials, subsets=Subsets.of_sizes(sizes, np.arange(sizes.sum())))

    def as_folds(self) -> "FoldBatch":
        """Return the same problems, as a batch of one fold."""
        n, total = self.Y.shape[1], len(self.trials)
        Y = np.full((len(self.Y), total, self.Y.shape[2]), np.nan)
        Y[:, :n] = self.Y
        subsets, rows = self.with_subsets().subsets, np.arange(total)[:, None]
        assert subsets is not None
        return FoldBatch(
            self.trials, Y, self.classes, subsets, self.path, np.array([0, n, total]), rows
        )

    def over_subsets(self, solve: Callable[..., Array], *more: Any, centre: bool = False) -> Array:
        """Join `solve(train, test, bounds, columns, *more)` of short chunks, along axis 2.

        `train` and `test` are features by trials, less the training mean if `centre`.
        """
        assert self.subsets is not None
        batch = replace(self, trials=self.trials.scaled(self.train.mean())) if centre else self
        train, test = batch.train.transposed(), batch.test.transposed()
        stretches = _stretches(self.subsets, len(self.path) * len(self.Y), train.shape[1])
        parts = [solve(train, test, some.bounds, some.columns, *more) for some in stretches]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)


@dataclass(frozen=True)
class FoldBatch:
    """The problems of several folds, which can then share work.

    A method's `_batch_folds(batch)` returns what `_batch` does, with the folds' test trials end
    to end; or None, to leave each fold to `_batch`. No test trial may shape its fold's model.

    trials : all trials, without NaN.
    Y : labelings x all trials x outputs. Only training rows may be read.
    classes, subsets, path : as in `Batch`.
    bounds, rows : fold f trains on `rows[bounds[2 * f]:bounds[2 * f + 1]]`, and tests those up to
        `bounds[2 * f + 2]`. `rows` has a column for each trial that a pseudo-trial averages, so
        usually one. A trial may be listed several times.
    """

    trials: Trials
    Y: Array
    classes: Array | None
    subsets: Subsets
    path: tuple[Any, ...]
    bounds: Array
    rows: Array

    @classmethod
    def of_sides(
        cls, trials: Trials, Y: Array, classes: Array | None, subsets: Subsets, sides: list[Array]
    ) -> "FoldBatch":
        """Return the batch, as yet without a path, of each fold's training rows, then test rows."""
        bounds, rows = np.cumsum([0, *map(len, sides)]), np.concatenate(sides, dtype=np.intp)
        return cls(trials, Y, classes, subsets, (), bounds, rows)

    @property
    def nclasses(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def sizes(self) -> Array:
        """Each fold's numbers of training and test rows, of shape (n_folds, 2)."""
        return np.diff(self.bounds).reshape(-1, 2)

    def stretches(self) -> Iterator[Subsets]:
        """Yield the subsets, a few at a time. In between, the job can be stopped."""
        count = len(self.path) * len(self.Y) * len(self.sizes)
        return _stretches(self.subsets, count, int(self.sizes[:, 0].max()))


def _stretches(subsets: Subsets, count: int, n: int) -> Iterator[Subsets]:
    sizes = subsets.sizes.astype(float)
    cost = count * n * (sizes + 30) * (np.minimum(sizes, n) + 30)
    for start, stop in subsets.pieces(cost, _OPERATIONS_A_CALL):
        stop_if_unwanted()
        yield subsets.between(start, stop)
