"""FieldTrip's structures: what kind each is, and what the axes of its fields are."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ftmv.io.values import (
    Cell,
    Column,
    Row,
    Struct,
    StructArray,
    as_matrix,
    is_number,
    matrix_of_numbers,
)

OBSERVATION_AXES = ("rpt", "subj", "rpttap")

# Fields that describe the data, and so do not follow `dimord`.
_ROWS = {"time", "freq", "dim"}
_MATRICES = {"trialinfo", "sampleinfo", "cumtapcnt", "pos", "topo", "unmixing", "tri", "transform"}
_PER_ITEM = {"inside", "outside", "cumsumcnt"}
DESCRIPTIVE_FIELDS = _ROWS | _MATRICES | _PER_ITEM | {"fsample", "cfg", "previous"}
_LABELS = ("label", "topolabel", "neighblabel", "chantype", "chanunit")

# Old files have one `dimord` for all of these, which fits only some.
_USUAL_DIMORDS = {
    "timelock": {
        "trial": ["rpt_chan_time"],
        "individual": ["subj_chan_time"],
        "avg": ["chan_time"],
        "var": ["chan_time"],
        "dof": ["chan_time"],
        "cov": ["chan_chan", "rpt_chan_chan"],
    },
    "freq": {
        "powspctrm": ["chan_freq", "chan_freq_time", "rpt_chan_freq", "rpt_chan_freq_time"],
        "fourierspctrm": ["rpttap_chan_freq", "rpttap_chan_freq_time"],
    },
}
_SOURCE_DIMORDS = [
    first + rest
    for first in ("pos", "pos_rpt", "rpt_pos")
    for rest in ("", "_time", "_freq", "_freq_time")
]


def structure_kind(value: Any) -> str | None:
    """Return which FieldTrip structure a value is, or None if it is none.

    The kinds are raw, timelock, freq, comp, source, volume, layout and neighbours.

    >>> structure_kind({"label": ["Cz"], "time": [0.0, 0.1], "avg": [[1.0, 2.0]]})
    'timelock'
    """
    if isinstance(value, list):
        neighbours = value and all(isinstance(v, Mapping) and "neighblabel" in v for v in value)
        return "neighbours" if neighbours else None
    if not isinstance(value, Mapping):
        return None
    return "comp" if "topo" in value and "topolabel" in value else data_kind(value)


def data_kind(data: Mapping[str, Any]) -> str | None:
    """Return the kind by the form of the data alone: components are raw, timelock or freq."""
    if "pos" in data:
        return "layout" if "label" in data and _size(data["pos"])[1:] == (2,) else "source"
    if "dim" in data and "transform" in data:
        return "volume"
    if is_cell(data.get("trial")) and is_cell(data.get("time")):
        return "raw"
    if "label" not in data and "labelcmb" not in data:
        return None
    if "freq" in data:
        return "freq"
    return "timelock" if "time" in data and not is_cell(data["time"]) else None


def axis_length(data: Mapping[str, Any], axis: str) -> int | None:
    """Return the length that a structure's own fields give an axis, if they do."""
    field = {"chan": "label", "chancmb": "labelcmb"}.get(axis, axis)
    if field not in data or axis not in ("chan", "chancmb", "pos", "time", "freq"):
        return None
    size = _size(data[field])
    if axis == "chancmb" and type(data[field]) is list:
        return len(data[field])
    return size[0] if axis in ("pos", "chancmb") else math.prod(size)


def with_lengths(value: Any, lengths: Sequence[int | None]) -> np.ndarray | None:
    """Return a view of `value` with these axis lengths (None is free), or None if it has others.

    Only what MATLAB or `load` dropped is put back, so no element moves.

    >>> with_lengths(np.ones(5), [None, 5, 1]).shape
    (1, 5, 1)
    """
    matrix = as_matrix(value)
    unoriented = np.ndim(value) == 1 and not isinstance(value, Column | Row)
    for array in (matrix, matrix.T) if unoriented else (matrix,):
        shape = (array.shape + (1,) * len(lengths))[: len(lengths)]
        extra = array.shape[len(lengths) :]
        fits = all(want in (None, have) for want, have in zip(lengths, shape, strict=True))
        if fits and all(length == 1 for length in extra):
            return array.reshape(shape)
    return None


def possible_axes(data: Mapping[str, Any], name: str) -> Iterator[tuple[str, ...]]:
    """Yield the axes that a field may have, the likeliest first."""
    kind = data_kind(data)
    usual = _USUAL_DIMORDS.get(kind or "", {}).get(name, [])
    stated = [data.get(key) for key in (f"{name}dimord", f"{name}_dimord")]
    shared = data.get("dimord")
    if isinstance(shared, str) and name == "crsspctrm":
        stated.append(shared.replace("chan_freq", "chancmb_freq"))
    if isinstance(shared, str) and kind == "timelock" and usual:
        # The name says whether there are trials, and the shared `dimord` only their inner order.
        inner = [axis for axis in shared.split("_") if axis not in OBSERVATION_AXES]
        if name not in ("trial", "individual") or "_".join(inner) == shared:
            is_swapped = inner == ["time", "chan"]
            if "_".join(inner) != shared:
                # An `avg` may still hold a stack of averages, if only that fits.
                usual = [*usual, shared]
            shared = usual[0].replace("chan_time", "time_chan") if is_swapped else None
    stated += [shared, *usual]
    if kind == "source":
        stated += _SOURCE_DIMORDS
    for dimord in stated:
        if isinstance(dimord, str) and dimord:
            axes = tuple(axis.strip("{}") for axis in dimord.split("_"))
            if all(axis in data for axis in axes if axis in ("time", "freq")):
                yield axes


def with_axes(
    data: Mapping[str, Any], name: str, value: Any
) -> tuple[np.ndarray, tuple[str, ...]] | None:
    """Return `value` with every axis that field `name` has, and their names; None if none fit."""
    for axes in possible_axes(data, name):
        array = with_lengths(value, [axis_length(data, axis) for axis in axes])
        if array is not None:
            return array, axes
    return None


def restore_axes(data: Struct) -> None:
    """Give a loaded FieldTrip structure back its axes of length 1."""
    kind = data_kind(data)
    if kind is None and "dimord" not in data:
        return
    if kind == "raw":
        data.trial[:] = [as_matrix(trial) if is_numeric(trial) else trial for trial in data.trial]
        data.time[:] = [np.atleast_1d(time) if is_numeric(time) else time for time in data.time]
    for name in data:
        if name in ("cfg", "previous") or not is_numeric(value := data[name]):
            continue
        if name in _MATRICES:
            data[name] = as_matrix(value)
        elif name in _ROWS | _PER_ITEM:
            data[name] = np.atleast_1d(value)
        elif kind != "raw" and name not in DESCRIPTIVE_FIELDS and np.size(value):
            was_row = np.ndim(value) == 1 and not isinstance(value, Column)
            if fitted := with_axes(data, name, value.view(Row) if was_row else value):
                data[name] = fitted[0].view(Column) if fitted[0].ndim == 1 else fitted[0]
        if _is_saved_as_column(data, name, data[name]):
            data[name] = data[name].view(Row)


def as_fieldtrip(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return a struct's fields, with those made in Python given the forms FieldTrip needs."""
    fields = dict(data)
    for name in _LABELS:
        if _is_text_list(fields.get(name)):
            fields[name] = Cell(fields[name], (len(fields[name]), 1))
    pairs = fields.get("labelcmb")
    if type(pairs) is list and all(_is_text_list(pair) and len(pair) == 2 for pair in pairs):
        fields["labelcmb"] = np.array(pairs, object).reshape(-1, 2)
    kind = data_kind(data)
    if kind is None and "dimord" not in data:
        return fields
    for name, value in data.items():
        if kind == "raw" and name in ("trial", "time"):
            items = [_as_double(item) for item in value]
            fields[name] = Cell(items, value.shape if isinstance(value, Cell) else None)
        elif is_numeric(array := _as_double(value)):
            fields[name] = array[:, None] if _is_saved_as_column(data, name, array) else array
    return fields


def _is_saved_as_column(data: Mapping[str, Any], name: str, value: Any) -> bool:
    """Tell whether a value is a vector with no orientation, where FieldTrip needs a column."""
    if type(value) is not np.ndarray or value.ndim != 1 or value.size == 1:
        return False
    if name in DESCRIPTIVE_FIELDS:
        return name in _PER_ITEM | {"trialinfo", "cumtapcnt"}
    fitted = with_axes(data, name, value)
    return fitted is not None and len(fitted[0]) > 1


def _as_double(value: Any) -> Any:
    """Turn Python's and NumPy's default integers, on which MATLAB would round, into doubles."""
    if isinstance(value, np.ndarray) and value.dtype == np.int64:
        return value.astype(float) if np.abs(value).max(initial=0) <= 2**53 else value
    matrix = matrix_of_numbers(value) if type(value) in (list, tuple, range) else None
    return value if matrix is None else matrix


def is_numeric(value: Any) -> bool:
    return is_number(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")


def _size(value: Any) -> tuple[int, ...]:
    """Return the size that a value has, or will have, in MATLAB."""
    value = _as_double(value) if type(value) is not np.ndarray else value
    if isinstance(value, np.ndarray):
        return as_matrix(value).shape
    if isinstance(value, Cell):
        return value.shape
    return (1, len(value)) if isinstance(value, list | tuple) else (1, 1)


def is_cell(value: Any) -> bool:
    """Tell a cell of arrays from a plain list of numbers, which is a vector."""
    if isinstance(value, Cell):
        return not isinstance(value, StructArray)
    return isinstance(value, list | tuple) and not any(map(is_number, value))


def _is_text_list(value: Any) -> bool:
    if type(value) is np.ndarray:
        return value.ndim == 1 and value.dtype.kind in "UO"
    return type(value) in (list, tuple) and all(isinstance(item, str) for item in value)
