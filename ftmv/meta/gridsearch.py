"""Choosing options by inner validation."""

import itertools
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ftmv import checks
from ftmv.base.analysis import ft_mv_analysis, steps_of
from ftmv.base.families import ft_mv_meta
from ftmv.base.method import Model, ft_mv_method
from ftmv.base.options import learned, option
from ftmv.base.protocol import children_are_threadsafe, has_option, respond
from ftmv.data.inputs import for_each
from ftmv.data.outputs import Outputs
from ftmv.data.stored import stored
from ftmv.engine.batch import Batch
from ftmv.engine.pipeline import run_batch
from ftmv.errors import IllPosedError, InputError, unknown_name
from ftmv.metrics.aggregation import best_first
from ftmv.metrics.predictions import metric_for
from ftmv.results.result import Result
from ftmv.solvers.compile.jit import Array
from ftmv.spaces.dimension import Dimension
from ftmv.splits.subjects import leaves_datasets_out, pooled
from ftmv.validation import analysis
from ftmv.validation.crossvalidator import as_validator, ft_mv_crossvalidator
from ftmv.validation.scoring import score_many

MAX_SETTINGS = 100_000


def _as_names(value: Any, name: str) -> Any:
    if not all(
        isinstance(each, str) for each in (value if isinstance(value, list | tuple) else [value])
    ):
        raise checks.must_be(name, "an option's name or a list of them", value)
    return value


class ft_mv_gridsearch(ft_mv_meta):
    """Validates each setting of some options, and trains the best on all trials.

    mva : the method or pipeline. Afterwards, the best setting, trained.
    vars : an option's name, or a list of names.
    vals : its values, or a list of values for each name.
    mvidx : each name's step in the pipeline, from 1; needed only if several steps have it.
    validator : gives the folds and the metric; its own mva is not used.

    Training sets `configs` (a row a setting), `results` (their scores), `optimum` (the best row,
    from 1; the first of equals) and `best` (its values, by name).

    >>> from ftmv import datasets, ft_mv_svm
    >>> d = datasets.simulate_digits()
    >>> grid = ft_mv_gridsearch(mva=ft_mv_svm(), vars="C", vals=[1, 10, 100]).train(d["X"], d["Y"])
    >>> grid.results.shape, list(grid.best)
    ((3,), ['C'])
    """

    vars: Any = option(default=None, check=checks.optional(_as_names))
    vals: Any = None
    mvidx: Any = option(default=None, check=checks.optional(checks.indices))
    validator: Any = option(
        default=ft_mv_crossvalidator(), check=checks.optional(as_validator, ft_mv_crossvalidator())
    )
    configs: Array = learned()
    results: Array = learned()
    optimum: float = learned()
    best: dict[str, Any] = learned()

    _container = _validates = _loops_over_labelings = True
    threadsafe = property(children_are_threadsafe)
    # The values that are tried may be feature numbers.
    feature_options = ("vars",)

    # Whether several datasets were joined, to train one model on all.
    _pooled: bool = stored("pooled", False)
    _chance: float = stored("chance", np.nan)
    _dependence: Any = stored("dependence", ())

    independence = property(analysis.independence)
    _facts = analysis.facts
    __str__ = analysis.finding

    @property
    def result(self) -> Result:
        """`results`, along the axis 'candidate'. The best score is optimistic, as it was chosen."""
        self._require_trained("has no result")
        rows = self.configs.reshape(len(self.results), -1)
        labels = [
            ", ".join(f"{k}={v}" for k, v in zip(self.best, row, strict=True)) for row in rows
        ]
        metric = metric_for(self.validator.metric, self.classes is not None)
        facts = self._facts(self.validator, self._supplied()) | {"best": self.best}
        axis = Dimension("candidate", np.array(labels))
        scale = metric.name, self._chance, metric.sign
        return Result(self.results.copy(), (axis,), *scale, facts=facts)

    @property
    def is_affine(self) -> bool:
        """Only the chosen setting tells, as the grid may vary anything."""
        return self._is_trained() and all(step.is_affine for step in steps_of(self.mva))

    def model(self) -> Model:
        """Return the best setting's model."""
        self._require_trained("has no model")
        return self.mva.model()

    def _pictures(self) -> dict[str, Any]:
        from ftmv.meta.pictures import grid_pictures

        return grid_pictures(self)

    def _fit(self, X: Any, Y: Any) -> None:
        names, places, values, grid, candidates = self._grid()
        is_several = isinstance(X, list)
        X, Y = pooled(self.validator.options(), self._supplied(), X, Y)
        self._pooled = is_several and not isinstance(X, list)
        scores = score_many(self.validator, candidates, X, Y, "grid search")
        statistic, splits = scores.problems.statistic, scores.problems.splits
        self.results, self._dependence = scores.value[:, 0, 0], splits.dependence
        self._chance = statistic.chance_level(splits)
        chosen = best_first(self.results, scores.sign)[0]
        self.configs = _as_table(
            [[each[i] for each, i in zip(values, row, strict=True)] for row in grid]
        )
        self.optimum = float(checks.shown(chosen))
        keys = [
            name if names.count(name) == 1 else f"{name}{place + 1}"
            for name, place in zip(names, places, strict=True)
        ]
        self.best = {key: each[i] for key, each, i in zip(keys, values, grid[chosen], strict=True)}
        if self.verbose:
            print(
                f"best of {len(grid)} settings: {self.best}, {statistic.name} "
                f"{self.results[chosen]:.4g}"
            )
        self.mva = ft_mv_analysis(candidates[chosen]).train(
            X, for_each(Y, lambda design: design.for_validator())
        )
        self.classes = self.mva.classes

    def _grid(self) -> tuple[list[str], list[int], list[list[Any]], list[Any], list[Any]]:
        """Return the names, their steps and values; and each setting's indices and pipeline."""
        steps = steps_of(self._supplied())
        if self.vars is None or checks.is_empty(self.vals):
            raise InputError(
                "ft_mv_gridsearch needs vars and vals, as in vars='C', vals=[1, 10, 100]."
            )
        names = [self.vars] if isinstance(self.vars, str) else list(self.vars)
        places, values = self._places(names, steps), self._values(names)
        # The first name varies fastest.
        grid = [
            row[::-1] for row in itertools.product(*(range(len(each)) for each in values[::-1]))
        ]
        return names, places, values, grid, _candidates(steps, names, places, values, grid)

    def _batch(self, batch: Batch) -> Outputs | None:
        """Choose for all subsets in one validation, then train each choice on its subsets."""
        if batch.subsets is None or self.verbose or leaves_datasets_out(self.validator.options()):
            return None
        candidates, parts = self._grid()[-1], []
        for a in range(len(batch.Y)):
            own = replace(batch, Y=batch.Y[[a]])
            try:
                scores = score_many(
                    self.validator, candidates, own.train, own.design(0), subsets=batch.subsets
                )
            except IllPosedError:
                return None
            if np.isnan(scores.value).all(axis=0).any():
                return None
            chosen = np.array([best_first(each, scores.sign)[0] for each in scores.value[:, 0].T])
            kinds = [np.flatnonzero(chosen == c) for c in np.unique(chosen)]
            each = [
                run_batch(
                    [candidates[chosen[kind[0]]]], replace(own, subsets=batch.subsets.take(kind))
                )
                for kind in kinds
            ]
            order = np.argsort(np.concatenate(kinds))
            joined = Outputs.rearranged(each, partial(np.concatenate, axis=2))
            parts.append(joined.at(slice(None), slice(None), order))
        return Outputs.rearranged(parts, partial(np.concatenate, axis=1))

    def _outputs(self, X: Any) -> Any:
        if isinstance(X, list) and self._pooled:
            return [respond(self.mva, each) for each in X]
        return respond(self.mva, X)

    def _places(self, names: list[str], steps: list[ft_mv_method]) -> list[int]:
        """Return the NumPy index of each name's step."""
        if self.mvidx is not None:
            places = checks.positions(self.mvidx, len(steps), "mvidx", "steps").tolist()
            if len(places) not in (1, len(names)):
                raise InputError(
                    f"mvidx has {len(places)} entries, but vars has {len(names)}. Give a step for "
                    "each."
                )
            return places * (len(names) // len(places))
        places = []
        for name in names:
            owners = [s for s, step in enumerate(steps) if has_option(step, name)]
            if not owners:
                raise unknown_name(
                    f"option of {self.mva.name()}",
                    name,
                    {n for step in steps for n in step.options()},
                )
            if len(owners) > 1:
                raise InputError(
                    f"Steps {[s + 1 for s in owners]} all have the option {name!r}. Choose one "
                    "with mvidx."
                )
            places += owners
        return places

    def _values(self, names: list[str]) -> list[list[Any]]:
        """Return each name's values: as given for one name, sorted for several."""
        lists = _as_list(self.vals)
        if len(names) == 1:
            is_wrapped = (
                len(lists) == 1
                and not isinstance(self.vars, str)
                and isinstance(lists[0], list | tuple | range | np.ndarray)
            )
            return [_as_list(lists[0]) if is_wrapped else lists]
        values = [_as_list(each) for each in lists]
        if len(values) != len(names) or not all(values):
            raise InputError(
                f"vars has {len(names)} names, so vals must be {len(names)} lists of values."
            )
        count = np.prod([len(each) for each in values], dtype=float)
        if count > MAX_SETTINGS:
            raise InputError(
                f"The grid has {count:.0f} settings; the limit is {MAX_SETTINGS}. Use fewer values."
            )
        return [
            sorted(each) if _are_numbers(each) or all(isinstance(v, str) for v in each) else each
            for each in values
        ]


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return (
            values.ravel().tolist() if values.size == max(values.shape, default=1) else list(values)
        )
    return list(values) if isinstance(values, list | tuple | range) else [values]


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, int | float | np.number) for value in values)


def _as_table(rows: list[list[Any]]) -> Array:
    table = np.empty((len(rows), len(rows[0])), object)
    for i, j in np.ndindex(table.shape):
        table[i, j] = rows[i][j]
    table = table.astype(float) if _are_numbers(table.ravel().tolist()) else table
    return table[:, 0] if table.shape[1] == 1 else table


def _candidates(
    steps: list[ft_mv_method],
    names: list[str],
    places: list[int],
    values: list[list[Any]],
    grid: list[tuple[int, ...]],
) -> list[list[ft_mv_method]]:
    """Return a pipeline a setting. Equal steps are one object, which the engine trains once."""
    made: dict[tuple[Any, ...], ft_mv_method] = {}

    def configured(s: int, row: tuple[int, ...]) -> ft_mv_method:
        settings = tuple((v, row[v]) for v, place in enumerate(places) if place == s)
        if (s, settings) not in made:
            made[s, settings] = step = steps[s].fresh()
            for v, i in settings:
                setattr(step, names[v], values[v][i])
        return made[s, settings]

    return [[configured(s, row) for s in range(len(steps))] for row in grid]
