"""The one MATLAB or Octave of this process: starting it, calling it, and ending it."""

import atexit
import contextlib
import itertools
import os
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import psutil

from ftmv import FtmvError, InputError, PluginError, require
from ftmv_matlab.errors import EngineError
from ftmv_matlab.hooks import MATLAB, OCTAVE
from ftmv_matlab.matlab_adapter import MatlabAdapter
from ftmv_matlab.octave_adapter import OctaveAdapter
from ftmv_matlab.wire import Packed, pack, unpack

ENGINE_VARIABLE = "FTMV_MATLAB_ENGINE"
_MFILES = Path(__file__).parent / "mfiles"
_ADAPTERS: dict[str, tuple[Any, str]] = {
    "matlab": (MatlabAdapter, f"Check its licence, or set {ENGINE_VARIABLE}=octave."),
    "octave": (OctaveAdapter, "Install GNU Octave, on the PATH or named by OCTAVE_EXECUTABLE."),
}


class Adapter(Protocol):
    """What differs between MATLAB and Octave. Making one starts the program."""

    program: str

    def add_path(self, folder: str) -> None:
        """Put a folder on the path."""

    def call(self, function: str, argument: Packed) -> Packed | None:
        """Return the function's one output. After Ctrl-C it may be None, or an earlier one."""

    def close(self) -> None:
        """End the program."""


class Session:
    """A running program, which serves requests through ftmv_bridge.m."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter, self.program = adapter, adapter.program
        self._process: psutil.Process | None = None
        self._serials = itertools.count(1)
        self._unwanted: deque[str] = deque()
        self.is_open = True
        with self._closing_on_failure("its start"):
            adapter.add_path(str(_MFILES / "bridge"))
        reply = self.ask({"action": "start", "bases": _MFILES / "bases"}, "its start")
        self._process = _own_process(int(reply["pid"].item()))

    def ask(self, request: dict[str, Any], doing: str, timeout: float | None = None) -> Any:
        """Return the bridge's reply. `doing` names the request in errors."""
        serial = next(self._serials)
        unwanted = tuple(self._unwanted.popleft() for _ in range(len(self._unwanted)))
        packed = pack({**request, "serial": serial, "free": unwanted, "cwd": Path.cwd()})
        with self._closing_on_failure(doing), self._time_limit(doing, timeout):
            answer = self._adapter.call("ftmv_bridge", packed)
            reply = None if answer is None else unpack(answer)
            if not isinstance(reply, dict) or reply["serial"].item() != serial:
                raise KeyboardInterrupt
        return reply

    def free_with(self, owner: object, key: str) -> None:
        """Drop the model `key` once `owner` is gone."""
        # The collector may run in the middle of a call, so the key waits for the next request.
        weakref.finalize(owner, self._unwanted.append, key)

    def is_usable(self) -> bool:
        """Say whether the program is still there."""
        try:
            return self.is_open and (
                self._process is None or self._process.status() != psutil.STATUS_ZOMBIE
            )
        except psutil.NoSuchProcess:
            return False

    def close(self, at_once: bool = False) -> None:
        """End the program and whatever it has started. A busy one must be ended `at_once`."""
        was_open, self.is_open = self.is_open, False
        if not was_open:
            return
        family = self._family()
        if at_once:
            _kill(family)
        # Whatever a broken engine raises here, its processes are ended below.
        with contextlib.suppress(Exception):
            self._adapter.close()
        _kill(family)

    def _family(self) -> list[psutil.Process]:
        try:
            return [self._process, *self._process.children(recursive=True)] if self._process else []
        except psutil.NoSuchProcess:
            return []

    @contextlib.contextmanager
    def _closing_on_failure(self, doing: str) -> Iterator[None]:
        """The bridge catches the toolbox's errors, so any that come here are the engine's."""
        try:
            yield
        except BaseException as error:
            self.close(at_once=True)
            if isinstance(error, EngineError) or not isinstance(error, Exception):
                raise
            raise EngineError(
                f"{self.program} stopped during {doing} ({_first_line(error)}). It may have "
                "crashed, run out of memory or been told to exit. The next call starts a new one."
            ) from error

    @contextlib.contextmanager
    def _time_limit(self, doing: str, seconds: float | None) -> Iterator[None]:
        # The libraries' own limits only ask the program to stop, which compiled code ignores.
        if seconds is None:
            yield
            return
        expired = threading.Event()

        def stop() -> None:
            expired.set()
            _kill(self._family()) if self._process else self.close()

        timer = threading.Timer(seconds, stop)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            if expired.is_set():
                raise EngineError(
                    f"{self.program} was stopped, as {doing} took more than {seconds:g} s. Raise "
                    "timeout if it needs longer. The next call starts a new one."
                )


_session: Session | None = None
_lock = threading.RLock()
# A forked child's copies of its parent's sessions: collecting one would end the parent's program.
_inherited: list[Session | None] = []


@contextlib.contextmanager
def running() -> Iterator[Session]:
    """Lend the session to one thread at a time, after starting it if there is none."""
    global _session
    with _lock:
        if _session is None or not _session.is_usable():
            close()
            _session = Session(_start())
            # Exit handlers run last to first, and this one must precede the libraries' own.
            atexit.unregister(close)
            atexit.register(close)
        yield _session


def close() -> None:
    """End the session, also if another thread is using it."""
    is_idle = _lock.acquire(blocking=False)
    try:
        if _session is not None:
            _session.close(at_once=not is_idle)
    finally:
        if is_idle:
            _lock.release()


def _start() -> Adapter:
    name = os.environ.get(ENGINE_VARIABLE, "").lower()
    if not name:
        if not (MATLAB | OCTAVE).installed():
            require(MATLAB | OCTAVE, user="ft_mv_matlab")
        name = "matlab" if MATLAB.installed() else "octave"
    if name not in _ADAPTERS:
        raise InputError(f"{ENGINE_VARIABLE} is {name!r}. Set it to matlab or octave, or unset it.")
    adapter, advice = _ADAPTERS[name]
    try:
        return adapter()
    except PluginError as error:
        if name == "matlab":
            error.add_note(f"To use Octave instead, set {ENGINE_VARIABLE}=octave.")
        raise
    except FtmvError:
        raise
    except Exception as error:
        raise EngineError(
            f"{adapter.program} did not start ({_first_line(error)}). {advice}"
        ) from error


def _own_process(pid: int) -> psutil.Process | None:
    """Return the process if we started it. From inside a sandbox, the number may be another's."""
    return next((p for p in psutil.Process().children(recursive=True) if p.pid == pid), None)


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        # psutil also raises this if the number has passed to a new process.
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _leave_to_parent() -> None:
    global _session, _lock
    _inherited.append(_session)
    _session, _lock = None, threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
