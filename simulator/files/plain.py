"""The fast way to read a regular edge list: every name is found and numbered by NumPy."""

from __future__ import annotations

import re
from itertools import product

import numpy as np

from ldp_client.arrays import Ints
from simulator.files.layout import Layout
from simulator.files.table import Table

MAX_NAME_BYTES = 64
BLOCK_BYTES = 1 << 16
BLOCK_CELLS = 1 << 13
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def read_plain(table: Table, layout: Layout) -> tuple[list[str], Ints] | None:
    """Names and pairs, or None if there are quotes, padding, ragged rows or long names."""
    body = table.text.split("\n", layout.header.line if layout.header else 0)[-1].strip("\n")
    if layout.width < 2 or '"' in body or "\0" in body:
        return None
    data = re.sub(b"\n\n+", b"\n", body.encode()) + b"\n" + bytes(MAX_NAME_BYTES)
    if (cells := _cells(data, table.delimiter, layout)) is None:
        return None
    starts, sizes = cells
    if sizes.max() > MAX_NAME_BYTES or (numbered := _numbered(data, starts, sizes)) is None:
        return None
    numbers, examples = numbered
    spans = zip(starts[examples].tolist(), sizes[examples].tolist(), strict=True)
    names = [data[start : start + size].decode() for start, size in spans]
    repeats_header = layout.header and layout.header.cells[layout.columns[0]] in names
    if repeats_header or names != list(map(str.strip, names)):
        return None
    return names, numbers.reshape(-1, 2)


def _cells(data: bytes, delimiter: str, layout: Layout) -> tuple[Ints, Ints] | None:
    """Where each name starts and its size, if all lines are equally wide with no empty cell."""
    line = (delimiter * (layout.width - 1) + "\n").encode()
    starts, sizes = np.empty((2, data.count(b"\n"), 2), np.int32)
    offset = row = 0
    while row < len(starts):  # Small blocks stay in the processor's cache.
        stop = data.find(b"\n", offset + BLOCK_BYTES) + 1 or len(data)
        text = np.frombuffer(data, np.uint8, stop - offset, offset)
        ends = np.flatnonzero((text == ord(delimiter)) | (text == ord("\n")))
        widths = np.diff(ends, prepend=-1) - 1
        count = len(ends) // layout.width
        if text[ends].tobytes() != line * count or not widths.all():
            return None
        for target, values in (starts, offset + ends - widths), (sizes, widths):
            target[row : row + count] = values.reshape(count, -1).take(layout.columns, 1)
        offset, row = stop, row + count
    return starts.ravel(), sizes.ravel()


def _numbered(data: bytes, starts: Ints, sizes: Ints) -> tuple[Ints, Ints] | None:
    """A number for each cell and a cell for each number, or None if two names share a hash."""
    eight_at = np.ndarray(len(data) - 7, "<u8", data, strides=1)
    offsets = range(0, int(sizes.max()), 8)
    blocks = [slice(at, at + BLOCK_CELLS) for at in range(0, len(starts), BLOCK_CELLS)]

    def words(cells: slice | Ints, offset: int) -> Ints:
        return eight_at[starts[cells] + offset] & _MASKS.take(sizes[cells] - offset, mode="clip")

    keys = np.zeros(len(starts), np.uint64)
    for block, offset in product(blocks, offsets):
        keys[block] = (keys[block] ^ keys[block] >> 32) * _MIXER + words(block, offset)
    order = keys.argsort()
    keys.sort()
    is_new = np.concatenate([[True], keys[1:] != keys[:-1]])
    numbers = np.empty(len(keys), np.int32)
    numbers[order] = is_new.cumsum(dtype=np.int32)
    numbers -= 1
    examples = order[is_new]
    # Equal keys and equal words but for the last mean equal names: the last is only added.
    for offset in offsets[:-1]:
        expected = words(examples, offset)
        if any((words(block, offset) != expected[numbers[block]]).any() for block in blocks):
            return None
    return numbers, examples
