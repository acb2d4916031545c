"""Toolboxes that exist only as MATLAB code, run in MATLAB or Octave as steps of a pipeline."""

from ftmv_matlab.errors import EngineError, ToolboxError

__all__ = ["EngineError", "ToolboxError", "close"]


def close() -> None:
    """End MATLAB or Octave now, to free its memory or its licence. The next use starts another."""
    # Imported here, as ftmv loads this package whenever it looks up a name.
    from ftmv_matlab import session

    session.close()
