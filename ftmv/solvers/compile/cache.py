"""The cache of machine code, which no damaged file, full disk or other job can stop.

numba's own keeps an index for each function, which racing jobs can corrupt, and is ignored where it
cannot be written. Here each specialisation is one checksummed file, named after all it depends on.
"""

import hashlib
import multiprocessing
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs

from ftmv.atomic import replacing

try:
    from numba.core.caching import NullCache
    from numba.core.compiler import CompileResult
    from numba.core.runtime import rtsys
    from numba.core.serialize import dumps

    from ftmv.solvers.compile import emitter, linking

    _rebuild, _reduce = CompileResult._rebuild, CompileResult._reduce
    _start_memory_management = rtsys.initialize
except (ImportError, AttributeError):
    NullCache = linking = None  # type: ignore[assignment, misc]

_SOLVERS = Path(__file__).parents[1]
_CHECKSUM_BYTES = 32
_IMPORT = re.compile(r"^ *from ftmv\.solvers([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CONSTANTS = (int, float, complex, str, bytes, tuple, np.ndarray, np.generic)


def is_solver(function: Callable[..., Any]) -> bool:
    """Say whether `function` is ftmv's own. Those of users may need any feature of numba."""
    return Path(function.__code__.co_filename).is_relative_to(_SOLVERS)


def keep_compiled(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Let numba's `dispatcher` store and reuse the machine code of `function`."""
    source = Path(function.__code__.co_filename)
    if not source.is_file() or not folders():
        return  # Typed at a prompt, or with nowhere to be kept.
    name = f"{source.stem}-{_digest(source)[:16]}"
    if NullCache is not None and isinstance(vars(dispatcher).get("_cache"), NullCache):
        dispatcher._cache = _Entries(function, name)
        if isinstance(dispatcher, linking.Solver):
            dispatcher.bodies._cache = _Entries(function, name, is_body=True)
        return
    # This numba's private interface is not the one known here.
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folders()[-1] / name)
    with suppress(RuntimeError):  # No folder can be written.
        dispatcher.enable_caching()
    config.CACHE_DIR = users_folder


@cache
def folders() -> list[Path]:
    """Return the folders that are read. New code goes to the last."""
    own = []
    # The user of a container or a batch job may have no home.
    with suppress(RuntimeError):
        own = list(filter(Path.is_absolute, [Path(platformdirs.user_cache_dir("ftmv"))]))
    if not (named := os.environ.get("NUMBA_CACHE_DIR")):
        return own
    is_read_only = os.path.isdir(named) and not os.access(named, os.W_OK)  # noqa: PTH112
    return [Path(named), *own] if is_read_only else [Path(named)]


def writable_folder() -> Path | None:
    """Return the folder that new code goes to; None if it cannot be written."""
    with suppress(IndexError, OSError):
        folders()[-1].mkdir(parents=True, exist_ok=True)
        return folders()[-1] if os.access(folders()[-1], os.W_OK) else None
    return None


class _Entries:
    """What a dispatcher asks of its cache. Any failure only means compiling again."""

    def __init__(self, function: Callable[..., Any], name: str, is_body: bool = False) -> None:
        self._function, self._name, self._is_solver = function, name, is_solver(function)
        self._pack: Any
        self._unpack: Any
        self._pack, self._unpack, self._suffix = (
            (linking.pack_body, linking.unpack_body, "body")
            if is_body
            else (_reduce, _rebuild, "code")
        )
        self.cache_path = str(folders()[-1] / name)

    def load_overload(self, types: Any, context: Any) -> Any:
        for folder in folders():
            with suppress(Exception):
                content = (folder / self._file(types, context.codegen())).read_bytes()
                checksum, body = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(body).digest() != checksum:
                    continue
                stored_types, code = pickle.loads(body)
                if stored_types != types:
                    continue  # Two named tuples can share a name.
                if self._is_solver:
                    # Importing the rest of numba's compiler takes a fifth of a short command.
                    _start_memory_management(context)
                else:
                    context.refresh()
                return self._unpack(context, *code)
        _announce()
        return None

    def save_overload(self, types: Any, compiled: Any) -> None:
        emitter.meanwhile(lambda: self._save(types, compiled))

    def _save(self, types: Any, compiled: Any) -> None:
        with suppress(Exception):
            if compiled.lifted or compiled.library.has_dynamic_globals:
                return  # It holds addresses of this process.
            body = dumps((types, self._pack(compiled)))
            target = folders()[-1] / self._file(types, compiled.library.codegen)
            target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(target, sync=False) as draft:
                draft.write_bytes(hashlib.sha256(body).digest() + body)

    def flush(self) -> None:
        """Keep all: an entry's name changes with its source."""

    def _file(self, types: Any, codegen: Any) -> Path:
        function = self._function
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        if not self._is_solver:
            enclosed += _frozen_in(function, {function})
        place = (function.__module__, function.__code__.co_firstlineno, dumps(enclosed))
        system = (codegen.magic_tuple(), numba.__version__, sys.implementation.cache_tag)
        key = hashlib.sha256(repr((place, system, str(types))).encode()).hexdigest()
        return Path(self._name, f"{function.__name__.strip('<>')}-{key[:24]}.{self._suffix}")


@cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty() and not multiprocessing.parent_process():
        print("ftmv is compiling for this computer. Later runs start at once.", file=sys.stderr)


@cache
def _digest(source: Path) -> str:
    """Sum up `source` and the solvers that it imports, whose code it holds once compiled."""
    text, paths = source.read_bytes(), []
    for module, names in _IMPORT.findall(text.decode(errors="replace")):
        place = _SOLVERS.joinpath(*module.split("."))
        files = [place / name for name in re.findall(r"\w+", names)] if place.is_dir() else [place]
        paths += [file.with_suffix(".py") for file in files]
    digests = "".join(_digest(path) for path in paths if path.is_file())
    return hashlib.sha256(text + digests.encode()).hexdigest()


def _frozen_in(function: Any, seen: set[Any]) -> Iterator[Any]:
    """Yield the global values and the compiled functions that numba builds into `function`.

    Outside the solvers, these may come from any module, or differ from one job to the next.
    """
    names = sorted(set(_names_in(function.__code__)))
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if isinstance(value, _CONSTANTS):
                yield value
            elif isinstance(value, ModuleType) and value is not np:
                scopes += [vars(value)] * all(vars(value) is not each for each in scopes)
            elif numba.extending.is_jitted(value) and (callee := value.py_func) not in seen:
                seen.add(callee)
                yield _digest(Path(callee.__code__.co_filename)), callee.__code__.co_firstlineno
                yield from (cell.cell_contents for cell in callee.__closure__ or ())
                yield from _frozen_in(callee, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
