"""Methods by name, from the entry-point group `ftmv`."""

from ftmv.registry.discovery import PluginError, entries, find_method, methods
from ftmv.registry.hookspecs import hookimpl

__all__ = ["PluginError", "entries", "find_method", "hookimpl", "methods"]
