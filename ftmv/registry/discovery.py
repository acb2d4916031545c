"""Finding methods by name, without importing them."""

import warnings
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, NamedTuple

import pluggy

from ftmv.base.errors import FtmvError, InputError, unknown_name
from ftmv.registry import hookspecs


class PluginError(FtmvError, ImportError):
    """A plugin's method cannot be used."""


class Entry(NamedTuple):
    """A method's name, the package that registered it, and its import path."""

    name: str
    package: str
    target: str


def methods() -> list[str]:
    """Return the names of all methods, built in or from plugins. None is imported."""
    return sorted(entries())


def find_method(name: str) -> Any:
    """Import and return the class that is registered as `name`."""
    claims = entries().get(name)
    if claims is None:
        raise unknown_name("method", name, entries())
    if len(claims) > 1:
        packages = " and ".join(claim.package for claim in claims)
        raise PluginError(f"{name} is registered by both {packages}. Uninstall one of them.")
    try:
        return resolve_name(claims[0].target)
    except Exception as error:
        raise PluginError(f"{name}, from {claims[0].package}, cannot be loaded: {error}") from error


@cache
def entries() -> dict[str, list[Entry]]:
    """Return every claim to each name. A plugin that fails is skipped, with a warning."""
    manager = pluggy.PluginManager("ftmv")
    manager.add_hookspecs(hookspecs)
    found: dict[str, list[Entry]] = {}
    # pluggy's own loader stops at the first failure, so each plugin is loaded and asked alone.
    for package, load in _plugins():
        try:
            others = manager.get_plugins()
            manager.register(load())
            for answer in manager.subset_hook_caller("ftmv_methods", others)():
                for name, target in answer.items():
                    _claim(found, Entry(name, package, target))
        except Exception as error:
            warnings.warn(f"The ftmv plugin {package} is skipped: {error!r}", stacklevel=2)
    return found


def _plugins() -> list[tuple[str, Any]]:
    # The built-ins need no entry point, so that ftmv also runs from a plain copy of its folder.
    installed = [
        (point.dist.name if point.dist else point.name, point.load)
        for point in entry_points(group="ftmv")
    ]
    return [("ftmv", lambda: resolve_name("ftmv.registry.builtin")), *installed]


def _claim(found: dict[str, list[Entry]], entry: Entry) -> None:
    if not (entry.name.startswith("ft_mv_") and entry.name.isidentifier()):
        raise InputError(f"A method's name is ft_mv_ and an identifier, unlike {entry.name!r}.")
    claims = found.setdefault(entry.name, [])
    if claims and claims[0].package == "ftmv":
        warnings.warn(f"{entry.package} cannot replace the built-in {entry.name}.", stacklevel=2)
    else:
        claims.append(entry)
