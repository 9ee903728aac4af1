"""Protobuf's base-128 integers, an array at a time."""

import numpy as np

from ldp_common.arrays import Ints, Rows, offsets_of
from ldp_common.errors import MalformedError

MAX_BYTES = 5
_MORE = 0x80


def sizes(numbers: Ints) -> Ints:
    size = np.ones(len(numbers), np.int64)
    for shift in range(7, int(numbers.max(initial=0)).bit_length(), 7):
        size += numbers >= 1 << shift
    return size


def encode(rows: Rows) -> Rows:
    """Rows of non-negative numbers as rows of bytes."""
    rest = rows.values
    if rest.max(initial=0) < _MORE:
        return Rows(rest.astype(np.uint8), rows.offsets)
    offsets = offsets_of(sizes(rest))
    data, cursors = np.empty(offsets[-1], np.uint8), offsets[:-1]
    while len(rest):
        more = rest >= _MORE
        data[cursors] = rest & 0x7F | more * _MORE
        rest, cursors = rest[more] >> 7, cursors[more] + 1
    return Rows(data, offsets[rows.offsets])


def decode(rows: Rows) -> Rows:
    last = rows.values < _MORE
    if last.all():
        return Rows(rows.values.astype(np.int64), rows.offsets)
    if not last[rows.offsets[1:][rows.sizes > 0] - 1].all():
        raise MalformedError("an answer ends in the middle of a number")
    # A number's last byte is its highest. Few have more, so only those are read further back.
    ends = np.flatnonzero(last)
    numbers, longer = rows.values[ends].astype(np.int64), np.flatnonzero(~last[ends - 1])
    for back in range(1, MAX_BYTES):
        places = ends[longer] - back
        numbers[longer] = numbers[longer] << 7 | rows.values[places] & 0x7F
        longer = longer[~last[places - 1]]
    if len(longer):
        raise MalformedError(f"a number is longer than {MAX_BYTES} bytes")
    return Rows(numbers, np.searchsorted(ends, rows.offsets))


def read(data: Ints, starts: Ints, limits: Ints) -> tuple[Ints, Ints]:
    """The number at each start, and where it ends."""
    numbers, cursors = np.zeros(len(starts), np.int64), starts.copy()
    unfinished = np.arange(len(starts))
    for shift in range(0, 7 * MAX_BYTES, 7):
        if (cursors[unfinished] >= limits[unfinished]).any():
            raise MalformedError("a report ends too soon")
        byte = data[cursors[unfinished]].astype(np.int64)
        numbers[unfinished] |= (byte & 0x7F) << shift
        cursors[unfinished] += 1
        unfinished = unfinished[byte >= _MORE]
        if not len(unfinished):
            return numbers, cursors
    raise MalformedError(f"a number is longer than {MAX_BYTES} bytes")
