"""Mending two faults in the version 7 files that Octave 7 writes, and cannot read back itself.

A char matrix of three or four bytes is stated to be four bytes longer than it is, and so is
everything around it. A sparse logical matrix is stated to be a dense one of uint8.
"""

import struct

_MATRIX, _INT32 = 14, 5
_SPARSE_CLASS, _LOGICAL_UINT8 = 5, 0x209


def mend(variable: memoryview, byte_order: str) -> None:
    """Correct, in place, the tags inside one unpacked variable."""
    word, tag = struct.Struct(byte_order + "I"), struct.Struct(byte_order + "II")
    # For each array around the current element: where its contents start, and how many parts of
    # it have been seen. The variable's own size is that of the buffer.
    around = [[0, 0]]

    def size_of(start: int) -> int:
        return word.unpack_from(variable, start - 4)[0] if start else len(variable)

    position = 0
    while position + 8 <= len(variable):
        while position >= around[-1][0] + size_of(around[-1][0]):
            around.pop()
        start, parts = around[-1]
        around[-1][1] += 1
        kind, size = tag.unpack_from(variable, position)
        position += 8
        if kind == _MATRIX:
            around.append([position, 0])
            continue
        if not kind >> 16:
            position += size + -size % 8
        # The fourth part, after the flags, size and name, holds text or a sparse matrix's rows.
        if parts != 3:
            continue
        if start + size_of(start) - position == 4:
            for outer, _ in around[1:]:
                word.pack_into(variable, outer - 4, size_of(outer) - 4)
        flags = word.unpack_from(variable, start + 8)[0]
        if flags & 0x2FF == _LOGICAL_UINT8 and kind & 0xFFFF == _INT32:
            word.pack_into(variable, start + 8, flags & ~0xFF | _SPARSE_CLASS)
