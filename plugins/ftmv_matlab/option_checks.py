"""Checks of ft_mv_matlab's options. Each takes the value and its name, and returns what to keep."""

import keyword
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ftmv import InputError, checks
from ftmv_matlab.wire import IDENTIFIER, pack

_DOTTED_NAME = re.compile(rf"{IDENTIFIER.pattern}(\.{IDENTIFIER.pattern})*")


def code_name(value: Any, name: str) -> str:
    """Allow the name of a function or a class, perhaps in a package."""
    if not (isinstance(value, str) and _DOTTED_NAME.fullmatch(value)) or value.endswith(".m"):
        raise checks.must_be(name, "a MATLAB name without .m, such as 'fit' or 'pkg.fit'", value)
    return str(value)


def folders(value: Any, name: str) -> str | list[str]:
    """Allow a folder or a list of them, and keep them absolute, as the engine outlasts a chdir."""
    if isinstance(value, list | tuple):
        return [_folder(each, name) for each in value]
    return _folder(value, name)


def names(value: Any, name: str) -> list[str]:
    """Allow a name or a list of names."""
    listed = [value] if isinstance(value, str) else value
    if not (isinstance(listed, list | tuple) and all(isinstance(each, str) for each in listed)):
        raise checks.must_be(name, "a list of names, such as ['X', 'Y', 'pairs']", value)
    return [str(each) for each in listed]


def params(value: Any, name: str) -> dict[str, Any]:
    """Allow a dict, or a list of name/value pairs, of what can be sent to MATLAB."""
    is_list = isinstance(value, list | tuple)
    if is_list and len(value) % 2 == 0 and all(isinstance(each, str) for each in value[::2]):
        pairs = list(zip(value[::2], value[1::2], strict=True))
    elif isinstance(value, Mapping):
        pairs = [(key, value[key]) for key in value]
    else:
        raise checks.must_be(name, "a dict or name/value pairs, such as {'lambda', 1}", value)
    kept = {matlab_spelling(str(key)): item for key, item in pairs}
    if len(kept) < len(pairs):
        raise InputError(f"{name} has a name twice: {[key for key, _ in pairs]}. Keep one.")
    pack(kept, name)
    return kept


def matlab_spelling(name: str) -> str:
    """Return `lambda` for `lambda_`, and any other name as it is."""
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


def _folder(value: Any, name: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise checks.must_be(name, "a folder or a list of folders", value)
    folder = str(Path(value).expanduser().absolute())
    if os.pathsep in folder:
        raise InputError(
            f"{name} is {folder!r}, but MATLAB's path is split at {os.pathsep!r}. Rename the "
            "folder, or give several as a list."
        )
    return folder
