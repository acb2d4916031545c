"""Whether what is being read may name outside code: the user's own text may, a file may not."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ftmv.registry.errors import TrustError

_untrusted_source: ContextVar[str | None] = ContextVar("untrusted_source", default=None)


@contextmanager
def reading_from(source: str, trust: bool) -> Iterator[None]:
    """Treat the methods that are made in this block as coming from the file `source`."""
    token = _untrusted_source.set(None if trust else source)
    try:
        yield
    finally:
        _untrusted_source.reset(token)


def is_trusted() -> bool:
    """Say whether outside code may run: False while a file is read without `trust=True`."""
    return _untrusted_source.get() is None


def require_trust(what: str) -> None:
    """Refuse `what`, which can run outside code, while a file is read without `trust=True`."""
    if not is_trusted():
        raise TrustError(
            f"{_untrusted_source.get()} holds {what}, which can run code from outside ftmv. If you "
            "trust its author, load it with trust=True, or add --trust to the command."
        )


def admitted(cls: Any) -> Any:
    """Return a method's class, unless it runs outside code and an untrusted file names it."""
    if getattr(cls, "runs_outside_code", False):
        require_trust(cls.__name__)
    return cls
