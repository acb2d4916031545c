"""A user's torch module as the value of an option."""

import copy
import sys
from typing import Any

from ftmv import checks


class GivenModule:
    """Makes copies of a module as it was when given. Like a function, it is saved by name."""

    def __init__(self, module: Any) -> None:
        self.__name__ = type(module).__name__
        self._module = copy.deepcopy(module).cpu()

    def __call__(self, channels: int, classes: int, samples: int) -> Any:
        return copy.deepcopy(self._module)

    def __repr__(self) -> str:
        return f"{self.__name__}(...)"


def as_net_maker(value: Any, name: str) -> Any:
    """Allow a torch module, or a function of channels, classes and samples that makes one."""
    # Whoever has a module has imported torch.
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module):
        return GivenModule(value)
    if not callable(value):
        wanted = "a torch module, or a function of (channels, classes, samples) that returns one"
        raise checks.must_be(name, wanted, value)
    return value
