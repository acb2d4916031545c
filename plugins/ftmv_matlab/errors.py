"""What can go wrong on the MATLAB side."""

from ftmv import FtmvError, InputError


class ToolboxError(FtmvError, RuntimeError):
    """The toolbox raised an error, or returned something that cannot be used."""


class NoInverseError(InputError, AttributeError):
    """`invert` was asked of a toolbox that has none. To `hasattr`, it is then absent."""


class EngineError(FtmvError, RuntimeError):
    """MATLAB or Octave did not start, ended during a call, or ran out of time."""
