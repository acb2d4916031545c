"""Keeping groups whole in an estimator that validates itself, as GridSearchCV and LassoCV do."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import Pipeline

import ftmv

_DEFAULT_FOLDS = 5


def inner_validators(estimator: Any) -> list[Any]:
    """Return the parts with a `cv` that are fitted on all the training trials, in their order."""
    if isinstance(estimator, Pipeline):
        return [each for _, step in estimator.steps for each in inner_validators(step)]
    cv = getattr(estimator, "cv", ())
    draws_folds = cv is None or isinstance(cv, Integral) or hasattr(cv, "get_n_splits")
    return [estimator] if draws_folds else []


def keep_groups_apart(estimator: Any, X: ftmv.Trials, y: np.ndarray | None) -> None:
    """Replace each inner `cv` by its folds of these trials, drawn with their groups.

    Copies of a trial, which have one `origin`, never fall on both sides of a fold.
    """
    groups, origin, units = X.groups, X.origin, X.units
    ngroups = len(np.unique(units))
    for part in inner_validators(estimator):
        splitter, told = part.cv, groups
        if not hasattr(splitter, "split"):
            if ngroups < 2:
                raise ftmv.InputError(
                    f"{type(part).__name__} validates itself, which takes two groups or more, but "
                    "its training trials have one. Give its cv a splitter, or use more groups."
                )
            leaves_one_out = splitter is None and isinstance(part, RidgeCV | RidgeClassifierCV)
            count = ngroups if leaves_one_out else min(splitter or _DEFAULT_FOLDS, ngroups)
            splitter = (StratifiedGroupKFold if is_classifier(part) else GroupKFold)(count)
            told = units
        try:
            folds = list(splitter.split(units, y, told))
        except ValueError as error:
            raise ftmv.InputError(
                f"{type(splitter).__name__}, in {type(part).__name__}, cannot split these trials: "
                f"{error}"
            ) from error
        part.set_params(
            cv=[(train[~np.isin(origin[train], origin[test])], test) for train, test in folds]
        )
