"""A strict stand-in for matlabengine, with Octave behind it to run the .m files.

It converts only what the documentation of MATLAB's engine for Python says is converted, and in
the way that it says. Anything else is a TypeError, as it is there.
"""

import io
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
from ftmv_matlab.octave_adapter import OctaveAdapter


class MatlabExecutionError(Exception):
    pass


class RejectedExecutionError(Exception):
    pass


class _Array:
    """Has two axes or more, and offers NumPy nothing but its data."""

    dtype = None

    def __init__(self, initializer=None, size=None):
        if isinstance(initializer, np.ndarray):
            if initializer.dtype != self.dtype or not initializer.flags.writeable:
                raise TypeError(f"the buffer must be writable and of {self.dtype}")
        elif not isinstance(initializer, list | tuple):
            raise TypeError("initializer must be a sequence or a buffer")
        values = np.array(initializer, self.dtype)
        values = np.atleast_2d(values if size is None else values.reshape(size, order="F"))
        if values.nbytes > 2**31:
            raise ValueError("the limit of a transfer is 2 GB")
        while values.ndim > 2 and values.shape[-1] == 1:
            values = values[..., 0]
        self._values, self.size = values, values.shape

    def __array__(self, dtype=None, copy=None):
        return np.array(self._values, dtype)


class double(_Array):
    dtype = np.float64


class uint8(_Array):
    dtype = np.uint8


def to_matlab(value):
    """Return what oct2py needs to make the MATLAB value that the engine would."""
    if isinstance(value, _Array):
        return value._values
    if type(value) in (float, bool, str):
        return value
    if type(value) is int:
        return np.array(value, np.int64)
    if type(value) in (list, tuple):
        return tuple(map(to_matlab, value))
    if type(value) is dict:
        return {name: to_matlab(item) for name, item in value.items()}
    raise TypeError(f"unsupported Python data type: {type(value).__name__}")


def from_matlab(value):
    """Return what the engine would, given what oct2py read with MATLAB's shapes kept."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {name: from_matlab(item) for name, item in value.items()}
    if isinstance(value, list) and not value:
        return double([])
    value = np.asarray(value)
    if value.dtype == object and value.ndim == 2 and 1 in value.shape:
        return [from_matlab(item) for item in value.ravel()]
    if value.dtype not in (np.float64, np.uint8):
        raise TypeError(f"a {value.shape} array of {value.dtype} cannot be returned from MATLAB")
    if value.size == 1:
        return value.item()
    return (double if value.dtype == np.float64 else uint8)(value.copy())


class MatlabEngine:
    def __init__(self):
        self._adapter = OctaveAdapter()
        self._adapter._octave.settings.keep_matlab_shapes = True
        self._has_ended = False

    def feval(self, function, *arguments, nargout=1, stdout=None, stderr=None):
        from oct2py import Oct2PyError

        if self._has_ended:
            raise RejectedExecutionError("MATLAB has already terminated")
        if not all(each is None or type(each) is io.StringIO for each in (stdout, stderr)):
            raise TypeError("stdout and stderr must be io.StringIO")
        if function == "addpath" and nargout:
            raise MatlabExecutionError("Too many output arguments.")
        inputs = map(to_matlab, arguments)
        try:
            result = self._adapter._octave.feval(function, *inputs, nout=nargout)
        except Oct2PyError as error:
            raise MatlabExecutionError(str(error)) from None
        except EOFError:
            self._has_ended = True
            raise RejectedExecutionError("MATLAB has already terminated") from None
        # oct2py, too, gives None after Ctrl-C.
        return None if result is None or not nargout else from_matlab(result)

    def quit(self):
        self._adapter.close()
        if self._has_ended:
            raise SystemError("MATLAB process cannot be terminated.")
        self._has_ended = True


def start_matlab(option="-nodesktop"):
    return MatlabEngine()


def install(patch):
    """Make `import matlab.engine` give the stand-in, until the monkeypatch is undone."""
    package = ModuleType("matlab")
    package.double, package.uint8 = double, uint8
    package.engine = SimpleNamespace(start_matlab=start_matlab)
    patch.setitem(sys.modules, "matlab", package)
    patch.setitem(sys.modules, "matlab.engine", package.engine)
