"""Array types, and rows of unequal length held in one flat array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.integer[Any]]
type Floats = NDArray[np.floating[Any]]
type Flags = NDArray[np.bool_]

_TAKEN_AT_ONCE = 1 << 18  # an index takes eight times the memory of a byte that it picks


def offsets_of(sizes: Ints | Flags) -> Ints:
    """Where each row starts, followed by where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`arange(start, start + size)` for each start and size, joined."""
    offsets = offsets_of(sizes)
    joined = (starts - offsets[:-1]).repeat(sizes)
    joined += np.arange(offsets[-1])
    return joined


def round_randomly(values: Floats, rng: np.random.Generator) -> Ints:
    """Up or down to an integer, keeping the expectation."""
    return (values + rng.random(values.shape)).astype(np.int64)


def chunks(weights: Ints | Floats, limit: int) -> Iterator[slice]:
    """Consecutive slices that each weigh about `limit`, to bound the memory of a batch."""
    filled = weights.cumsum() // limit
    cuts = np.flatnonzero(filled[1:] != filled[:-1]) + 1
    bounds = [0, *cuts.tolist(), len(weights)]
    return map(slice, bounds, bounds[1:], strict=False)


@dataclass(frozen=True, eq=False)
class Rows:
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: Ints
    offsets: Ints

    @classmethod
    def of_sizes(cls, values: Ints, sizes: Ints) -> Rows:
        return cls(values, offsets_of(sizes))

    @classmethod
    def of_bytes(cls, strings: Sequence[bytes]) -> Rows:
        sizes = np.fromiter(map(len, strings), np.int64, len(strings))
        return cls.of_sizes(np.frombuffer(b"".join(strings), np.uint8), sizes)

    @classmethod
    def stacked(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        return cls.of_sizes(values, np.concatenate([part.sizes for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Ints:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def sizes(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def row_of_value(self) -> Ints:
        return np.arange(len(self)).repeat(self.sizes)

    def take(self, rows: Ints | slice) -> Rows:
        starts = self.offsets[:-1][rows]
        sizes = self.offsets[1:][rows] - starts
        if sizes.sum() <= _TAKEN_AT_ONCE:
            return Rows.of_sizes(self.values[ranges(starts, sizes)], sizes)
        parts = (ranges(starts[part], sizes[part]) for part in chunks(sizes, _TAKEN_AT_ONCE))
        return Rows.of_sizes(np.concatenate([self.values[part] for part in parts]), sizes)

    def view(self, start: int, stop: int) -> Rows:
        """Consecutive rows, which share this one's memory."""
        offsets = self.offsets[start : stop + 1]
        return Rows(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def distinct(self, limit: int = 1 << 31) -> Rows:
        """Each row's values in `range(limit)`, once each, in ascending order and in 32 bits."""
        values = self.values.astype(np.int64, copy=False)
        keys = (self.row_of_value << 32 | values)[(values >= 0) & (values < limit)]
        if len(keys) == len(values) and (keys[1:] > keys[:-1]).all():
            return Rows(self.values.astype(np.int32, copy=False), self.offsets)
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return Rows(keys.astype(np.int32), np.searchsorted(keys, np.arange(len(self) + 1) << 32))

    def sums(self, weights: Ints | Flags) -> Ints:
        """The total in each row of `weights`, which has one entry a value."""
        running = offsets_of(weights)
        return running[self.offsets[1:]] - running[self.offsets[:-1]]

    def running_sums(self) -> Ints:
        """The cumulative sum of the values, restarted at each row."""
        running = offsets_of(self.values)
        return running[1:] - running[self.offsets[:-1]].repeat(self.sizes)

    def write_into(self, target: Ints, starts: Ints) -> None:
        target[ranges(starts, self.sizes)] = self.values

    def to_bytes(self) -> list[bytes]:
        data, bounds = self.values.tobytes(), self.offsets.tolist()
        return [data[start:end] for start, end in pairwise(bounds)]
