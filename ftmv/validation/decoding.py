"""Decoding as a statistic: the score of candidate pipelines, solved a fold at a time in batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ftmv.base.analysis import ft_mv_analysis
from ftmv.base.families import joins_datasets
from ftmv.base.protocol import has_batch, loops_over_labelings
from ftmv.data.inputs import for_each
from ftmv.data.outputs import Outputs
from ftmv.data.targets import as_indices
from ftmv.engine.batch import Batch, FoldBatch
from ftmv.engine.folds import may_share_folds, run_folds_at_once
from ftmv.engine.generalization import run_generalization
from ftmv.engine.pipeline import Steps, run_batch
from ftmv.errors import IllPosedError
from ftmv.metrics.aggregation import Aggregation, FoldScore, is_mean_of_folds, mean_of_folds
from ftmv.metrics.metrics import Metric
from ftmv.metrics.predictions import FoldPredictions, chance_level, metric_for
from ftmv.metrics.summary import overall
from ftmv.metrics.vocabulary import vocabulary_for
from ftmv.parallel.chunks import run_chunks
from ftmv.solvers.compile.jit import Array
from ftmv.spaces.subsets import Subsets
from ftmv.splits.class_balance import lack_a_class, undersampled, widest_uneven
from ftmv.splits.splits import Splits
from ftmv.validation.evaluate import (
    VALUES_A_GENERALIZED_CHUNK,
    require_room_for_outputs,
    scores_a_trial,
)
from ftmv.validation.running import on_fold
from ftmv.validation.statistic import Problems, Split, Statistic

Evaluate = Callable[[Problems], Array]
Predict = Callable[[list[Split], list[Array], list[Array]], list[FoldPredictions]]

# Indices and outputs, for each subset and labeling, of the folds that are solved together.
_VALUES_A_CHAIN = 2**18
_PROBLEMS = (slice(None),) * 3


@dataclass(frozen=True, eq=False)
class Decoding(Statistic):
    """Trains each candidate pipeline on each fold, and aggregates its test outputs.

    If there is more than one number for each labeling and subset, a last axis holds them: the
    aggregation's numbers, each for all candidates.

    Attributes
    ----------
    is_subclassed : bool
        The validator is the user's subclass, which may score in its own way.
    pools : bool
        Folds lack a class, so their scores are pooled.
    balanced : dict or None
        Each fold's undersampled training rows, for scores that are pooled.
    shares_folds : bool
        The method is offered a chain of folds at once.
    """

    candidates: Sequence[Steps]
    aggregation: Aggregation
    is_subclassed: bool = False
    nclasses: int = 0
    nfolds: int = 0
    pools: bool = False
    balanced: dict[int, Array] | None = None
    shares_folds: bool = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.aggregation.metric.name

    @property
    def sign(self) -> int:  # type: ignore[override]
        return self.aggregation.metric.sign

    @property
    def coords(self) -> dict[str, Any]:  # type: ignore[override]
        count = self.ncandidates * self.aggregation.size(self.nfolds, self.nclasses)
        return {"number": range(count)} if count > 1 else {}

    @property
    def ncandidates(self) -> int:  # type: ignore[override]
        return len(self.candidates)

    @property
    def shares_labelings(self) -> bool:  # type: ignore[override]
        *earlier, last = self.candidates[0]
        return has_batch(last) and all(step.ignores_labels for step in earlier)

    @property
    def pipeline(self) -> ft_mv_analysis:
        """The first candidate."""
        return ft_mv_analysis(list(self.candidates[0]))

    def workers(self, problems: Problems) -> int:
        if not all(step.threadsafe for steps in self.candidates for step in steps):
            return 0
        return problems.splits.workers(self.candidates[0], problems.widest)

    def chance_level(self, splits: Splits) -> float:
        if splits.timewise:
            return np.nan
        Y, nothing = splits.Y[0], Outputs(np.empty(0))
        # The score is a mean over datasets and columns of labels, and so is its chance.
        if splits.several:
            return float(np.mean(list(map(self.chance_level, splits.each()))))
        if Y.settled and Y.noutputs > 1:
            columns = (splits._replace(Y=[Y.output(j)]) for j in range(Y.noutputs))
            return float(np.mean(list(map(self.chance_level, columns))))
        truth = as_indices(Y.values[:, 0]) if Y.settled else Y.values
        folds = [FoldPredictions(truth[fold.test], nothing) for fold in splits.scored_folds()]
        metric = self.aggregation.metric
        return chance_level(metric, folds, splits.nclasses, splits.trains_evenly(0))

    def obstacle(self, splits: Splits) -> str | None:
        obstacles = {
            "a method that joins datasets": splits.several and joins_datasets(self.pipeline),
            "nfolds='online'": splits.online,
            "fine-tuning": splits.fine_tunes,
            "a method that answers at each time point": splits.timewise,
            "several columns of labels": any(Y.settled and Y.noutputs > 1 for Y in splits.Y),
            "a subclass of ft_mv_crossvalidator": self.is_subclassed,
        }
        return next((name for name, holds in obstacles.items() if holds), None)

    def solve(self, problems: Problems, evaluate: Evaluate) -> Array:
        """Sort the labelings, so that each is scored as it would be alone."""
        if self.obstacle(problems.splits):
            return _one_by_one(problems)
        problems, splits = problems.with_labelings(), problems.splits
        labelings, folds, Y = problems.labelings, splits.scored_folds(), splits.Y[0]
        shares = not problems.test_times and may_share_folds(
            self.candidates, splits.X[0], problems.widest
        )
        plain = replace(
            self, nclasses=splits.nclasses, nfolds=len(folds), shares_folds=shares and Y.is_complete
        )
        pooling, parts = replace(plain, pools=True), list[tuple[Any, Array]]()
        kinds = np.zeros(len(labelings), int)
        if self.aggregation.may_pool:
            kinds += lack_a_class(labelings[..., 0], folds)

        def case(statistic: Decoding, chosen: Any) -> Problems:
            return problems._replace(statistic=statistic, labelings=labelings[chosen])

        for k in np.flatnonzero(kinds):
            own = Y if problems.permutations is None else Y.take(problems.permutations[k])
            if problems.widest > (limit := widest_uneven(folds, own)):
                rows, kinds[k] = undersampled(folds, splits.X[0], own, problems.widest), 2
                parts.append(([k], _wide_apart(case(pooling, [k]), rows, limit, evaluate)))
        ntests = problems.test_times.ntests if problems.test_times else 1
        require_room_for_outputs(splits, self.ncandidates * ntests)
        tested = sum(len(fold.test) for fold in folds)
        outputs = self.ncandidates * ntests * tested * scores_a_trial(problems)
        at_once = max(1, VALUES_A_GENERALIZED_CHUNK // outputs)
        if problems.subsets is not None and loops_over_labelings(self.candidates[0][-1]):
            at_once = 1
        for kind, statistic in enumerate((plain, pooling)):
            alike = np.flatnonzero(kinds == kind)
            for start in range(0, len(alike), at_once):
                some = alike[start : start + at_once]
                parts.append((some, evaluate(case(statistic, some))))
        if len(parts) == 1:
            return parts[0][1]
        order, scores = map(np.concatenate, zip(*parts, strict=True))
        return scores[np.argsort(order)]

    def chains(self, splits: Splits) -> list[list[int]]:
        chains = super().chains(splits)
        if not self.shares_folds:
            return chains
        n, tested = len(splits.X[0]), max(len(fold.test) for fold in splits.folds[0])
        outputs = (n if self.pools else tested) * self.ncandidates * max(self.nclasses, 1)
        count = -(-len(chains) * (n + outputs) // _VALUES_A_CHAIN)
        return [each.tolist() for each in np.array_split(np.ravel(chains), min(count, len(chains)))]

    def on_chain(self, splits: Iterable[Split]) -> Iterable[FoldPredictions | FoldScore]:
        chain = list(splits)
        together = self._on_folds(chain, self._predict_together) if self.shares_folds else []
        return together or map(self.on_fold, chain)

    def on_fold(self, split: Split) -> FoldPredictions | FoldScore:
        with on_fold(split.number, lambda: f"running {self.pipeline.name()}"):
            (found,) = self._on_folds([split], lambda *each: list(map(self._predict, *each)))
        if split.problems.test_times and is_mean_of_folds(self.aggregation) and not self.pools:
            # The next fold's outputs can then reuse this one's memory.
            return FoldScore(self.aggregation([found], self.nclasses), found.repeat)
        return found

    def _on_folds(self, chain: list[Split], predict: Predict) -> list[FoldPredictions]:
        """Return each fold's predictions; none if `predict` gives none."""
        train = [split.fold.train for split in chain]
        test = [split.labelled(split.fold.test) for split in chain]
        ranked = found = predict(chain, train, test)
        if found and self.balanced:
            train = [self.balanced[split.number] for split in chain]
            ranked = predict(chain, train, test)
        if found and self.pools:
            found = list(map(FoldPredictions.to_pool, found, ranked, predict(chain, train, train)))
        reads = self.aggregation.reads
        return [each._replace(outputs=each.outputs.only(reads)) for each in found]

    def _predict_together(
        self, chain: list[Split], train: list[Array], test: list[Array]
    ) -> list[FoldPredictions]:
        problems, folds = chain[0].problems, [split.fold for split in chain]
        X, values = problems.splits.X[0], problems.labelings
        classes = problems.splits.Y[0].classes if self.nclasses else None
        sides = [
            fold.members(rows)
            for fold, *both in zip(folds, train, test, strict=True)
            for rows in both
        ]
        subsets = problems.subsets or Subsets.of([np.arange(X.nfeatures)])
        outputs = run_folds_at_once(
            self.candidates, FoldBatch.of_sides(X, values, classes, subsets, sides)
        )
        if outputs is None:
            return []
        truth = values[:, None] if classes is None else as_indices(values[:, None, :, 0])
        ends = pairwise(np.cumsum([0, *map(len, test)]).tolist())
        return [
            FoldPredictions(
                truth[:, :, rows], outputs.at(*_PROBLEMS, slice(*own)), repeat=fold.repeat
            )
            for fold, rows, own in zip(folds, test, ends, strict=True)
        ]

    def combine(self, folds: list[Any]) -> Array:
        if isinstance(folds[0], FoldScore):
            return _numbers_last(mean_of_folds(folds))
        return _numbers_last(self.aggregation(folds, self.nclasses))

    def _predict(self, split: Split, train: Array, test: Array) -> FoldPredictions:
        problems, fold, values = split.problems, split.fold, split.problems.labelings
        X, times = problems.splits.X[0], problems.test_times
        classes = problems.splits.Y[0].classes if self.nclasses else None
        rows = train if times else np.concatenate([train, test])
        batch = Batch(fold.trials(X, rows), values[:, train], classes, problems.subsets)
        if times:
            if other := problems.test_set:
                X, values, fold = other.X[0], other.Y[0].values[None], other.folds[0][0]
                test = fold.test
            outputs = run_generalization(self.candidates, batch, fold.trials(X, test), times)
        else:
            outputs = run_batch(self.candidates, batch)
        truth = values[:, None, test]
        truth = truth if classes is None else as_indices(truth[..., 0])
        return FoldPredictions(truth, outputs, repeat=fold.repeat)


def metric_on(splits: Splits, validator: Any, name: str | None = None) -> Metric:
    """Return the named metric, or else the crossvalidator's, ready for these labels."""
    vocabulary = None if splits.timewise else vocabulary_for(validator.vocabulary, splits.Y)
    return metric_for(name or validator.metric, splits.Y[0].settled, vocabulary)


def default_metric_of_map(splits: Splits) -> str | None:
    """Return a metric whose chance level no method moves, as a map is tested against that level."""
    if splits.timewise:
        return None
    if splits.nclasses:
        return metric_of_map([Y.values[:, 0] for Y in splits.Y])
    values = splits.Y[0].values
    vary = all(np.ptp(values[fold.test], axis=0).any() for fold in splits.scored_folds())
    return "foldcorrelation" if vary else None


def metric_of_map(labels: Sequence[Array]) -> str:
    """Return 'bac' if any of these vectors of codes has unequal classes, else 'accuracy'."""
    counts = [np.unique(each[~np.isnan(each)], return_counts=True)[1] for each in labels]
    return "bac" if any(np.ptp(each) > 1 for each in counts) else "accuracy"


def _numbers_last(scores: Array) -> Array:
    """Turn numbers x candidates x labelings x subsets into the shape of a statistic."""
    flat = scores.reshape(-1, *scores.shape[2:])
    return flat[0] if len(flat) == 1 else flat.transpose(1, 2, 0)


def _wide_apart(problems: Problems, rows: Any, limit: float, evaluate: Evaluate) -> Array:
    """Undersample for the subsets of more than `limit` features, and not for the others."""
    numbers = [f for chain in problems.statistic.chains(problems.splits) for f in chain]
    balanced = replace(problems.statistic, balanced=rows and dict(zip(numbers, rows, strict=True)))
    subsets, times = problems.subsets, problems.test_times
    if subsets is None or (wide := subsets.sizes > limit).all():
        return evaluate(problems._replace(statistic=balanced))
    kinds, halves = [np.flatnonzero(wide), np.flatnonzero(~wide)], []
    for kind, statistic in zip(kinds, (balanced, problems.statistic), strict=True):
        half = problems._replace(subsets=subsets.take(kind), test_times=times and times.take(kind))
        halves.append(evaluate(half._replace(statistic=statistic)))
    joined = np.concatenate(halves, axis=1)
    by_subset = joined.reshape(len(subsets), -1)
    return by_subset[np.argsort(np.concatenate(kinds))].reshape(joined.shape)


def _one_by_one(problems: Problems) -> Array:
    """Train the validator itself on each problem: the slow twin of the batches."""
    statistic = problems.statistic
    axes = statistic.candidates, problems.permutations, problems.subsets
    shape = [1 if axis is None else len(axis) for axis in axes]
    results = run_chunks(
        _score_one,
        problems,
        list(np.ndindex(*shape)),
        workers=statistic.workers(problems),
        heavy=problems.splits.heavy,
        title=problems.title,
        kind=lambda place: place[0],  # The candidate.
    )
    return _numbers_last(np.array(results).T.reshape(-1, *shape))


def _score_one(problems: Problems, index: tuple[int, ...]) -> list[float]:
    is_tested = problems.statistic.aggregation.sigtest is not None
    try:
        trained = validated(problems, index)
    except IllPosedError:
        return [np.nan] * (1 + is_tested)
    value = overall(trained.performance(problems.statistic.name))
    return [value, float(np.max(trained.significance()))] if is_tested else [value]


def validated(problems: Problems, index: tuple[int, ...]) -> Any:
    """Return the validator, trained on the (candidate, labeling, subset) at these NumPy indices."""
    (candidate, labeling, subset), splits = index, problems.splits
    subsets, permutations = problems.subsets, problems.permutations
    validator, (X, Y) = problems.validator.fresh(), splits.inputs
    validator.mva = list(problems.statistic.candidates[candidate])
    if subsets is not None:
        X = for_each(X, lambda trials: subsets.cut(trials, subset))
    if permutations is None:
        return validator.train(X, Y)
    if not splits.by_dataset:
        validator.trainfolds = [[fold.train + 1 for fold in folds] for folds in splits.folds]
        validator.testfolds = [[fold.test + 1 for fold in folds] for folds in splits.folds]
        validator.balance = False
    return validator.train(X, for_each(Y, lambda design: design.take(permutations[labeling])))
