"""Values as trees of cells and flat vectors, which MATLAB's engine and oct2py convert alike.

Left to themselves, the two disagree on integers, logicals, lists, None, empty arrays and text
beyond ASCII. Here a value is the list [header, part, ...], whose header holds its kind and its
size. ftmv_pack.m and ftmv_unpack.m are the other end.
"""

import os
import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from ftmv import InputError
from ftmv.io import Cell, Column

IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,62}")

# A list of such lists and of 1-D arrays of float64 or uint8.
Packed = list[Any]


class Kind(IntEnum):
    DOUBLE = 1
    LOGICAL = 2
    TEXT = 3
    BYTES = 4
    CELL = 5
    STRUCT = 6


def pack(value: Any, where: str = "The value") -> Packed:
    """Return what stands for `value` on its way to MATLAB. `where` names it in errors.

    >>> pack([[1, 2, 3], [4, 5, 6]])
    [array([1., 2., 3.]), array([1., 4., 2., 5., 3., 6.])]
    """
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        text = value.encode(errors="surrogateescape")
        return [_header(Kind.TEXT), np.frombuffer(text, np.uint8)]
    if isinstance(value, bytes):
        return [_header(Kind.BYTES), np.frombuffer(value, np.uint8)]
    if isinstance(value, Mapping):
        names = [field_name(name, where) for name in value]
        fields = (pack(value[name], f"{where}[{name!r}]") for name in names)
        return [_header(Kind.STRUCT), pack(tuple(names)), *fields]
    if (array := _as_matrix(value)) is not None:
        kind = Kind.LOGICAL if array.dtype == bool else Kind.DOUBLE
        return [_header(kind, *array.shape), array.ravel("F").astype(float, copy=False)]
    if isinstance(value, np.ndarray) and value.dtype.kind in "OUT" and value.ndim == 1:
        value = value.tolist()
    if isinstance(value, list | tuple):
        shape = value.shape if isinstance(value, Cell) else (1, len(value))
        items = (pack(item, f"{where}[{i}]") for i, item in enumerate(value))
        return [_header(Kind.CELL, *shape), *items]
    raise InputError(
        f"{where} is {value!r:.60}, which cannot be sent to MATLAB. Use real numbers, booleans, "
        "text, arrays, None, or lists and dicts of these; give a function by its name."
    )


def unpack(packed: Packed) -> Any:
    """Return the value that MATLAB sent. Arrays keep MATLAB's size, so they have 2 axes or more."""
    header, *parts = packed
    kind, *shape = (int(number) for number in header)
    if kind == Kind.CELL:
        return [unpack(part) for part in parts]
    if kind == Kind.STRUCT:
        names, *fields = map(unpack, parts)
        return dict(zip(names, fields, strict=True))
    if kind in (Kind.TEXT, Kind.BYTES):
        data = parts[0].astype(np.uint8, copy=False).tobytes()
        return data.decode(errors="replace") if kind == Kind.TEXT else data
    return parts[0].astype(bool if kind == Kind.LOGICAL else float).reshape(shape, order="F")


def field_name(name: Any, where: str) -> str:
    """Return `name` if a MATLAB struct can have it."""
    if not (isinstance(name, str) and IDENTIFIER.fullmatch(name)):
        raise InputError(
            f"{where} has the name {name!r:.70}. A MATLAB name is a letter, then up to 62 "
            "letters, digits and underscores."
        )
    return name


def _header(kind: Kind, *shape: int) -> np.ndarray:
    return np.array([kind, *shape], float)


def _as_matrix(value: Any) -> np.ndarray | None:
    """Return numbers in the size that MATLAB should see, and None for anything else."""
    if value is None:
        return np.empty((0, 0))
    if isinstance(value, tuple | Cell) or (isinstance(value, list) and not _holds_numbers(value)):
        return None
    try:
        array = np.asarray(value)
    except ValueError:  # Rows of unequal length, which make a cell.
        return None
    if array.dtype.kind not in "biuf":
        return None
    return array[:, None] if isinstance(value, Column) and array.ndim == 1 else np.atleast_2d(array)


def _holds_numbers(items: list[Any]) -> bool:
    return all(
        _holds_numbers(item) if type(item) is list else isinstance(item, int | float | np.generic)
        for item in items
    )
