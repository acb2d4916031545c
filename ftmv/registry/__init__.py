"""Methods, metrics and significance tests by name, from the entry-point group `ftmv`."""

from ftmv.registry.discovery import entries
from ftmv.registry.errors import PluginError, TrustError
from ftmv.registry.hookspecs import hookimpl
from ftmv.registry.lookup import converter_for, find, find_method, methods
from ftmv.registry.needs import Needs, require
from ftmv.registry.trust import is_trusted, require_trust

__all__ = [
    "Needs",
    "PluginError",
    "TrustError",
    "converter_for",
    "entries",
    "find",
    "find_method",
    "hookimpl",
    "is_trusted",
    "methods",
    "require",
    "require_trust",
]
