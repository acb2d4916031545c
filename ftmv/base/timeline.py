"""When trials were recorded. `samples` is always trials by (first sample, last sample)."""

from collections.abc import Sequence

import numpy as np

from ftmv.solvers.jit import Array


def share_a_sample(parts: Sequence[Array]) -> bool:
    """Say whether trials of different parts overlap, which those of one recording would not."""
    samples = np.concatenate(parts)
    owner = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = np.argsort(samples[:, 0], kind="stable")
    samples, owner = samples[order], owner[order]
    # Within a run of overlapping trials, any second owner follows another at some point.
    overlaps = samples[1:, 0] <= np.maximum.accumulate(samples[:, 1])[:-1]
    return bool((overlaps & (owner[1:] != owner[:-1])).any())


def end_to_end(parts: Sequence[Array]) -> list[Array]:
    """Return the parts moved along one axis, so that each starts after the last has ended."""
    moved, end = [], 0.0
    for part in parts:
        moved.append(part - part[:, 0].min() + end + 1)
        end = moved[-1].max()
    return moved


def on_one_axis(samples: Array, is_one_file: bool = True) -> Array:
    """Return the samples of one set of trials, on an axis that has their order of recording.

    Where the samples start again, the trials were appended. The parts are one recording, such as
    its conditions, if they may come from one file and share no sample. Interleaving separate
    recordings would hide their drift.
    """
    restarts = np.flatnonzero(np.diff(samples[:, 0]) < 0) + 1
    is_shuffled = 4 * len(restarts) > len(samples)
    if not len(restarts) or is_shuffled:
        return samples
    parts = np.split(samples, restarts)
    if is_one_file and not share_a_sample(parts):
        return samples
    return np.concatenate(end_to_end(parts))
