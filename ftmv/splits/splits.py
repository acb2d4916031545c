"""From a validator's options to the data and folds that it runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ftmv.base.families import joins_datasets
from ftmv.base.method import ft_mv_method
from ftmv.base.protocol import workspace
from ftmv.data.dependence import Dependence, labels_belong_to
from ftmv.data.memory import copies_that_fit, require_memory
from ftmv.data.sequences import coded_over_time
from ftmv.data.targets import Design
from ftmv.data.trials import Trials
from ftmv.errors import InputError, LimitError
from ftmv.metrics.metrics import are_even
from ftmv.parallel.threads import thread_count
from ftmv.splits.folds import (
    Fold,
    Units,
    balanced,
    holds_labels,
    online_folds,
    require_a_known_class,
    tested_units,
)
from ftmv.splits.given_folds import (
    are_users_own,
    fold_scheme,
    given_folds,
    split_folds,
    tested_only,
)
from ftmv.splits.judgement import judged, unjudged
from ftmv.splits.resampling import averaged, bootstrap_folds, subsampled
from ftmv.splits.subjects import (
    dataset_folds,
    leaves_datasets_out,
    pooled,
    require_shared_classes,
    subject_of_rows,
    tuning_folds,
)

RESAMPLES = 200
MAX_REPEATS = 100_000
# Below this many values (in the data and their inner products), threads cost more than they save.
_HEAVY = 100_000
# Each kind of draw has its own random stream, so that one option does not move another's.
_BALANCE, _AVERAGE, _TUNE, _SUBSAMPLE = 1, 2, 3, 4


class Splits(NamedTuple):
    """One or several datasets: their trials, design and folds, each a list over datasets.

    `several` says that the method gets lists, and `online` that each fold extends the last.
    `timewise` says that the method answers at each time point. `by_dataset` says that
    the datasets were pooled, and that each is left out in turn. `follows_labels`
    says that the rows depend on the labels beyond the stratification of the test sets.
    `transfer` is None or, if the user's own folds never train on a tested trial, each dataset's
    test trials, judged as a design of their own. `splits_blocks` says that the folds have a
    block on both sides. Datasets may differ in their number of folds.
    """

    X: list[Trials]
    Y: list[Design]
    folds: list[list[Fold]]
    several: bool
    online: bool
    timewise: bool = False
    by_dataset: bool = False
    follows_labels: bool = False
    transfer: list[Trials] | None = None
    splits_blocks: bool = False

    @property
    def inputs(self) -> tuple[Any, Any]:
        """X and Y as `train` takes them, with their judgement."""
        return (self.X, self.Y) if self.several else (self.X[0], self.Y[0])

    @property
    def dependence(self) -> list[Dependence]:
        """The verdict on each dataset's test trials."""
        verdicts = [X.dependence for X in self.transfer or self.X if X.dependence]
        if not self.splits_blocks:
            return verdicts
        note = "But these folds split them, which can lift the score above chance."
        return [each.with_note(note) for each in verdicts]

    def trains_evenly(self, d: int) -> bool:
        """Say whether the classes of dataset d have about as many distinct training trials."""
        Y, counts = self.Y[d], np.zeros(len(self.Y[d]))
        if not (Y.settled and Y.noutputs == 1):
            return False
        for fold in self.folds[d]:
            counts[fold.train] += 1 / len(self.folds[d])
        return are_even(np.bincount(Y.codes + 1, counts)[1:])

    def each(self) -> list["Splits"]:
        """Return the splits of each dataset alone."""
        alone = self._replace(several=False)
        return [
            alone._replace(X=[X], Y=[Y], folds=[own], transfer=self.transfer and [self.transfer[d]])
            for d, (X, Y, own) in enumerate(zip(self.X, self.Y, self.folds, strict=True))
        ]

    def scored_folds(self) -> list[Fold]:
        """Return the first dataset's folds, cut to the test trials that have a label."""
        if self.Y[0].is_complete:
            return [fold for fold in self.folds[0] if len(fold.test)]
        labelled = self.Y[0].labelled
        cut = (replace(fold, test=fold.test[labelled[fold.test]]) for fold in self.folds[0])
        return [fold for fold in cut if len(fold.test)]

    def workers(self, steps: Sequence[ft_mv_method], nfeatures: int | None = None) -> int:
        """Return how many folds of these steps fit in memory at once; 0 if not threadsafe."""
        if not all(step.threadsafe for step in steps):
            return 0
        nbytes = sum(
            max(workspace(step, len(X), nfeatures or X.nfeatures) for step in steps) for X in self.X
        )
        return max(1, copies_that_fit(1.5 * nbytes, thread_count()))

    @property
    def nclasses(self) -> int:
        """The number of classes of the first dataset; 0 for a regression."""
        return len(self.Y[0].classes) if self.Y[0].settled else 0

    @property
    def heavy(self) -> bool:
        return sum(len(X) * (len(X) + X.nfeatures) for X in self.X) >= _HEAVY

    @property
    def times_tested(self) -> int:
        """The most folds that test one trial."""
        tests = (np.concatenate([fold.test for fold in folds]) for folds in self.folds)
        return int(max(np.bincount(rows).max(initial=1) for rows in tests))

    @property
    def scores_each_dataset(self) -> bool:
        """Datasets with one label each, as patients have, are only scored together."""
        return self.by_dataset and not labels_belong_to(self.X[0].subjects, self.Y[0])

    @property
    def fine_tunes(self) -> bool:
        return self.folds[0][0].tune is not None

    @property
    def scores_time_points(self) -> bool:
        return self.timewise and self.Y[0].noutputs > 1

    def with_training_size(self, size: float, init: int) -> "Splits":
        """Return the splits with fewer training trials. Smaller sets lie within larger ones."""
        folds = []
        for X, Y, own in zip(self.X, self.Y, self.folds, strict=True):
            # There the groups are the samples, so a small set has few of them.
            groups = X.groups if labels_belong_to(X.groups, Y) else None
            rng = np.random.default_rng([init, _SUBSAMPLE])
            folds.append([subsampled(fold, Y, size, rng, groups) for fold in own])
        return self._replace(folds=folds, follows_labels=True)


def make_splits(options: dict[str, Any], mva: ft_mv_method, X: Any, Y: Any) -> Splits:
    """Code the labels for `mva`, and draw the folds that a validator's options ask for."""
    nfolds = fold_scheme(options)
    _check(options, nfolds, mva, *_as_lists(X, Y))
    X, Y = pooled(options, mva, X, Y)
    datasets, designs = _as_lists(X, Y)
    is_inner = datasets[0].in_fold
    designs = [_settled(design, mva) for design in designs]
    datasets = [
        judged_for(mva, x, y).replace(in_fold=True) for x, y in zip(datasets, designs, strict=True)
    ]
    # Each dataset starts from the same seed, so that equal labels give equal folds.
    seed = np.random.SeedSequence(options["init"])
    if nfolds == "given" or _are_split_together(mva, datasets, designs):
        folds = _split(options, nfolds, datasets, designs, seed)
    else:
        pairs = zip(datasets, designs, strict=True)
        folds = [_split(options, nfolds, [x], [y], seed)[0] for x, y in pairs]
    if len({len(own) for own in folds}) > 1 and joins_datasets(mva):
        raise InputError(
            f"The datasets have {[len(own) for own in folds]} folds, but {mva.name()} joins them. "
            "Give each as many."
        )
    transfer = _test_sides(mva, datasets, designs, folds) if are_users_own(nfolds) else None
    splits_blocks = nfolds == 1 or (not transfer and any(map(_splits, datasets, folds)))
    by_dataset = leaves_datasets_out(options)
    if nfolds not in ("given", "online") and len(folds[0]) > 1 and not (is_inner or mva.timewise):
        for own, trials, design in zip(folds, datasets, designs, strict=True):
            require_a_known_class(own, trials, design)
        if by_dataset:
            require_shared_classes(mva, datasets[0], designs[0])

    def changed(stream: int, change: Callable[..., list[Fold]]) -> list[list[Fold]]:
        results = []
        for own, trials, design in zip(folds, datasets, designs, strict=True):
            rng = np.random.default_rng([*seed.generate_state(2), stream])
            results.append(change(own, trials, design, rng))
        return results

    size, tunes = options["average"], options.get("finetune") is not None
    if size > 1:
        folds = changed(_AVERAGE, lambda own, x, y, rng: averaged(own, x, y, size, rng))
    if options["balance"]:
        if not all(map(holds_labels, designs)):
            raise InputError(
                "balance needs one column of class labels, but Y is not that. Set balance to False."
            )
        folds = changed(
            _BALANCE, lambda own, _, y, rng: [balanced(f, y, rng, options["balance"]) for f in own]
        )
    if tunes:
        parts = partial(tuning_folds, nparts=options["tunefolds"], by_dataset=by_dataset)
        folds = changed(_TUNE, lambda own, *more: [new for f in own for new in parts(f, *more)])
    if by_dataset:
        subjects = subject_of_rows(datasets[0], by_dataset)
        folds = [sorted(folds[0], key=lambda fold: subjects[fold.test[0]])]
    datasets = [
        trials.in_blocks([fold.test for fold in own])
        for trials, own in zip(datasets, folds, strict=True)
    ]
    is_stratified_bootstrap = (
        nfolds == "bootstrap" and options["stratify"] and any(map(holds_labels, designs))
    )
    return Splits(
        datasets,
        designs,
        folds,
        several=isinstance(X, list),
        online=nfolds == "online",
        timewise=bool(mva.timewise),
        by_dataset=by_dataset,
        follows_labels=bool(options["balance"]) or size > 1 or tunes or is_stratified_bootstrap,
        transfer=transfer,
        splits_blocks=splits_blocks,
    )


def judged_for(mva: ft_mv_method, X: Trials, Y: Design) -> Trials:
    """Return the trials with the judgement of which depend on each other, for this method's Y."""
    if X.dependence is not None:
        return X
    Y = _settled(Y, mva)
    if mva.timewise and Y.noutputs > 1:  # A trial then has no one label.
        Y = Design.of(np.where(Y.labelled, np.arange(len(Y)), np.nan))
        return judged(X, Y, are_classes=True)
    return judged(X, Y, are_classes=Y.settled)


def _are_split_together(mva: ft_mv_method, X: list[Trials], Y: list[Design]) -> bool:
    """Say whether each fold holds all datasets: for a method, or as they may be the same trials."""
    if len(X) == 1 or joins_datasets(mva):
        return True
    if any(each.groups is None or len(each) != len(X[0]) for each in X):
        return False
    groups = {frozenset(np.asarray(x.groups)[y.labelled]) for x, y in zip(X, Y, strict=True)}
    return len(groups) == 1


def _splits(X: Trials, folds: list[Fold]) -> bool:
    units = X.facts.get("units")
    return units is not None and any(np.isin(units[f.test], units[f.train]).any() for f in folds)


def _test_sides(
    mva: ft_mv_method, X: list[Trials], Y: list[Design], folds: list[list[Fold]]
) -> list[Trials] | None:
    sides = []
    for trials, design, own in zip(X, Y, folds, strict=True):
        tested = tested_only(own, len(trials))
        if tested is None or not design.labelled[tested].any():
            return None
        rows = np.flatnonzero(tested)
        sides.append(judged_for(mva, unjudged(trials).take(rows), design.take(rows)))
    return sides


def _as_lists(X: Any, Y: Any) -> tuple[list[Trials], list[Design]]:
    return (X, Y) if isinstance(X, list) else ([X], [Y])


def _check(
    options: dict[str, Any], nfolds: Any, mva: ft_mv_method, X: list[Trials], Y: list[Design]
) -> None:
    """Refuse options that cannot work together, or with these data."""
    if Y[0] is None:
        raise InputError("Validation needs labels to score: write train(X, Y).")
    if any(trials.groups_lost for trials in X):
        raise InputError(
            "The trials had groups, but a _train passed on only some. Let it take groups, and "
            "pass on theirs."
        )
    if nfolds == "online" and mva.timewise:
        raise InputError(
            f"nfolds='online' cannot score {mva.name()}, which answers at each time point. Give "
            "trainfolds and testfolds that keep the order of the trials."
        )
    if nfolds == "jackknife" and (options["balance"] or options["average"] > 1):
        raise InputError(
            "balance and average draw trials at random in each fold, which a jackknife's standard "
            "error would multiply. Use nfolds='bootstrap', or nfolds=inf for the score alone."
        )
    is_ragged = any(each.lengths is not None and np.ptp(each.lengths) for each in X)
    if options["average"] > 1 and is_ragged:
        raise InputError("average needs trials of one length. Cut them to one, or set average=1.")
    if options.get("finetune") is None:
        if options.get("tunefolds") or options.get("tuneoptions"):
            raise InputError("tunefolds and tuneoptions are for fine-tuning. Set finetune too.")
    elif nfolds in ("online", 1):
        raise InputError(
            f"finetune needs folds that leave subjects out, but nfolds is {nfolds!r}. Use "
            "nfolds='datasets', or nfolds=inf with the subjects as groups."
        )
    elif nfolds != "datasets" and (len(X) > 1 or X[0].groups is None):
        raise InputError(
            "finetune needs to know the subjects. Give a dataset for each and set "
            "nfolds='datasets', or give one dataset with the subjects as groups."
        )


def _split(
    options: dict[str, Any], nfolds: Any, X: list[Trials], Y: list[Design], seed: Any
) -> list[list[Fold]]:
    """Return each dataset's folds, of all repeats."""
    repeats = repeats_of(options)
    if repeats > MAX_REPEATS:
        raise LimitError(f"repeats is {repeats}; the limit is {MAX_REPEATS}. Use fewer.")
    generators = [np.random.default_rng(seed) for _ in X]
    if nfolds == "given":
        folds = given_folds(options["trainfolds"], options["testfolds"], X)
    elif not isinstance(nfolds, str) and hasattr(nfolds, "split"):
        folds = split_folds(nfolds, X, Y)
    elif nfolds == "datasets":
        folds = [dataset_folds(X[0], Y[0])]
    elif nfolds == 1:
        folds = [[Fold(np.arange(len(each)), np.flatnonzero(each.labelled))] for each in Y]
    elif nfolds == "online":
        folds = _online(_units(X, Y, options["stratify"]))
    elif nfolds in (np.inf, "jackknife"):
        folds = _drawn(np.inf, _units(X, Y, options["stratify"]), generators)
    else:
        units = _units(X, Y, options["stratify"])
        a_repeat = 1 if nfolds == "bootstrap" else min(np.ceil(nfolds), units[0].most_folds())
        if repeats > 1:
            rows = repeats * a_repeat * sum(map(len, X))
            require_memory(24 * rows, f"The folds of {repeats} repeats", "Use fewer.")
        if nfolds == "bootstrap":
            return _resampled(units, repeats, seed)
        return _as_repeats([_drawn(nfolds, units, generators) for _ in range(repeats)])
    return _as_repeats([folds] * repeats)


def repeats_of(options: dict[str, Any]) -> int:
    """Return how often a validator with these options runs its folds, or how many resamples."""
    nfolds = fold_scheme(options)
    if nfolds == "bootstrap":
        return options["repeats"] or RESAMPLES
    is_drawn = isinstance(nfolds, int | float) and nfolds not in (1, np.inf)
    # Other folds are the same each time, so repeating is of use only if more is drawn.
    draws_more = options["balance"] or options["average"] > 1 or options.get("finetune") is not None
    return options["repeats"] or 1 if is_drawn or draws_more else 1


def _as_repeats(rounds: list[list[list[Fold]]]) -> list[list[Fold]]:
    """Turn repeats x datasets x folds into datasets x folds."""
    return [
        [replace(fold, repeat=r) if r else fold for r, folds in enumerate(own) for fold in folds]
        for own in zip(*rounds, strict=True)
    ]


def _settled(Y: Design, mva: ft_mv_method) -> Design:
    if not Y.labelled.any():
        raise InputError("Y has no labelled trial: every value is NaN.")
    if mva.timewise == "classifier":
        return coded_over_time(Y, mva.name()).for_validator()
    if "regressor" in (mva.kind, mva.timewise):
        Y = Y.as_numbers(mva.name())
        given = Y.values if Y.settled else Y.given
        return Design(given, Y.values, in_validator=True, for_regressor=True)
    is_classifier = mva.kind == "classifier" or Y.class_lists is not None
    return (Y.as_classes(mva.name()) if is_classifier else Y).for_validator()


def _units(datasets: list[Trials], designs: list[Design], stratify: bool) -> list[Units]:
    units = [Units(X, Y, stratify=stratify) for X, Y in zip(datasets, designs, strict=True)]
    if min(map(len, units)) < 2:
        things = "group" if units[0].grouped else "trial"
        raise InputError(
            f"There is only one labelled {things}, but validation needs two {things}s or more."
        )
    return units


def _online(units: list[Units]) -> list[list[Fold]]:
    if len(set(map(len, units))) > 1:
        raise InputError(
            "nfolds='online' needs as many trials in each dataset, but they have "
            f"{list(map(len, units))}."
        )
    return [online_folds(each) for each in units]


def _drawn(
    nfolds: float, units: list[Units], generators: list[np.random.Generator]
) -> list[list[Fold]]:
    nfolds = min(nfolds, *(each.most_folds() for each in units))
    tested = [tested_units(each, nfolds, rng) for each, rng in zip(units, generators, strict=True)]
    return [
        [each.fold(chosen) for chosen in (tested[0] if each.shares_groups(units[0]) else own)]
        for each, own in zip(units, tested, strict=True)
    ]


def _resampled(units: list[Units], count: int, seed: Any) -> list[list[Fold]]:
    return [
        bootstrap_folds(
            each,
            units[0] if each.shares_groups(units[0]) else each,
            count,
            np.random.default_rng(seed),
        )
        for each in units
    ]
