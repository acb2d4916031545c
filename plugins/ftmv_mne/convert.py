"""MNE's objects wherever ftmv takes data."""

from functools import partial
from typing import Any

import mne

import ftmv
from ftmv import Contents, Foreign
from ftmv_mne.reading import event_names, for_decoding, has_trials, read, samples, trial_table
from ftmv_mne.structures import as_structure

_AXES = ("freqs", "times")


def as_foreign(instance: Any) -> Foreign:
    """Return the good data channels of epochs or of an average."""
    return Foreign(
        has_trials(instance),
        partial(_contents, instance),
        lambda: as_structure(instance, for_decoding(instance)),
    )


def _contents(instance: Any) -> Contents:
    if isinstance(instance, mne.io.BaseRaw):
        raise ftmv.InputError("A Raw recording has no trials. Cut it with mne.Epochs.")
    instance, values, info = read(instance, for_decoding(instance))
    frame: dict[str, Any] = {"channels": list(info.ch_names)}
    frame |= {name: getattr(instance, name).copy() for name in _AXES if hasattr(instance, name)}
    if not has_trials(instance):
        return Contents(values[None], frame)
    columns = dict(trial_table(instance).items())
    return Contents(values, frame, event_names(instance), columns, samples(instance))
