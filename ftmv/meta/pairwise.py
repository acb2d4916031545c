"""What the methods share that split many classes into two-class problems."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ftmv import checks
from ftmv.base.analysis import steps_of
from ftmv.base.families import ft_mv_meta
from ftmv.base.method import Model
from ftmv.base.options import Deferred, learned, option
from ftmv.base.protocol import children_are_threadsafe, is_trained, respond, solve_each, solves_each
from ftmv.data.memory import require_memory
from ftmv.data.outputs import Outputs
from ftmv.data.stored import stored
from ftmv.data.targets import Design, as_indices
from ftmv.data.trials import Trials
from ftmv.engine.batch import Batch
from ftmv.engine.pipeline import check_scorable, run_batch
from ftmv.engine.two_class_problems import TwoClassModels, TwoClassProblems
from ftmv.errors import InputError
from ftmv.meta.combining import combined
from ftmv.parallel.threads import stop_if_unwanted
from ftmv.solvers.compile.jit import Array
from ftmv.spaces.subsets import Subsets

_TWO = np.array([1.0, 2.0])
# With fewer problems, training each costs less than compiling their loop once.
_FEWEST_TOGETHER = 10
_VALUES_AT_ONCE = 2**16


class Pairwise(ft_mv_meta):
    """Trains a copy of `mva` on each two-class problem, and joins their outputs."""

    combfun: Any = option(default=None, check=checks.optional(checks.function))
    init: int | None = option(default=1, check=checks.seed)
    nclasses: int = learned()

    kind = "classifier"
    two_classes = False
    missing = own_units = absent_classes = _holds_trained = _loops_over_labelings = True
    _deferred = ("mva",)
    _earlier: int = stored("earlier", 0)
    _seen: Array = stored("seen")

    @property
    def online(self) -> bool:
        return self._all_online()

    @property
    def threadsafe(self) -> bool:
        return self.combfun is None and children_are_threadsafe(self)

    def model(self) -> Model:
        """Return each problem's list of arrays, and each one's list of descriptions."""
        return self._members_models()

    def _sides(self, codes: Array, nclasses: int, earlier: int) -> Subsets:
        """Return the rows of each problem's first class and of its second, in turn.

        `earlier` counts the trials that an online method has had before these.
        """
        raise NotImplementedError

    def _count(self, nclasses: int) -> int:
        """Return the number of problems."""
        raise NotImplementedError

    def _tally(self, outputs: Outputs, problems: Array, nclasses: int) -> Array:
        """Return the votes and margins that these problems give, as 2 x classes x ... x trials.

        `outputs` has the problems on its first axis.
        """
        raise NotImplementedError

    def _scores(self, votes: Array, margins: Array) -> Array:
        """Return `decision`, given the sums of `_tally`."""
        return margins

    def _for_combfun(self, tests: list[Array]) -> list[Array]:
        return tests

    def _fit(self, X: Trials, Y: Design) -> None:
        nclasses, count = len(Y.classes), self._count(len(Y.classes))
        self._check_members()
        require_memory(
            count * (8 * X.nfeatures + 24 * len(X) / nclasses),
            f"{self.name()} for {nclasses} classes",
            "Use a method that takes many classes, such as ft_mv_lda.",
        )
        if self.nclasses is None:
            self.nclasses, self.mva = nclasses, [self._supplied()] * count
            self._earlier, self._seen = 0, np.zeros(nclasses, bool)
        # The copies would otherwise each keep their trials.
        codes, X = Y.codes, X.replace(in_fold=True)
        problems = Problems.of(self._sides(codes, nclasses, self._earlier), self.online)
        models = None
        if self._may_solve_together(count):
            models = self._solved_together(X := X.kept(), problems)
        if models is not None and models.are_solved:
            self.mva = Deferred(_trained, self.mva, X, problems, models=models)
        else:
            self.mva = _trained(self.mva, X, problems)
        self._seen = self._seen | _occur(codes, nclasses)
        self._earlier += len(X)

    def _outputs(self, X: Trials) -> Outputs:
        if isinstance(held := vars(self)["mva"], Deferred):
            each = _by_models(held.keywords["models"], held.args[2].numbers, X, self.nclasses)
            return self._joined(each, self._seen, (len(X),))
        answers = ((m, _answer(member, X)) for m, member in enumerate(held) if is_trained(member))
        if self.combfun is None:
            return self._joined(_stacked(answers, len(X), self.nclasses), self._seen, (len(X),))
        outputs = dict(answers)
        joined = self._joined(
            _stacked(outputs.items(), len(X), self.nclasses), self._seen, (len(X),)
        )
        tests = [
            outputs[m].test if m in outputs else np.zeros((len(X), 2)) for m in range(len(held))
        ]
        test = combined(self.combfun(self._for_combfun(tests)), len(X))
        return Outputs(test, joined.decision if test.shape == joined.test.shape else None)

    def _batch(self, batch: Batch) -> Outputs | None:
        if self.combfun is not None:
            return None
        self._check_members()
        parts = [self._on_labeling(batch, codes) for codes in as_indices(batch.Y[..., 0])]
        return Outputs.combined(parts, lambda each: np.concatenate(each, axis=1))

    def _on_labeling(self, batch: Batch, codes: Array) -> Outputs:
        """Loop over the subsets or over the problems, whichever are fewer; the rest is batched."""
        nclasses, subsets, ntest = batch.nclasses, batch.subsets, len(batch.test)
        problems = Problems.of(self._sides(codes, nclasses, 0), self.online)
        seen, nsubsets = _occur(codes, nclasses), 1 if subsets is None else len(subsets)
        if self._may_solve_together(self._count(nclasses)) and nsubsets < len(problems.numbers):
            parts = []
            for s in range(nsubsets):
                cut = (
                    batch
                    if subsets is None
                    else replace(batch, trials=subsets.cut(batch.trials, s))
                )
                if (
                    cut.test.has_nan()
                    or (models := self._solved_together(cut.train, problems)) is None
                ):
                    break
                each = _by_models(models, problems.numbers, cut.test, nclasses)
                parts.append(self._joined(each, seen, (ntest,)))
            else:
                return Outputs.combined(parts, lambda each: np.array(each)[None, None])
        steps = steps_of(self._supplied())
        answers = (
            (
                m,
                run_batch(
                    [steps], replace(batch.trained_on(rows), Y=y[None, :, None], classes=_TWO)
                ),
            )
            for m, rows, y in problems.each()
        )
        stacks = _stacked(answers, nsubsets * ntest, nclasses)
        return self._joined(stacks, seen, (1, 1, nsubsets, ntest))

    def _may_solve_together(self, count: int) -> bool:
        *earlier, last = steps_of(self._supplied())
        is_able = solves_each(last) and not (earlier or self.online or self.combfun)
        return count >= _FEWEST_TOGETHER and is_able

    def _solved_together(self, X: Trials, problems: "Problems") -> TwoClassModels | None:
        if not problems.numbers.size:
            return None
        return solve_each(steps_of(self._supplied())[0], X, problems.sides)

    def _joined(
        self, stacks: Iterable[tuple[Array, Outputs]], seen: Array, shape: tuple[int, ...]
    ) -> Outputs:
        """Count the votes of a few problems at a time, so that memory is not cubic in classes."""
        sums = np.zeros((2, len(seen), *shape))
        with np.errstate(invalid="ignore"):
            for problems, outputs in stacks:
                stop_if_unwanted()
                sums += self._tally(outputs, problems, len(seen))
            votes, margins = np.ascontiguousarray(np.moveaxis(sums, 1, -1))
            scores = self._scores(votes, margins)
        total = (votes @ np.ones(len(seen)))[..., None]
        unclaimed = total == 0
        test = np.where(unclaimed, seen / np.count_nonzero(seen), votes / (total + unclaimed))
        return Outputs(test, np.where(seen, scores, -np.inf))

    def _check_members(self) -> None:
        if self._supplied().kind != "classifier":
            raise InputError(
                f"{self.name()} needs a classifier, but its mva is {self._supplied().name()}."
            )


def margin_of(outputs: Outputs) -> Array:
    """Return how much a two-class method favours its second class."""
    if outputs.margins is not None:
        return outputs.margins
    return (outputs.decision[..., 1] - outputs.decision[..., 0]) / 2


class Problems(NamedTuple):
    """The two-class problems that can be trained: their NumPy indices among all, and their rows."""

    numbers: Array
    sides: TwoClassProblems

    @classmethod
    def of(cls, sides: Subsets, is_online: bool) -> "Problems":
        """Keep those with trials of both classes or, for an online method, of either."""
        sizes = sides.sizes.reshape(-1, 2)
        kept = sizes.any(axis=1) if is_online else sizes.all(axis=1)
        sides = sides if kept.all() else sides.take(np.flatnonzero(kept.repeat(2)))
        return cls(np.flatnonzero(kept), TwoClassProblems(sides.bounds, sides.columns))

    def each(self) -> Iterator[tuple[int, Array, Array]]:
        """Yield a problem's index, its rows in their own order, and their labels 1 and 2."""
        bounds, rows = self.sides
        for m, start, middle, stop in zip(
            self.numbers, bounds[:-1:2], bounds[1::2], bounds[2::2], strict=True
        ):
            order = rows[start:stop].argsort()
            yield m, rows[start:stop][order], 1.0 + (order >= middle - start)


def _trained(members: list[Any], X: Trials, problems: Problems, models: Any = None) -> list[Any]:
    """Train each problem's member. `models` rides along, and answers until they are wanted."""
    members = list(members)
    for m, rows, labels in problems.each():
        stop_if_unwanted()
        members[m] = members[m].train(X.take(rows), Design.of_codes(labels, _TWO))
    return members


def _answer(member: Any, X: Trials) -> Outputs:
    outputs = respond(member, X)
    if not (isinstance(outputs, Outputs) and outputs.margins is not None):
        check_scorable(outputs, member, 2)
    return outputs


def _at_once(nvalues: int, nclasses: int) -> int:
    """Return how many problems to count at a time: the sums take as much as `nclasses` do."""
    return max(2 * nclasses, _VALUES_AT_ONCE // max(nvalues, 1))


def _stacked(
    answers: Iterable[tuple[int, Outputs]], nvalues: int, nclasses: int
) -> Iterator[tuple[Array, Outputs]]:
    answers = iter(answers)
    while some := dict(islice(answers, _at_once(nvalues, nclasses))):
        yield np.array(list(some)), Outputs.rearranged(list(some.values()), np.array)


def _by_models(
    models: TwoClassModels, numbers: Array, U: Trials, nclasses: int
) -> Iterator[tuple[Array, Outputs]]:
    step = _at_once(len(U), nclasses)
    return zip(
        np.split(numbers, range(step, len(numbers), step)), models.outputs(U, step), strict=True
    )


def _occur(codes: Array, nclasses: int) -> Array:
    return np.bincount(codes + 1, minlength=nclasses + 1)[1:] > 0
