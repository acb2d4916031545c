"""From MNE's objects to FieldTrip's structures."""

from typing import Any

import mne
import numpy as np

import ftmv
from ftmv import Cell
from ftmv_mne.reading import event_names, has_trials, read, samples, trial_table
from ftmv_mne.sensors import column, sensor_fields


def as_structure(instance: Any, channels: list[str]) -> ftmv.Struct:
    """Return raw data for a recording, freq data for spectra, and else timelock data."""
    instance, values, info = read(instance, channels)
    data = ftmv.Struct(label=column(channels))
    if isinstance(instance, mne.io.BaseRaw):
        data.update(trial=Cell([values]), time=Cell([np.array(instance.times)]))
        data.sampleinfo = np.array([[1.0, values.shape[1]]])
    else:
        axes = ["rpt", "chan"] if has_trials(instance) else ["chan"]
        for axis in ("freq", "time"):
            if hasattr(instance, f"{axis}s"):
                data[axis] = np.array(getattr(instance, f"{axis}s"))
                axes.append(axis)
        if values.ndim != len(axes):
            raise ftmv.InputError(
                f"This {type(instance).__name__} keeps its tapers or segments apart. Average them."
            )
        parameter = "powspctrm" if "freq" in axes else "trial" if "rpt" in axes else "avg"
        data.update({parameter: np.array(values), "dimord": "_".join(axes)})
        if parameter == "avg":
            data.dof = np.full(values.shape, float(instance.nave))
        elif getattr(instance, "nave", None):
            data.nave = float(instance.nave)
    data.fsample = float(info["sfreq"])
    if has_trials(instance):
        table = trial_table(instance)
        data.trialinfo = table.to_numpy() if instance.metadata is None else table
        data.eventname = column(event_names(instance))
        if (sampleinfo := samples(instance)) is not None:
            data.sampleinfo = sampleinfo
    data.update(sensor_fields(info))
    if info["meas_date"] is not None:  # It tells recordings apart.
        data.hdr.date = info["meas_date"].isoformat()
    if info["bads"]:
        data.hdr.bads = column(info["bads"])
    return data
