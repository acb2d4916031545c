"""Trials of unequal length, for methods that declare `sequences`."""

from typing import Any

import numpy as np

from ftmv.base.errors import InputError
from ftmv.base.inputs import as_list, as_numbers, is_several
from ftmv.base.memory import require_memory
from ftmv.base.trials import Trials


def read_sequences(X: Any, name: str) -> Any:
    """Turn a list of channels x time arrays into Trials, and such lists into a list of Trials.

    The trials are padded with zeros, and know their lengths. Anything else is returned as it is.
    """
    is_nested = isinstance(X, list | tuple) and len(X) > 0 and all(map(is_several, X))
    if is_nested and np.ndim(as_list(X[0])[0]) == 2:
        return [read_sequences(each, name) for each in X]
    if not is_several(X) or getattr(as_list(X)[0], "ndim", 0) != 2:
        return X
    trials = [as_numbers(each, name) for each in as_list(X)]
    channels = len(trials[0])
    for number, trial in enumerate(trials, 1):
        if trial.ndim != 2 or len(trial) != channels or not trial.size:
            raise InputError(
                f"Trial {number} of {name} has the shape {trial.shape}, but the first has "
                f"{channels} channels. Give each trial as channels x time."
            )
    lengths = np.array([trial.shape[1] for trial in trials])
    shape, kind = (len(trials), channels, lengths.max()), np.result_type(*{t.dtype for t in trials})
    require_memory(
        kind.itemsize * np.prod(shape, dtype=float),
        f"Padding {len(trials)} trials to the longest",
        "Cut the long trials into pieces.",
    )
    padded = np.zeros(shape, kind)
    for place, trial in zip(padded, trials, strict=True):
        place[:, : trial.shape[1]] = trial
    return Trials(padded, name, private=True).but(lengths=lengths)
