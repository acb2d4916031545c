"""Replaying a training step as a CUDA graph, as launching its small kernels outlasts them."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

# cuDNN and the allocator set themselves up in the first calls, which must not be recorded.
_WARM_UP_STEPS = 3


class Replayed:
    """Stands in for `step(rows)`, whose kernels must depend on nothing but the number of rows.

    Every call is one real step: the warm-up counts as training, and recording runs nothing.
    """

    def __init__(self, step: Callable[[Tensor], None]) -> None:
        self._step = step
        self._calls: Counter[int] = Counter()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._side = torch.cuda.Stream()

    def __call__(self, rows: Tensor) -> None:
        size = len(rows)
        self._calls[size] += 1
        if self._calls[size] <= _WARM_UP_STEPS:
            self._side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._side):
                self._step(rows)
            torch.cuda.current_stream().wait_stream(self._side)
            return
        if size not in self._graphs:
            graph, slot = self._graphs[size] = torch.cuda.CUDAGraph(), rows.clone()
            with torch.cuda.graph(graph, stream=self._side):
                self._step(slot)
        graph, slot = self._graphs[size]
        slot.copy_(rows)
        graph.replay()
