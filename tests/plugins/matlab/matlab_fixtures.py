"""What the tests of the MATLAB plugin share."""

import shutil
import time
from pathlib import Path

import ftmv_matlab
import psutil
import pytest
from ftmv_matlab import session
from ftmv_matlab.hooks import MATLAB

from tests.plugins.matlab import matlab_standin

TOOLBOX = Path(__file__).parent / "toolbox"
# It would end a string, in either kind of quotes, if it were pasted into a command.
AWKWARD = """it's a "tool box"); 100% é"""
HAS_MATLAB = bool(MATLAB.installed())


def use_engine(name):
    """Yield while the process's engine is Octave, the stand-in or MATLAB."""
    if name == "matlab" and not HAS_MATLAB:
        pytest.skip("matlabengine is not installed")
    ftmv_matlab.close()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(session.ENGINE_VARIABLE, raising=False)
        if name == "standin":
            matlab_standin.install(patch)
        elif name == "octave":
            patch.setenv(session.ENGINE_VARIABLE, name)
        yield name
        ftmv_matlab.close()


def awkward_copy(parent):
    return shutil.copytree(TOOLBOX, parent / AWKWARD)


def engine_process():
    with session.running() as engine:
        return engine._process


def has_ended(process):
    """Wait for a process to end, without reaping it, which is its parent's business."""
    for _ in range(1500):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False
