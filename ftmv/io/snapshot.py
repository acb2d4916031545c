"""A copy in memory of an HDF5 file, less the arrays already read from it.

Fields that are read later come from this copy. No file stays open, so the original may be
replaced, overwritten or deleted. Copying bytes is hundreds of times faster than parsing them.
"""

import mmap
from pathlib import Path
from typing import Any

from h5py import h5d

from ftmv.base.memory import copies_that_fit

# Asking where a smaller array lies takes longer than copying it.
_WORTH_LEAVING_OUT = 2**15
_ALWAYS_CHEAP = 2**25


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = path.stat().st_size
        self.gaps: set[tuple[int, int]] = set()

    def leave_out(self, dataset: Any, nbytes: int) -> None:
        """Note the stretches of the file that hold the values of a dataset just read."""
        if nbytes < _WORTH_LEAVING_OUT:
            return
        if (offset := dataset.get_offset()) is not None:
            self.gaps.add((offset, dataset.get_storage_size()))
        elif dataset.get_create_plist().get_layout() == h5d.CHUNKED:
            dataset.chunk_iter(lambda chunk: self.gaps.add((chunk.byte_offset, chunk.size)))

    def is_cheap(self, only_history_is_unread: bool) -> bool:
        """Tell whether the copy fits in memory, and is mostly what it is made for."""
        read = sum(size for _, size in self.gaps)
        rest = self.size - read
        wanted = only_history_is_unread or rest <= max(read, _ALWAYS_CHEAP)
        return wanted and copies_that_fit(rest, 1) == 1

    def take(self) -> mmap.mmap:
        """Return the copy as a file object. Its gaps are never touched, so they take no memory."""
        image = mmap.mmap(-1, self.size)
        position = 0
        with self.path.open("rb") as file, memoryview(image) as view:
            for start, size in [*sorted(self.gaps), (self.size, 0)]:
                if start > position:
                    file.seek(position)
                    file.readinto(view[position:start])
                position = start + size
        return image
