"""One answer a row. Its length depends on the question and the noisy answer alone."""

import numpy as np

from ldp_client.core.codec import varints
from ldp_client.core.questions import Counts
from ldp_common.arrays import Flags, Ints, Rows, offsets_of
from ldp_common.errors import MalformedError


def encode_counts(counts: Ints) -> Rows:
    zigzag = (counts << 1) ^ (counts >> 63)
    return varints.encode(Rows(zigzag.ravel(), np.arange(len(counts) + 1) * counts.shape[1]))


def decode_counts(answers: Rows, question: Counts) -> Ints:
    """A row for each answer and a column for each group, whichever form they were sent in."""
    if question.sparse:
        groups, positive = decode_sparse_counts(answers, question)
        table = np.zeros((len(answers), len(question.group_sizes)), np.int32)
        table[groups.row_of_value, groups.values] = positive
        return table
    zigzag, width = varints.decode(answers), len(question.group_sizes)
    if (zigzag.sizes != width).any():
        raise MalformedError(f"an answer does not have {width} counts")
    counts = ((zigzag.values >> 1) ^ -(zigzag.values & 1)).reshape(-1, width)
    least, greatest = question.bounds
    if ((counts < least) | (counts > greatest)).any():
        raise MalformedError("a count is beyond what its group and the noise allow")
    return counts.astype(np.int32)


def encode_sparse_counts(groups: Rows, counts: Ints) -> Rows:
    """For each positive count, the groups skipped since the last one, and the count less 1."""
    numbers = np.column_stack([_gaps(groups), counts - 1]).ravel()
    return varints.encode(Rows(numbers, 2 * groups.offsets))


def decode_sparse_counts(answers: Rows, question: Counts) -> tuple[Rows, Ints]:
    """For each answer, the groups that have a positive count; and those counts."""
    numbers = varints.decode(answers)
    if (numbers.offsets & 1).any():
        raise MalformedError("an answer has a group with no count")
    offsets, counts = numbers.offsets >> 1, numbers.values[1::2] + 1
    groups, greatest = Rows(numbers.values[::2] + 1, offsets).running_sums() - 1, question.bounds[1]
    if (groups >= len(greatest)).any() or (counts > greatest[groups]).any():
        raise MalformedError("a count is beyond what its group and the noise allow")
    return Rows(groups, offsets), counts


def encode_bits(ones: Rows, lengths: Ints) -> Rows:
    """Packed or sparse, whichever is shorter."""
    zeros_before = _gaps(ones)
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


def _gaps(places: Rows) -> Ints:
    """How many places lie between each one and the one before it in its row."""
    gaps = np.diff(places.values, prepend=0) - 1
    firsts = places.offsets[:-1][places.sizes > 0]
    gaps[firsts] = places.values[firsts]
    return gaps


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
