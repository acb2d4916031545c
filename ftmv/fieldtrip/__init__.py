"""FieldTrip's data structures as input to decoding, and its `stat` as output."""

from ftmv.fieldtrip.features import Features, prepare
from ftmv.fieldtrip.options import DATA_FIELDS, HOUSEKEEPING_FIELDS
from ftmv.fieldtrip.selection import Selection, select

__all__ = ["DATA_FIELDS", "HOUSEKEEPING_FIELDS", "Features", "Selection", "prepare", "select"]
