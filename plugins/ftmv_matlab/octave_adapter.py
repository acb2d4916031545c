"""GNU Octave, through oct2py."""

import contextlib
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ftmv
from ftmv_matlab.errors import EngineError
from ftmv_matlab.hooks import OCTAVE
from ftmv_matlab.wire import Packed

# oct2py writes the current and the temporary folder between double quotes in Octave commands.
_UNQUOTABLE = re.compile(r'["\\\x00-\x1f\x7f\x85\u2028\u2029]')


class OctaveAdapter:
    """An Octave process of our own."""

    program = "Octave"

    def __init__(self) -> None:
        if not _can_be_quoted(Path(tempfile.gettempdir())):
            raise EngineError(
                f"oct2py cannot use the temporary folder {tempfile.gettempdir()!r}. Set TMPDIR to "
                "one without double quotes, backslashes or line breaks."
            )
        # oct2py's own choice is /dev/shm, which has room for only 64 MB in a Docker container.
        self._folder = tempfile.mkdtemp(prefix="ftmv-octave-")
        try:
            with _shielded_from_oct2py():
                self._octave = _start(self._folder)
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise

    def add_path(self, folder: str) -> None:
        # As bytes: Octave 7 cuts short the text of SciPy's MAT files if it is not ASCII.
        self._octave.feval("char", np.frombuffer(os.fsencode(folder), np.uint8), store_as="folder")
        self._octave.eval("addpath(folder); clear folder")

    def call(self, function: str, argument: Packed) -> Packed | None:
        # Ctrl-C is swallowed below oct2py, which then returns None or the reply before.
        result = self._octave.feval(function, _to_octave(argument), nout=1)
        return None if result is None else _from_octave(result)

    def close(self) -> None:
        try:
            self._octave.exit()
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)


def _start(folder: str) -> Any:
    is_first_import = "oct2py" not in sys.modules
    oct2py: Any = ftmv.require(OCTAVE, user="ft_mv_matlab")
    if is_first_import and hasattr(oct2py, "octave"):
        # The import has started an Octave that nobody asked for.
        _without_dumps(oct2py.octave).exit()
    octave = oct2py.Oct2Py(
        temp_dir=folder, backend="disable", convert_to_float=False, oned_as="row"
    )
    # oct2py would replace a dead Octave at once, with none of the care taken here.
    octave.restart = _refuse_restart
    return _without_dumps(octave)


def _without_dumps(octave: Any) -> Any:
    # oct2py ends Octave with a signal, at which it would write a file to the current folder.
    octave.feval("crash_dumps_octave_core", False, plot_backend="disable")
    return octave


def _refuse_restart() -> None:
    raise EOFError("the process ended")


@contextlib.contextmanager
def _shielded_from_oct2py() -> Iterator[None]:
    """Start from a folder that is safe to quote, and leave the environment as it was."""
    # oct2py sets TERM for the whole process.
    before = {name: os.environ.get(name) for name in ("TERM", "OCTAVE_EXECUTABLE")}
    program = shutil.which("octave-cli")
    if program and not (before["OCTAVE_EXECUTABLE"] or os.environ.get("OCTAVE")):
        # Plain octave complains about displays and history files, and records our commands there.
        os.environ["OCTAVE_EXECUTABLE"] = shlex.join([program, "--no-history"])
    is_safe = _can_be_quoted(Path.cwd())
    try:
        with contextlib.nullcontext() if is_safe else contextlib.chdir(tempfile.gettempdir()):
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def _can_be_quoted(folder: Path) -> bool:
    return not _UNQUOTABLE.search(folder.as_posix())


def _to_octave(part: Any) -> Any:
    # oct2py makes a cell of a tuple.
    return tuple(map(_to_octave, part)) if isinstance(part, list) else part


def _from_octave(part: Any) -> Any:
    flat = np.asarray(part).ravel()
    return [_from_octave(each) for each in flat] if flat.dtype == object else flat
