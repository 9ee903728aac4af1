"""The fast way to read a regular edge list: every name is found and numbered by NumPy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from ldp_common.arrays import Ints, chunks, ranges
from simulator.files.layout import Layout
from simulator.files.table import Table

MAX_NAME_BYTES = 64
BLOCK_BYTES = 1 << 16
BLOCK_CELLS = 1 << 13
_QUOTE = ord('"')
_SHIFTS = np.array([64 - 8 * size for size in range(9)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def read_plain(
    table: Table, layout: Layout, columns: Sequence[int]
) -> tuple[list[str], Ints] | None:
    """The distinct texts in `columns`, and each row as indices to them.

    None if there is padding, a ragged row, a long name or a quote that cannot just be dropped.
    """
    body = table.text.split("\n", layout.header.line if layout.header else 0)[-1].strip("\n")
    if layout.width < 2 or "\0" in body:
        return None
    data = re.sub(b"\n\n+", b"\n", body.encode()) + b"\n" + bytes(MAX_NAME_BYTES)
    if (cells := _cells(data, table.delimiter, layout.width, columns)) is None:
        return None
    starts, sizes = cells
    if sizes.max() > MAX_NAME_BYTES or (numbered := _numbered(data, starts, sizes)) is None:
        return None
    numbers, examples = numbered
    names = _texts(data, starts[examples], sizes[examples])
    repeats_header = layout.header and layout.header.cells[columns[0]] in names
    if repeats_header or names != list(map(str.strip, names)):
        return None
    return names, numbers.reshape(-1, len(columns))


def _cells(
    data: bytes, delimiter: str, width: int, columns: Sequence[int]
) -> tuple[Ints, Ints] | None:
    """Where each name starts and its size, if all lines are equally wide with no empty cell."""
    line = (delimiter * (width - 1) + "\n").encode()
    starts, sizes = np.empty((2, data.count(b"\n"), len(columns)), np.int32)
    offset = row = 0
    while row < len(starts):  # Small blocks stay in the processor's cache.
        stop = data.find(b"\n", offset + BLOCK_BYTES) + 1 or len(data)
        text = np.frombuffer(data, np.uint8, stop - offset, offset)
        ends = np.flatnonzero((text == ord(delimiter)) | (text == ord("\n")))
        widths, count = np.diff(ends, prepend=-1) - 1, len(ends) // width
        if text[ends].tobytes() != line * count or not widths.all():
            return None
        if quotes := np.count_nonzero(text == _QUOTE):
            quoted = (text[ends - widths] == _QUOTE) & (text[ends - 1] == _QUOTE) & (widths > 2)
            if 2 * np.count_nonzero(quoted) != quotes:
                return None
            ends, widths = ends - quoted, widths - 2 * quoted
        for target, values in (starts, offset + ends - widths), (sizes, widths):
            target[row : row + count] = values.reshape(count, -1).take(columns, 1)
        offset, row = stop, row + count
    return starts.ravel(), sizes.ravel()


def _texts(data: bytes, starts: Ints, sizes: Ints) -> list[str]:
    texts = []
    for part in chunks(sizes, BLOCK_BYTES):
        joined = np.frombuffer(data, np.uint8)[ranges(starts[part], sizes[part] + 1)]
        joined[np.cumsum(sizes[part] + 1) - 1] = ord("\n")
        texts += joined[:-1].tobytes().decode().split("\n")
    return texts


def _numbered(data: bytes, starts: Ints, sizes: Ints) -> tuple[Ints, Ints] | None:
    """A number for each cell and a cell for each number, or None if two names share a hash."""
    eight_at = np.ndarray(len(data) - 7, ">u8", data, strides=1)
    offsets = range(0, int(sizes.max()), 8)
    blocks = [slice(at, at + BLOCK_CELLS) for at in range(0, len(starts), BLOCK_CELLS)]

    def words(cells: slice | Ints, offset: int) -> Ints:
        """These rise with length and then text, so short names come out in the nodes' order."""
        return eight_at[starts[cells] + offset] >> _SHIFTS.take(sizes[cells] - offset, mode="clip")

    keys = np.zeros(len(starts), np.uint64)
    for block, offset in product(blocks, offsets):
        keys[block] = (keys[block] ^ keys[block] >> 32) * _MIXER + words(block, offset)
    numbers = _ranks(keys, blocks)
    examples = np.empty(numbers.max() + 1, np.int32)
    examples[numbers] = np.arange(len(numbers), dtype=np.int32)
    # Equal keys and equal words but for the last mean equal names: the last is only added.
    for offset in offsets[:-1]:
        expected = words(examples, offset)
        if any((words(block, offset) != expected[numbers[block]]).any() for block in blocks):
            return None
    return numbers, examples


def _ranks(keys: Ints, blocks: Sequence[slice]) -> Ints:
    """Each key's place among the distinct ones: from a hash table, or by search on a clash."""
    distinct = np.sort(keys)
    distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
    bits = len(distinct).bit_length() + 2

    def slots(some: Ints) -> Ints:
        return ((some ^ some >> 29) * _MIXER >> 64 - bits).view(np.int64)

    table, ranks = np.zeros(1 << bits, np.int32), np.empty(len(keys), np.int32)
    table[slots(distinct)] = np.arange(len(distinct))
    for block in blocks:
        ranks[block] = table.take(slots(keys[block]))
        clashes = block.start + np.flatnonzero(distinct.take(ranks[block]) != keys[block])
        ranks[clashes] = distinct.searchsorted(keys[clashes])
    return ranks
