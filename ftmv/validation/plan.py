"""From a validator's options to the data and folds that it runs."""

from typing import Any, NamedTuple

import numpy as np

from ftmv.base.design import Design, squeezed
from ftmv.base.errors import InputError, size_text
from ftmv.base.foreign import check_same_frame
from ftmv.base.memory import copies_that_fit
from ftmv.base.method import ft_mv_method
from ftmv.base.sequences import coded_over_time
from ftmv.base.trials import Trials
from ftmv.engine.threads import thread_count
from ftmv.validation.folds import Fold, Units, balanced, holds_labels, online_folds, tested_units
from ftmv.validation.given_folds import given_folds, split_folds

# Below this many values (in the data and their inner products), threads cost more than they save.
_HEAVY = 100_000


class Plan(NamedTuple):
    """Trials, design and folds, each a list over datasets.

    `several` says that the method gets lists, and `online` that each fold extends the last.
    `timewise` says that the method answers at each time point.
    """

    X: list[Trials]
    Y: list[Design]
    folds: list[list[Fold]]
    several: bool
    online: bool
    timewise: bool = False

    def workers(self, method: ft_mv_method, nfeatures: int | None = None) -> int:
        """Return how many folds of `method` fit in memory at once; 0 if it may not be threaded."""
        if not method.threadsafe:
            return 0
        workspace = sum(method._workspace(len(X), nfeatures or X.nfeatures) for X in self.X)
        return max(1, copies_that_fit(1.5 * workspace, thread_count()))

    @property
    def heavy(self) -> bool:
        return sum(len(X) * (len(X) + X.nfeatures) for X in self.X) >= _HEAVY

    @property
    def scores_time_points(self) -> bool:
        return self.timewise and self.Y[0].noutputs > 1

    @property
    def labels_belong_to_groups(self) -> bool:
        """Say whether each group has one label, so that its trials are not independent."""
        return any(_one_label_a_group(X, Y) for X, Y in zip(self.X, self.Y, strict=True))


def make_plan(options: dict[str, Any], mva: ft_mv_method, X: Any, Y: Any) -> Plan:
    """Code the labels for `mva`, and draw the folds that a validator's options ask for."""
    several = isinstance(X, list)
    datasets, designs = (X, Y) if several else ([X], [Y])
    if designs[0] is None:
        raise InputError("Validation needs labels to score: write train(X, Y).")
    if any(trials.groups_lost for trials in datasets):
        raise InputError(
            "The trials had groups, but a _train passed on only some. Let it take groups, and "
            "pass on theirs."
        )
    given = options["trainfolds"] or options["testfolds"]
    nfolds, sizes = None if given else options["nfolds"], [len(trials) for trials in datasets]
    if nfolds == "online" and mva.timewise:
        raise InputError(
            f"nfolds='online' cannot score {mva.name()}, which answers at each time point. Give "
            "trainfolds and testfolds that keep the order of the trials."
        )
    if nfolds == "datasets":
        datasets, designs, several = *_joined(datasets, designs), False
    datasets = [trials.but(in_fold=True) for trials in datasets]
    designs = [_settled(design, mva) for design in designs]
    # Each dataset starts from the same seed, so that equal labels give equal folds.
    seed = np.random.SeedSequence(options["init"])
    if given:
        folds = given_folds(options["trainfolds"], options["testfolds"], datasets)
    elif not isinstance(nfolds, str) and hasattr(nfolds, "split"):
        folds = split_folds(nfolds, datasets, designs)
    elif nfolds == "datasets":
        units = Units(datasets[0], designs[0], np.repeat(np.arange(len(sizes)), sizes))
        folds = [[units.fold(np.array([d])) for d in units.testable]]
    else:
        folds = _drawn(nfolds, datasets, designs, seed)
    if options["balance"]:
        folds = [_balanced(each, design, seed) for each, design in zip(folds, designs, strict=True)]
    datasets = [
        X.in_blocks([fold.test for fold in each]) for X, each in zip(datasets, folds, strict=True)
    ]
    return Plan(datasets, designs, folds, several, nfolds == "online", bool(mva.timewise))


def _settled(Y: Design, mva: ft_mv_method) -> Design:
    if not Y.labelled.any():
        raise InputError("Y has no labelled trial: every value is NaN.")
    if mva.timewise == "classifier":
        return coded_over_time(Y, mva.name()).for_validator()
    if "regressor" in (mva.kind, mva.timewise):
        Y = Y.as_numbers(mva.name())
        return Design(Y.values if Y.settled else Y.given, Y.values, in_validator=True)
    is_classifier = mva.kind == "classifier" or Y.class_lists is not None
    return (Y.as_classes(mva.name()) if is_classifier else Y).for_validator()


def _drawn(
    nfolds: Any, datasets: list[Trials], designs: list[Design], seed: Any
) -> list[list[Fold]]:
    if nfolds == 1:
        return [[Fold(np.arange(len(Y)), np.flatnonzero(Y.labelled))] for Y in designs]
    units = [Units(X, Y) for X, Y in zip(datasets, designs, strict=True)]
    fewest = min(map(len, units))
    if fewest < 2:
        things = "group" if units[0].grouped else "trial"
        raise InputError(
            f"There is only one labelled {things}, but validation needs two {things}s or more."
        )
    if nfolds == "online":
        if len(set(map(len, units))) > 1:
            raise InputError(
                "nfolds='online' needs as many trials in each dataset, but they have "
                f"{list(map(len, units))}."
            )
        return [online_folds(each) for each in units]
    tested = [
        tested_units(each, min(nfolds, fewest), np.random.default_rng(seed)) for each in units
    ]
    first = units[0]
    for d, each in enumerate(units):
        # A group that several datasets share is left out of them all at once.
        if (
            d
            and each.grouped
            and np.array_equal(each.keys, first.keys)
            and np.array_equal(each.testable, first.testable)
        ):
            tested[d] = tested[0]
    return [
        [each.fold(chosen) for chosen in folds] for each, folds in zip(units, tested, strict=True)
    ]


def _balanced(folds: list[Fold], Y: Design, seed: Any) -> list[Fold]:
    if not holds_labels(Y):
        raise InputError(
            "balance needs one column of class labels, but Y is not that. Set balance to False."
        )
    rng = np.random.default_rng([*seed.generate_state(2), 1])
    return [balanced(fold, Y, rng) for fold in folds]


def _joined(datasets: list[Trials], designs: list[Design]) -> tuple[list[Trials], list[Design]]:
    """Stack the datasets. Their groups stay apart; one without groups is a group."""
    if len(datasets) < 2:
        raise InputError(
            "nfolds='datasets' leaves one dataset out, but there is only one. Give a list of "
            "them; inside another validator, use nfolds=inf to leave a group out."
        )
    if len({X.shape for X in datasets}) > 1 or len({Y.noutputs for Y in designs}) > 1:
        shapes = ", ".join(size_text(X.shape) for X in datasets)
        raise InputError(
            "nfolds='datasets' needs the same features and outputs in each dataset, but they "
            f"have {shapes}."
        )
    for number, X in enumerate(datasets[1:], 2):
        check_same_frame(datasets[0].frame, X.frame, "dataset 1", f"dataset {number}")
    groups, count = [], 0
    for X in datasets:
        codes = (
            np.zeros(len(X), int)
            if X.groups is None
            else np.unique(X.groups, return_inverse=True)[1]
        )
        groups.append(count + 1 + codes)
        count += codes.max() + 1
    trials = Trials(np.concatenate([X.tensor() for X in datasets]), private=True)
    design = Design.of(squeezed(np.concatenate([Y.given.astype(object) for Y in designs])))
    design = design.coded(designs[0].classes) if designs[0].settled else design
    if any(X.lengths is not None for X in datasets):
        lengths = [
            np.full(len(X), X.shape[-1]) if X.lengths is None else X.lengths for X in datasets
        ]
        trials = trials.but(lengths=np.concatenate(lengths))
    return [trials.but(groups=np.concatenate(groups))], [design]


def _one_label_a_group(X: Trials, Y: Design) -> bool:
    if X.groups is None or not holds_labels(Y):
        return False
    counts = Units(X, Y).class_counts()
    return bool(((counts > 0).sum(axis=1) == 1).all() and counts.max() > 1)
