"""Sharing a batch among threads."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ftmv import run_tasks, thread_count

Result = TypeVar("Result")

# Fewer values than this are done before a thread has started.
_VALUES_PER_THREAD = 100_000


def in_lanes(work: Callable[[slice], Result], nrows: int, nvalues: int) -> list[Result]:
    """Return `work(rows)` for consecutive parts of a batch, a part a thread."""
    count = max(1, min(thread_count(), nrows, nvalues // _VALUES_PER_THREAD))
    lanes = [slice(*ends) for ends in pairwise(nrows * i // count for i in range(count + 1))]
    # A net that diverges is reported by its loss, as in torch.
    with np.errstate(all="ignore"):
        return run_tasks(work, lanes, count, heavy=count > 1)
