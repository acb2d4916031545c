"""Finding the saved models among loaded values."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ftmv.io.values import MODEL_FIELD, Deferred, Struct


def is_model(value: Any) -> bool:
    return isinstance(value, Struct) and MODEL_FIELD in value


def with_models(
    value: Any, objects: Mapping[str, Any], trust: bool, path: object, where: str
) -> Any:
    """Return a loaded value with methods in the place of their structs.

    A model in a field is restored when it is used, so that one whose plugin is missing does not
    keep the user from the rest of a `stat`.
    """
    if isinstance(value, Deferred):
        value = value.read()
    if is_model(value):
        # Imported here, as it brings in the solvers and their compiler.
        from ftmv.io.models import restore_model

        return restore_model(value, objects, f"{where} in {path}", trust)
    if isinstance(value, Struct):
        for name, field in value._stored().items():
            restore = partial(with_models, field, objects, trust, path, f"{where}.{name}")
            is_later = isinstance(field, Deferred) or is_model(field)
            value[name] = Deferred(restore) if is_later else restore()
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, Struct | list):
                value[index] = with_models(item, objects, trust, path, f"{where}[{index}]")
    return value
