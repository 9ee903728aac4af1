"""One answer a row. Its length depends on the question and the noisy answer alone."""

from __future__ import annotations

import numpy as np

from ldp_client.core.codec import varints
from ldp_client.core.questions import Counts
from ldp_common.arrays import Flags, Ints, Rows, offsets_of
from ldp_common.errors import MalformedError


def encode_counts(counts: Ints) -> Rows:
    zigzag = (counts << 1) ^ (counts >> 63)
    return varints.encode(Rows(zigzag.ravel(), np.arange(len(counts) + 1) * counts.shape[1]))


def decode_counts(answers: Rows, question: Counts) -> Ints:
    zigzag, width = varints.decode(answers), len(question.group_sizes)
    if (zigzag.sizes != width).any():
        raise MalformedError(f"an answer does not have {width} counts")
    counts = ((zigzag.values >> 1) ^ -(zigzag.values & 1)).reshape(-1, width)
    least, greatest = question.bounds
    if ((counts < least) | (counts > greatest)).any():
        raise MalformedError("a count is beyond what its group and the noise allow")
    return counts.astype(np.int32)


def encode_bits(ones: Rows, lengths: Ints) -> Rows:
    """Packed or sparse, whichever is shorter."""
    zeros_before = np.diff(ones.values, prepend=0) - 1
    firsts = ones.offsets[:-1][ones.sizes > 0]
    zeros_before[firsts] = ones.values[firsts]
    gaps = Rows(zeros_before, ones.offsets)
    sizes = np.minimum(gaps.sums(varints.sizes(zeros_before)), _packed_sizes(lengths))
    packed, offsets = sizes == _packed_sizes(lengths), offsets_of(sizes)

    bits = np.zeros(8 * offsets[-1], bool)
    places = ones.values + np.repeat(8 * offsets[:-1], ones.sizes)
    bits[places[np.repeat(packed, ones.sizes)]] = True
    data = np.packbits(bits, bitorder="little")
    sparse = np.flatnonzero(~packed)
    varints.encode(gaps.take(sparse)).write_into(data, offsets[sparse])
    return Rows(data, offsets)


def check_bits(answers: Rows, lengths: Ints) -> None:
    """Refuse what `decode_bits` would, without unpacking."""
    _sparse_ones(answers, lengths, _is_packed(answers, lengths))


def decode_bits(answers: Rows, lengths: Ints) -> tuple[Ints, Ints]:
    """The (row, place) of each 1."""
    is_packed = _is_packed(answers, lengths)
    sparse_rows, sparse_places = _sparse_ones(answers, lengths, is_packed)
    packed = answers.take(np.flatnonzero(is_packed))
    bits = np.unpackbits(packed.values.view(np.uint8), bitorder="little")
    ones = np.flatnonzero(bits.view(bool))
    per_row = np.diff(np.searchsorted(ones, 8 * packed.offsets))
    rows = np.repeat(np.flatnonzero(is_packed), per_row)
    places = ones - np.repeat(8 * packed.offsets[:-1], per_row)
    return np.concatenate([rows, sparse_rows]), np.concatenate([places, sparse_places])


def _packed_sizes(lengths: Ints) -> Ints:
    return (lengths + 7) >> 3


def _is_packed(answers: Rows, lengths: Ints) -> Flags:
    spare = _packed_sizes(lengths) - answers.sizes
    padded = (spare == 0) & (lengths % 8 > 0)
    padding = answers.values[answers.offsets[1:][padded] - 1] >> lengths[padded] % 8
    if (spare < 0).any() or padding.any():
        raise MalformedError("an answer has more bits than were asked for")
    return spare == 0


def _sparse_ones(answers: Rows, lengths: Ints, is_packed: Flags) -> tuple[Ints, Ints]:
    sparse = np.flatnonzero(~is_packed)
    gaps = varints.decode(answers.take(sparse))
    rows = np.repeat(sparse, gaps.sizes)
    places = Rows(gaps.values + 1, gaps.offsets).running_sums() - 1
    if (places >= lengths[rows]).any():
        raise MalformedError("an answer has a 1 beyond its window")
    return rows, places
