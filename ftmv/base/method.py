"""The base of every method: it owns `train` and `test`, and all their conventions."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ftmv import checks
from ftmv.base import covariances, dataset_groups, hooks, input_validation, intake, provenance
from ftmv.base.backend import backend_of, has_backend, is_client
from ftmv.base.options import Configurable, learned, option
from ftmv.data.facts import FACTS, is_independent
from ftmv.data.inputs import aligned, for_each, is_several, opened, read_trials
from ftmv.data.matching.tables import is_table, with_columns
from ftmv.data.outputs import Outputs
from ftmv.data.sequences import is_one_sequence, read_sequences
from ftmv.data.stored import stored
from ftmv.data.targets import Design, listed, squeezed
from ftmv.data.trials import Trials
from ftmv.errors import InputError
from ftmv.solvers.compile.jit import Array

Model = tuple[list[Any], list[Any]]

_HOOKS = ("_train", "_test", "_decision", "_fit", "_outputs")
# These vouch for particular code, so a subclass that replaces the code does not inherit them.
_PROMISES = {
    "_batch": None,
    "_batch_folds": None,
    "_batch_step": None,
    "_solve_each": None,
    "only_scales": False,
    "ignores_scale": False,
    "threadsafe": False,
    "rowwise": False,
    "featurewise": False,
    "keeps_first": False,
    "ignores_labels": False,
    "is_affine": False,
    "own_units": False,
    "_linear_scores": None,
}


class LinearModel(NamedTuple):
    """What `patterns` cannot find out about a step by probing it. Each part is optional.

    mixing : returns the matrix, (n_scores, n_outputs), that turns `_linear_scores` into outputs.
    patterns_before : maps patterns of shape (n_outputs, n_scores) to the step's input, where
        `invert` cannot or is slow. It returns None if it cannot either.
    spatial_patterns : returns (n_channels, n_filters), from the given Trials or else from
        training; None if training noted none. They stand for those of the whole pipeline.
    """

    mixing: Callable[[], Array] | None = None
    patterns_before: Callable[[Array], Array | None] | None = None
    spatial_patterns: Callable[[Trials | None], Array | None] | None = None


class ft_mv_method(Configurable):
    """Abstract: a step of an analysis.

    A subclass declares options as annotated attributes, and writes `_train(X, Y)`, whose
    assignments are the learned values, and `_test(X)`. X is float64, trials by features; a
    classifier's Y is 1..K. Either may also take `groups`. Optional: `_decision(X)`, `model()`
    and `invert(Z)`. `_fit` and `_outputs` replace `_train` and `_test` for a method that works
    on views of the data.

    verbose : print what training does.
    """

    verbose: bool = option(default=False, check=checks.flag)
    classes: Any = learned()

    # What a method declares about itself; docs/writing-methods.md explains each.
    kind: ClassVar[Any] = None
    supervised: ClassVar[bool] = False
    online: ClassVar[Any] = False
    missing: ClassVar[bool] = False
    multioutput: ClassVar[bool] = False
    datasets: ClassVar[bool] = False
    nested: ClassVar[bool] = False
    absent_classes: ClassVar[bool] = False
    two_classes: ClassVar[Any] = False
    shaped: ClassVar[bool] = False
    any_length: ClassVar[Any] = False
    sequences: ClassVar[Any] = False
    timewise: ClassVar[Any] = None
    threadsafe: ClassVar[Any] = False
    rowwise: ClassVar[Any] = False
    featurewise: ClassVar[Any] = False
    ignores_labels: ClassVar[Any] = False
    keeps_first: ClassVar[Any] = False
    is_affine: ClassVar[Any] = False
    own_units: ClassVar[Any] = False
    only_scales: ClassVar[Any] = False
    ignores_scale: ClassVar[Any] = False
    feature_options: ClassVar[Any] = ()
    holds_gil: ClassVar[Any] = False
    holds_gil_on_subsets: ClassVar[Any] = False
    one_process: ClassVar[Any] = False
    path: ClassVar[str | None] = None

    # A container hands X and Y to other methods unchecked and uncoded.
    _container: ClassVar[bool] = False
    # It cross-validates inside its training, so its groups and blocks matter.
    _validates: ClassVar[Any] = False
    # It joins datasets, which then keep the features that all have, unless a step aligns them.
    _pools_datasets: ClassVar[Any] = False
    _aligns: ClassVar[bool] = False
    # Its `_batch` takes the labelings in turn, so it gains more from many subsets than from those.
    _loops_over_labelings: ClassVar[bool] = False
    # Optional hooks, which docs/writing-methods.md describes.
    _batch: ClassVar[Any] = None
    _batch_folds: ClassVar[Any] = None
    _batch_step: ClassVar[Any] = None
    _solve_each: ClassVar[Any] = None
    _linear_scores: ClassVar[Any] = None

    # Learned by the base: one trial's shape and coordinates, and whether a validator got groups
    # or blocks.
    _shape: tuple[int, ...] | None = stored("shape")
    _frame: dict[str, Any] | None = stored("frame")
    # With an intake, `_shape` is that of the trials after it. It is None during training.
    _intake: intake.Intake | None = stored("intake")
    _grouped: bool = stored("grouped", False)
    _had_blocks: bool = stored("had_blocks", False)
    # Which of `_all_classes` a method saw, if it cannot cope with an absent one itself.
    _present: Array | None = stored("present")
    _all_classes: Array = stored("all_classes")
    # An online classifier's labels so far, and whether `classes=` has ruled out any others.
    _labels_seen: Array = stored("labels_seen")
    _classes_are_fixed: bool = stored("classes_are_fixed", False)
    # True in a wrapper that `train` returned in place of its method.
    _stands_in: bool = stored("stands_in", False)
    # Those of a linear predictor's features and scores with its scores, over the training trials.
    _covariances: Array | None = stored("covariances")
    # What a report says of a validated analysis's data, and the version that ran it.
    _provenance: dict[str, Any] | None = stored("provenance")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # An analysis predicts nothing, so its `test` may score other trials instead.
        only_scores = cls._container and cls._validates is True
        for name in ("train", "decision") if only_scores else ("train", "test", "decision"):
            if _depth(cls, name) < cls.__mro__.index(ft_mv_method):
                raise TypeError(
                    f"{cls.__name__} defines {name}, which ft_mv_method owns. Name it _{name}: "
                    "it then gets options, copies, checks and label coding for free."
                )
        if inspect.isfunction(model := vars(cls).get("model")):
            cls.model = _giving_copies(intake.showing_model(model))  # type: ignore[method-assign]
        if inspect.isfunction(invert := vars(cls).get("invert")):
            cls.invert = intake.showing_inverse(invert)  # type: ignore[attr-defined]
        for promise, withdrawn in _PROMISES.items():
            if not vouches(cls, promise):
                setattr(cls, promise, withdrawn)

    def train(
        self,
        X: Any,
        Y: Any = None,
        groups: Any = None,
        *,
        blocks: Any = None,
        classes: Any = None,
        **more: Any,
    ) -> Any:
        """Return a trained copy.

        X is trials by features (or by any further axes), and Y has a row a trial; a list of
        arrays is several datasets. `groups` names each trial's run or subject. `blocks` names
        trials that were labelled together, in place of those that a validator finds from the order
        of the labels. Either may be 'independent'. `classes` fixes a classifier's columns, for
        labels that come later. Other keywords go to a method whose `_train` or `_fit` names them.
        """
        if not (self._overrides("_outputs") or self._overrides("_test")):
            raise InputError(f"{self.name()} is abstract. Use a subclass that defines _test(X).")
        if classes is not None and self.kind == "regressor":
            raise InputError(f"classes= is for classifiers, but {self.name()} is a regressor.")
        facts = {"groups": groups, "blocks": blocks}
        if more:
            facts |= {fact: more.pop(fact) for fact in FACTS if fact in more}
            hooks.check_keywords(self, "_train" if self._overrides("_train") else "_fit", more)
        continues = self.online and self._is_trained()
        if self._stands_in and not continues:
            held = self._options["mvmethod"]
            return held.train(X, Y, classes=classes, **facts, **more)
        X, Y = input_validation.read_for_training(self, X, Y, facts, classes, continues)
        self._hold_needed(X)
        wrapper = self._wrapper(X, Y)
        if wrapper is not None:
            if continues:
                raise InputError(
                    f"{self.name()} has learned from one dataset and output, and cannot go on "
                    "with several."
                )
            wrapped = wrapper(mvmethod=self).train(X, Y, **more)
            wrapped._stands_in = True
            return wrapped
        trained = self._copy_to_continue() if continues else self.fresh()
        state = vars(trained)
        state["_state"] = "training"
        is_step = not (self._container or isinstance(X, list))
        taken = None
        if is_step:
            frame = trained._frame if continues else X.frame
            X, taken = input_validation.taken_in(trained, X, continues)
            if taken is not None and more.get("validation_data") is not None:
                U, *labels = more["validation_data"]
                more["validation_data"] = taken.apply(self._read(U)), *labels
            X, Y = input_validation.for_training(
                trained, X, Y, continues, fixed=classes is not None
            )
        if self.verbose:
            sizes = " and ".join(
                f"{len(x)} trials of {x.nfeatures} features" for (x,) in aligned(X=X)
            )
            print(f"training {self.name()} on {sizes}")
        with backend_of(trained):
            if self._overrides("_train"):
                trained._take_own_copies()
                hooks.train_on_arrays(trained, X, Y, more)
            else:
                trained._fit(X, Y, **more)
        if trained._present is not None:
            trained.classes = trained._all_classes
        if self._validates:
            first = aligned(X=X)[0][0]
            trained._grouped = first.groups is not None
            if "blocks" in first.facts and blocks is not None and not is_independent(blocks):
                trained._had_blocks = True
            provenance.note(trained, X)
        state["_state"] = "trained"
        if continues:
            # The earlier trials' scores have changed, and those trials are gone.
            covariances.forget(trained)
        elif is_step:
            covariances.note(trained, X, Y)
        if taken is not None:
            trained._intake, trained._frame = taken, frame
        return trained

    def test(self, U: Any, groups: Any = None, *, whole_path: bool = True) -> Any:
        """Return the output for U, a row a trial: a column a class, values, or features.

        A path of solutions gives the columns of each or, without `whole_path`, of the last.
        """
        return self._answer(U, groups, lambda outputs: outputs.shown(whole_path).test)

    def decision(self, U: Any, groups: Any = None, *, whole_path: bool = True) -> Any:
        """Return continuous scores in the shape of `test`: larger means more likely."""
        return self._answer(U, groups, lambda outputs: outputs.shown(whole_path).decision)

    def predict(self, U: Any, groups: Any = None) -> Any:
        """Return a classifier's labels, as they were given in Y; otherwise `test(U)`."""
        return self._answer(U, groups, self._predicted)

    def model(self) -> Model:
        """Return a list of learned arrays, and a list of their descriptions."""
        return [], []

    def patterns(self, X: Any = None, groups: Any = None) -> Any:
        """Return a linear method's activation patterns, in the shape and units of a trial.

        A pattern is how the features move with a score (Haufe et al., 2014). Two classes or one
        output have one; more have a last axis. A pipeline with CSP gives channels by filters.
        They come from the training trials, or from X if that is given.
        """
        from ftmv.base.patterns import as_arrays, patterns_of

        self._require_trained("has no patterns")
        return as_arrays(patterns_of(self, None if X is None else self._read(X, groups)))

    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw the result with matplotlib, on `ax` or a new figure, and return the axes."""
        from ftmv.plot import plot

        self._require_trained("has nothing to plot")
        return plot(self, kind, ax=ax, **options)

    def name(self) -> str:
        """Return the name of the class."""
        return type(self).__name__

    def _train(self, X: Any, Y: Any) -> None:
        """Learn from arrays."""
        self._fit(*hooks.views_to_train(self, X, Y))

    def _test(self, X: Any) -> Any:
        """Return the output for an array."""
        return for_each(self._outputs(hooks.views_to_test(X)), lambda outputs: outputs.test)

    def _decision(self, X: Any) -> Any:
        """Return continuous scores for an array."""
        return for_each(self._outputs(hooks.views_to_test(X)), lambda outputs: outputs.decision)

    def _fit(self, X: Any, Y: Any) -> None:
        """Learn from Trials and a Design."""

    def _outputs(self, X: Any) -> Any:
        """Return the Outputs for Trials."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        """A client cannot be copied, so its scheduler's address stands in for it."""
        state = vars(self)
        client: Any = self._options.get("parallel")
        if not (has_backend(self) and is_client(client)):
            return state
        address = {"parallel": client.scheduler.address if client.scheduler else False}
        return {**state, **address, "_options": self._options | address}

    def _lasting_options(self) -> dict[str, Any]:
        options = self.options()
        if not has_backend(self):
            return options
        is_local = isinstance(options["parallel"], int)
        return options | {"parallel": is_local and options["parallel"], "checkpoint": None}

    def _linear_model(self) -> LinearModel:
        """Return what this step adds to the search for patterns."""
        return LinearModel()

    def _taken_in(self, X: Trials) -> Trials:
        """Return Trials as the hooks get them: on one scale, and without all-NaN features."""
        return X if self._intake is None else self._intake.apply(X)

    def _check_values(self, X: Trials) -> None:
        """Refuse inf, and NaN unless the method declares `missing`."""
        if X.has_nan() and not self.missing:
            X.refuse_nan(self.name())

    def _as_classes(self, Y: Design) -> Design:
        """Return Y coded as 1..K, for a classifier that does not learn online."""
        return Y.as_classes(self.name())

    def _before_tuning(self) -> None:
        """Change what is learned, in a copy that is about to go on with a new subject."""

    def _move_classes(self, sources: Array) -> None:
        """Rearrange what is learned: column k is now the old column `sources[k]`, or new if -1."""
        raise InputError(
            f"{self.name()} has learned the classes {listed(self.classes)} and cannot add another. "
            "List them all in the first call: train(X, Y, classes=[...])."
        )

    def _workspace(self, ntrials: int, nfeatures: int) -> float:
        """Return about how many bytes training takes, which limits the folds run at once."""
        return max(
            (child._workspace(ntrials, nfeatures) for child in self._children()),
            default=16.0 * ntrials * nfeatures,
        )

    def _was_given_groups(self) -> bool:
        return self._grouped or any(
            child._was_given_groups() for child in self._children(learned_too=True)
        )

    def _learns_exactly_online(self) -> bool:
        """Say whether every part goes on learning, so that an update stands for a refit."""
        return bool(self.online) and all(
            child._learns_exactly_online() for child in self._children()
        )

    def _overrides(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(ft_mv_method, hook)

    def _wrapper(self, X: Any, Y: Any) -> Any:
        """Return the class that repeats this method for each dataset or output, if needed."""
        if self._container:
            return None
        if isinstance(X, list):
            from ftmv.base.ndata import ft_mv_ndata

            return None if self.datasets else ft_mv_ndata
        if self.supervised and not self.multioutput and Y is not None and Y.noutputs > 1:
            from ftmv.base.noutput import ft_mv_noutput

            return ft_mv_noutput
        return None

    def _trial_shape(self) -> tuple[int, ...] | None:
        if self._container:
            trained = (child for child in self._children(learned_too=True) if child._is_trained())
            return next((child._trial_shape() for child in trained), None)
        return self._shape if self._intake is None else self._intake.shape

    def _trial_frame(self) -> dict[str, Any] | None:
        if self._container and self._frame is None:
            trained = (child for child in self._children(learned_too=True) if child._is_trained())
            return next((child._trial_frame() for child in trained), None)
        return self._frame

    def _answer(self, U: Any, groups: Any, part: Callable[[Outputs], Array]) -> Any:
        X = hooks.restored(self._read(U, groups), U)
        outputs = dataset_groups.like(X, self._respond(X))
        return for_each(
            outputs, part if self.kind != "regressor" else lambda each: squeezed(part(each))
        )

    def _read(self, U: Any, groups: Any = None) -> Any:
        """Return what a user gives to `test` as Trials, or as a list of them."""
        U, shape = opened(U, "U"), self._trial_shape()
        if dataset_groups.is_nested(U, self):
            return dataset_groups.read_nested_trials(U, groups, shape)
        if self.sequences:
            U = np.asanyarray(U)[None] if is_one_sequence(U, shape) else read_sequences(U, "U")
        elif self.any_length and is_one_sequence(U, shape):
            U = np.asanyarray(U)[None]
        elif is_table(U):
            U = with_columns(U, (self._trial_frame() or {}).get("columns"))
        datasets = [read_trials(u, g, "U", shape) for u, g in aligned(U=U, groups=groups)]
        self._hold_needed(datasets)
        return datasets if is_several(U) else datasets[0]

    def _features_needed(self, X: Trials) -> Array | None:
        """Return NumPy's indices of the features that a mask leaves; None without one.

        It is a hint, by which less of a file is read. A method with steps asks its first.
        """
        first = next(self._children(), None)
        return None if first is None else first._features_needed(X)

    def _hold_needed(self, X: Any) -> None:
        for trials in X if isinstance(X, list) else [X]:
            if trials.source.is_on_disk and (needed := self._features_needed(trials)) is not None:
                trials.source.hold(needed)

    def _respond(self, X: Any) -> Any:
        """Check Trials and return their Outputs; for several datasets, lists of each."""
        self._require_trained("gives no output")
        if not self._container:
            X = input_validation.for_testing(self, X)
        if self._intake is not None:
            outputs = intake.bare(self)._respond(X)
            return self._intake.with_gaps(outputs, X) if self.featurewise else outputs
        method = self
        if self._present is not None:
            method = self._copy()
            vars(method)["classes"] = self.classes[self._present]
        if self._overrides("_test") or self._overrides("_decision"):
            # A `_decision` from further up describes some other `_test`.
            decides = self._overrides("_decision") and _depth(type(self), "_decision") <= _depth(
                type(self), "_test"
            )
            outputs = hooks.test_on_arrays(method, X, decides)
        else:
            outputs = method._outputs(X)
        if self._present is not None:
            outputs = outputs.widened(self._present, len(self.classes))
        if not self._container and self.kind == "classifier" and isinstance(outputs, Outputs):
            outputs.classes = self.classes
        return outputs

    def _transform(self, X: Any) -> Any:
        """Return the output as the next step's Trials."""
        outputs = self._respond(X)
        name = f"The output of {self.name()}"

        def as_trials(method: Any, own: Outputs, x: Trials) -> Trials:
            # An output in the shape of the input has the features in the order of training.
            made = own.as_trials(x if own.trials else input_validation.as_trained(method, x), name)
            is_scaled = method._intake is not None and method._intake.gain is not None
            return made.replace(is_scaled=True) if is_scaled else made

        if isinstance(outputs, Outputs):
            return as_trials(self, outputs, X[0] if isinstance(X, list) else X)
        members = list(self._children(learned_too=True))
        members = members if len(members) == len(outputs) else [self] * len(outputs)
        return [
            as_trials(member, each, x).replace(dataset_group=x.dataset_group)
            for member, (x, each) in zip(members, aligned_with(X, outputs), strict=True)
        ]

    def _predicted(self, outputs: Outputs) -> Array:
        if outputs.classes is None:
            return outputs.predicted()
        if outputs.test.shape[1:] != (len(outputs.classes),):
            raise InputError(
                f"{self.name()} does not give a column a class, so use test, not predict."
            )
        if (outputs.winner < 0).any():
            raise InputError(
                f"{self.name()} gives NaN for trial {outputs.winner.argmin() + 1}, so it has no "
                "label."
            )
        return outputs.predicted()


def aligned_with(X: Any, several: list[Any]) -> list[tuple[Any, Any]]:
    """Pair each of `several` with its dataset of X, or with X if that is a single one."""
    if isinstance(X, list) and len(X) != len(several):
        raise InputError(
            f"The method was trained on {len(several)} datasets, but got {len(X)}. Give as many, "
            "in the same order."
        )
    return list(zip(X if isinstance(X, list) else [X] * len(several), several, strict=True))


def vouches(cls: type, promise: str) -> bool:
    """Say whether a promise was made for the training and testing code that the class has."""
    return _depth(cls, promise) <= min(_depth(cls, hook) for hook in _HOOKS)


def _giving_copies(model: Callable[..., Any]) -> Callable[..., Any]:
    """Scaling a map in place must not change the method that it came from."""
    return wraps(model)(lambda *arguments, **named: deepcopy(model(*arguments, **named)))


def _depth(cls: type, name: str) -> int:
    """Return how far up the family tree `name` is defined."""
    return next(depth for depth, parent in enumerate(cls.__mro__) if name in vars(parent))
