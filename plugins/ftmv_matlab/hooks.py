"""What this plugin registers."""

from typing import Any

import ftmv

MATLAB = ftmv.Needs("matlab.engine", extra="matlab")
OCTAVE = ftmv.Needs("oct2py", extra="octave")


@ftmv.hookimpl
def ftmv_methods() -> dict[str, Any]:
    return {"ft_mv_matlab": ("ftmv_matlab.method:ft_mv_matlab", MATLAB | OCTAVE)}


@ftmv.hookimpl
def ftmv_value_types() -> dict[str, str]:
    return {"ftmv_matlab.model": "ftmv_matlab.models"}
