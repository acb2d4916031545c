"""`ftmv info`: what a MAT file holds."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np

from ftmv.base.errors import FtmvError
from ftmv.cli.output import print_json, print_pairs
from ftmv.fieldtrip.axes import describe_axis
from ftmv.fieldtrip.options import listing, texts
from ftmv.io.files import load_stored
from ftmv.io.find_models import is_model, with_models
from ftmv.io.structures import is_numeric, structure_kind, with_axes
from ftmv.io.values import MODEL_FIELD, Opaque, as_matrix, size_text

_NOT_DATA = ("cfg", "previous", "cv", "label", "time", "freq", "dimord", "trialinfo")
_MAX_LISTED_VALUES = 8
_MATLAB_CLASSES = {
    "Cell": "cell",
    "StructArray": "struct",
    "CharMatrix": "rows of text",
    "DataFrame": "table",
    "Categorical": "categorical",
    "csc_array": "sparse",
}


def run(options: Namespace) -> None:
    """Print the kind and size of each variable, with the axes and trialinfo of FieldTrip data."""
    variables = load_stored(options.file)
    described = {
        name: _model(value, options, name) if is_model(value) else _variable(value)
        for name, value in variables.items()
    }
    if options.json:
        print_json(described)
        return
    for name, facts in described.items():
        print(f"{name}: {facts.pop('kind')}")
        print_pairs(facts, indent="  ")


def _model(struct: Any, options: Namespace, name: str) -> dict[str, Any]:
    facts = {"kind": "model", "format": struct[MODEL_FIELD], "trained": struct.get("trained")}
    try:
        return {**facts, "method": repr(with_models(struct, {}, options.trust, options.file, name))}
    except FtmvError as error:
        return {**facts, "method": struct.get("name"), "problem": str(error)}


def _variable(value: Any) -> dict[str, Any]:
    kind = structure_kind(value)
    if not isinstance(value, Mapping):
        return {"kind": f"neighbours of {len(value)} channels" if kind else _summary(value)}
    if kind is None:
        return {"kind": "struct", "fields": listing(value, 30)}
    facts = {"kind": kind}
    if labels := texts(value.get("label", [])):
        facts["label"] = f"{len(labels)}: {listing(labels, 6)}"
    for axis in ("freq", "time"):
        if is_numeric(points := value.get(axis, [])) and np.size(points):
            facts[axis] = describe_axis(np.ravel(points), axis)
    for name in (name for name in value if name not in _NOT_DATA):
        if is_numeric(field := value[name]) and np.size(field):
            fitted = with_axes(value, name, field) if kind != "raw" else None
            facts[name] = f"{_summary(field)}, {'_'.join(fitted[1])}" if fitted else _summary(field)
        elif name == "trial" and kind in ("raw", "comp") and isinstance(field, list):
            sizes = dict.fromkeys(size_text(np.shape(trial)) for trial in field)
            facts[name] = f"{len(field)} trials of {listing(sizes, 3)}"
    return facts | _trialinfo(value.get("trialinfo"))


def _trialinfo(info: Any) -> dict[str, str]:
    """Return each column by the name that --design takes, with how often its values occur."""
    if is_numeric(info):
        columns = dict(enumerate(as_matrix(info).T, 1))
    else:
        columns = dict(info.items()) if hasattr(info, "columns") else {}
    facts = {}
    for name, column in columns.items():
        shown = [f"{item:.15g}" if isinstance(item, float) else str(item) for item in column]
        values, counts = np.unique(shown, return_counts=True)
        tally = ", ".join(f"{value} ({n}x)" for value, n in zip(values, counts, strict=True))
        is_short = len(values) <= _MAX_LISTED_VALUES
        facts[f"trialinfo:{name}"] = tally if is_short else f"{len(values)} different values"
    return facts


def _summary(value: Any) -> str:
    if isinstance(value, str):
        return f"text {value!r:.60}"
    if isinstance(value, Opaque):
        return f"MATLAB {value.classname}"
    if is_numeric(value):
        matrix = as_matrix(value)
        return str(value) if np.ndim(value) == 0 else f"{size_text(matrix.shape)} {matrix.dtype}"
    classname = _MATLAB_CLASSES.get(type(value).__name__, type(value).__name__)
    return f"{size_text(value.shape)} {classname}"
