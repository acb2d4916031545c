"""The record of a training, an epoch at a time."""

import logging
import time

import numpy as np

from ftmv_torch.crops import Array

log = logging.getLogger("ftmv_torch")


class History:
    """Collects and reports each epoch's loss and misclassification; epoch 0 is before training."""

    def __init__(self, verbose: bool) -> None:
        self._rows: list[dict[str, float]] = []
        self._verbose, self._last_time = verbose, 0.0

    def add(self, scores: dict[str, tuple[float, float]]) -> None:
        """Add an epoch, given the two scores of each named set of trials."""
        now = time.perf_counter()
        row = {f"{name}_loss": loss for name, (loss, _) in scores.items()}
        row |= {f"{name}_misclass": misclass for name, (_, misclass) in scores.items()}
        row["runtime"] = now - self._last_time if self._rows else 0.0
        line = "  ".join(f"{name} {value:.5f}" for name, value in row.items())
        log.info("Epoch %d  %s", len(self._rows), line)
        if self._verbose:
            print(f"Epoch {len(self._rows)}  {line}")
        self._rows.append(row)
        self._last_time = now

    def columns(self) -> dict[str, Array]:
        """Return each quantity over the epochs."""
        return {name: np.array([row[name] for row in self._rows]) for name in self._rows[0]}
