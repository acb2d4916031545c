"""What the engine and the analyses may ask of any method.

These are functions, so that they take no name from the options and learned values of a plugin.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from ftmv.base.intake import Intake, codes_to_scale
from ftmv.base.method import ft_mv_method
from ftmv.base.options import Configurable


def is_trained(method: Configurable) -> bool:
    """Say whether a method is ready to test."""
    return method._is_trained()


def is_training(method: Configurable) -> bool:
    """Say whether a method is inside its `train`, where assignments are learned values."""
    return bool(method._state == "training")


def learning(method: Configurable) -> AbstractContextManager[None]:
    """Return a context in which assignments are learned values. The method is then trained."""
    return method._learning()


def learned_names(method: Configurable) -> set[str]:
    """Return the names of the attributes that training has set, private ones included."""
    return set(method._learned)


def state_of(method: Configurable) -> dict[str, Any]:
    """Return all the attributes of a method but its table of options and its caches."""
    derived = {"_options", *method._cached}
    return {name: value for name, value in vars(method).items() if name not in derived}


def set_option(method: Configurable, name: str, value: Any) -> None:
    """Set an option unchecked, also during training, when an assignment would only hide it."""
    method._options[name] = vars(method)[name] = value


def has_option(method: Configurable, name: str) -> bool:
    """Say whether assigning to `name` sets an option."""
    return method._has_option(name)


def children(method: Configurable, learned_too: bool = False) -> Iterator[Any]:
    """Yield the methods that the options hold, and with `learned_too` their trained copies."""
    return method._children(learned_too)


def children_are_threadsafe(method: Configurable) -> bool:
    """Say whether all the methods that the options hold may run in several threads."""
    return all(child.threadsafe for child in method._children())


def is_container(method: ft_mv_method) -> bool:
    """Say whether a method hands X and Y on to other methods, unchecked and uncoded."""
    return method._container


def has_batch(method: ft_mv_method) -> bool:
    """Say whether a method can solve many problems of one fold together."""
    return method._batch is not None


def loops_over_labelings(method: ft_mv_method) -> bool:
    """Say whether a method's batch shares no work between labelings."""
    return method._loops_over_labelings


def has_batch_step(method: ft_mv_method) -> bool:
    """Say whether an earlier step of a pipeline can be trained on many subsets together."""
    return method._batch_step is not None


def shares_folds(method: ft_mv_method) -> bool:
    """Say whether a method can solve the problems of several folds together."""
    return method._batch_folds is not None


def solves_each(method: ft_mv_method) -> bool:
    """Say whether a classifier offers to solve many two-class problems together."""
    return method._solve_each is not None


def solve_each(method: ft_mv_method, X: Any, problems: Any) -> Any:
    """Return such a classifier's models of these problems; None if it must train on each."""
    needs_intake = X.has_nan() or codes_to_scale(method, X) is not None
    return None if needs_intake else method._solve_each(X, problems)


def has_spatial_patterns(method: ft_mv_method) -> bool:
    """Say whether a step gives its pipeline patterns of channels by filters, as CSP does."""
    return method._linear_model().spatial_patterns is not None


def trial_shape(method: ft_mv_method) -> tuple[int, ...] | None:
    """Return the shape of one training trial; None if the method joins several datasets."""
    return method._trial_shape()


def trial_frame(method: ft_mv_method) -> dict[str, Any]:
    """Return what is known of the features that a method was trained on, such as `channels`."""
    return method._trial_frame() or {}


def intake_of(method: ft_mv_method) -> Intake | None:
    """Return what is done to features before a trained method works on them, if anything."""
    return method._intake


def workspace(method: ft_mv_method, ntrials: int, nfeatures: int) -> float:
    """Return about how many bytes one training takes."""
    return method._workspace(ntrials, nfeatures)


def respond(method: ft_mv_method, X: Any) -> Any:
    """Return a trained method's Outputs for Trials; for a list of datasets, a list."""
    return method._respond(X)


def transform(method: ft_mv_method, X: Any) -> Any:
    """Return a trained step's output for Trials, as the Trials of the next step."""
    return method._transform(X)


def supplied(meta: Any) -> Any:
    """Return the untrained method that a meta-estimator was given. It is an error to have none."""
    return meta._supplied()
