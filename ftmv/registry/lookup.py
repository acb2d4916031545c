"""From a registered name to the object behind it, which is imported now."""

from functools import cache, lru_cache
from pkgutil import resolve_name
from typing import Any

from ftmv.base.errors import unknown_name
from ftmv.registry.discovery import Entry, entries
from ftmv.registry.errors import PluginError
from ftmv.registry.needs import missing
from ftmv.registry.trust import admitted

_NEVER_CONVERTED = {"builtins", "numpy", "ftmv"}


def methods() -> list[str]:
    """Return the names of all methods, built in or from plugins. None is imported."""
    return sorted(entries())


def find(kind: str, name: str) -> Any:
    """Import and return what is registered as `name`."""
    claims = entries(kind).get(name)
    if claims is None:
        raise unknown_name(kind, name, entries(kind))
    if len(claims) > 1:
        raise conflict(claims)
    return _imported(claims[0])


def find_method(name: str) -> Any:
    """Import and return the class that is registered as `name`."""
    from ftmv.base.method import ft_mv_method  # Listing must not import NumPy.

    found = find("method", name)
    if not (isinstance(found, type) and issubclass(found, ft_mv_method)):
        raise unusable(entries()[name][0], "it is no subclass of ft_mv_method")
    return admitted(found)


def converter_for(obj: Any) -> Any:
    """Return the function that a plugin has for objects of this one's package, else None."""
    package = _converted_package(type(obj))
    return None if package is None else find("converter", package)


def packages_of(cls: type) -> list[str]:
    """Return the top-level packages of a class and its parents, the nearest first."""
    return [str(parent.__module__).partition(".")[0] for parent in cls.__mro__]


def conflict(claims: list[Entry]) -> PluginError:
    """Return the error for a name that several plugins claim."""
    packages = " and ".join(claim.package for claim in claims)
    return PluginError(f"{claims[0].name} is registered by both {packages}. Uninstall one of them.")


def unusable(entry: Entry, reason: str) -> PluginError:
    """Return the error for a fault in a plugin."""
    return PluginError(
        f"{entry.name}, from {entry.package} ({entry.target}), cannot be loaded: {reason}. "
        "Update or uninstall that plugin."
    )


@cache
def _imported(entry: Entry) -> Any:
    try:
        return resolve_name(entry.target)
    except (Exception, SystemExit) as error:
        for needs in entry.needs:
            if not needs.installed():
                raise missing(needs, entry.name) from error
        raise unusable(entry, repr(error)) from error


@lru_cache(maxsize=256)
def _converted_package(cls: type) -> str | None:
    # Arrays and lists are answered without a search for plugins.
    foreign = (package for package in packages_of(cls) if package not in _NEVER_CONVERTED)
    return next((package for package in foreign if package in entries("converter")), None)
