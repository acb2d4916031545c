"""From bitcode to machine code, on a second core while numba translates the next function.

LLVM's bindings let one thread in at a time, so the work goes to a process that runs this file.
It starts with the first compilation, and ends with its parent. Without it, the work is done here.
"""

import atexit
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

_COUNTERS = {"NRT_incref": 1, "NRT_decref": -1}
_ANSWER = b"ftmv machine code\n"
_threads: list[ThreadPoolExecutor] = []


class MachineCode:
    """The object file of a module, made by whoever gets to it first. It is pickled as bytes."""

    def __init__(self, bitcode: bytes) -> None:
        self._content, self._is_made, self._lock = bitcode, False, threading.Lock()
        meanwhile(partial(self._made, _emit_elsewhere if _threads else _emit))

    def __bytes__(self) -> bytes:
        return self._made(_emit)

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)

    def _made(self, emit: Callable[[bytes], bytes]) -> bytes:
        with self._lock:
            if not self._is_made:
                self._content, self._is_made = emit(self._content), True
            return self._content


def meanwhile(task: Callable[[], object]) -> None:
    """Run a task after the earlier ones, on the second core if there is one."""
    if _threads:
        _threads[-1].submit(task)
    else:
        task()


@contextmanager
def second_core() -> Iterator[None]:
    """Run the tasks of `meanwhile` beside this block. numba's lock lets only one thread in."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    # Worker processes fill the cores already, and a frozen program is not an interpreter.
    is_alone = cores == 1 or multiprocessing.parent_process() or hasattr(sys, "frozen")
    with ThreadPoolExecutor(1) as thread:
        try:
            with suppress(RuntimeError):  # No more threads are allowed, or Python is exiting.
                if not is_alone and thread.submit(_process, os.getpid()).result():
                    _threads.append(thread)
            yield
        finally:
            with suppress(ValueError):
                _threads.remove(thread)


def _emit(bitcode: bytes) -> bytes:
    codegen = cpu_target.target_context.codegen()
    library = JITCodeLibrary(codegen, "emitted")
    library._final_module = llvm.parse_bitcode(bitcode)
    # Without this first round, loops keep their test for negative indices, and vectorise badly.
    library._optimize_functions(library._final_module)
    library._optimize_final_module()
    _count_without_locks(library._final_module)
    return bytes(codegen._tm.emit_object(library._final_module))


def _count_without_locks(module: Any) -> None:
    """Replace numba's atomic reference counts, which take a sixth of a small solver's time.

    They are not needed: a solver starts no thread, and each call wraps its arrays anew.
    """
    plain = cpu_target.target_context.create_module("counts")
    kind, count = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t]), cgutils.intp_t
    free = ir.Function(plain, kind, "NRT_MemInfo_call_dtor")
    for name, step in _COUNTERS.items():
        function = ir.Function(plain, kind, name)
        builder, (memory,) = ir.IRBuilder(function.append_basic_block()), function.args
        with builder.if_then(cgutils.is_not_null(builder, memory), likely=True):
            place = builder.bitcast(memory, count.as_pointer())  # The count comes first.
            builder.store(left := builder.add(builder.load(place, typ=count), count(step)), place)
            with builder.if_then(cgutils.is_null(builder, left), likely=False):
                builder.call(free, [memory])
        builder.ret_void()
    module.link_in(llvm.parse_assembly(str(plain)))
    for name in _COUNTERS:
        module.get_function(name).linkage = "internal"


def _emit_elsewhere(bitcode: bytes) -> bytes:
    process = _process(os.getpid())
    try:
        pickle.dump(bitcode, process.stdin)
        process.stdin.flush()
        while (line := process.stdout.readline()) and not line.endswith(_ANSWER):
            pass  # A site's own start-up code may print.
        return bytes(pickle.load(process.stdout))
    except Exception:
        process.kill()  # Its next answer might be to this request.
        process.wait()
        return _emit(bitcode)


@cache
def _process(parent: int) -> Any:
    """Start a process, or return None. Each `parent` has its own, as a fork cannot share one."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with suppress(OSError):
        process = subprocess.Popen([sys.executable, "-P", __file__], env=environment, **pipes)
        atexit.register(_end, process, parent)
        return process
    return None


def _end(process: Any, parent: int) -> None:
    if os.getpid() == parent:
        process.kill()
        with suppress(OSError):
            process.communicate()


if __name__ == "__main__":
    while True:
        answer = pickle.dumps(_emit(pickle.load(sys.stdin.buffer)))
        sys.stdout.flush()
        sys.stdout.buffer.write(_ANSWER + answer)
        sys.stdout.flush()
