"""The fast way to read a regular edge list: every name is found and numbered by NumPy."""

from __future__ import annotations

import re

import numpy as np

from ldp_client.arrays import Ints
from simulator.files.layout import Layout
from simulator.files.table import Table

MAX_NAME_BYTES = 64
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
    text = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero((text == ord(delimiter)) | (text == ord("\n")))
    line = (delimiter * (layout.width - 1) + "\n").encode()
    sizes = np.diff(ends, prepend=-1) - 1
    if text[ends].tobytes() != line * (len(ends) // layout.width) or not sizes.all():
        return None
    ends, sizes = (a.reshape(-1, layout.width).take(layout.columns, 1) for a in (ends, sizes))
    return (ends - sizes).ravel(), sizes.ravel()


def _numbered(data: bytes, starts: Ints, sizes: Ints) -> tuple[Ints, Ints] | None:
    """A number for each cell and a cell for each number, or None if two names share a hash."""
    eight_at = np.ndarray(len(data) - 7, "<u8", data, strides=1)

    def words(offset: int) -> Ints:
        return eight_at[offset:][starts] & _MASKS.take(sizes - offset, mode="clip")

    offsets = range(0, int(sizes.max()), 8)
    keys = words(0)
    for offset in offsets[1:]:
        keys = (keys ^ keys >> 32) * _MIXER + words(offset)
    distinct, numbers = np.unique(keys, return_inverse=True)
    examples = np.empty(len(distinct), np.int64)
    examples[numbers] = np.arange(len(numbers))
    # Equal keys and equal words but for the last mean equal names: the last is only added.
    if any((word != word[examples][numbers]).any() for word in map(words, offsets[:-1])):
        return None
    return numbers, examples
