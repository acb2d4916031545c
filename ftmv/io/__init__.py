"""MAT files and the FieldTrip structures in them."""

from ftmv.io.files import load, save
from ftmv.io.structures import structure_kind
from ftmv.io.values import Cell, CharMatrix, Column, Opaque, Struct, StructArray

__all__ = [
    "Cell",
    "CharMatrix",
    "Column",
    "Opaque",
    "Struct",
    "StructArray",
    "load",
    "save",
    "structure_kind",
]
