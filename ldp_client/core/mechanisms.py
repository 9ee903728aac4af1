"""With `triangles`, the only code that reads a list. Row `i` of `contacts` is `members[i]`'s."""

import numpy as np

from ldp_client.core.gaussian import deviation_at, discrete_gaussian
from ldp_client.core.noise import (
    RandomStream,
    decay,
    flip_chance,
    geometric,
    scattered_ones,
    two_sided_geometric,
)
from ldp_client.core.questions import Arcs, Bits, Counts, Question
from ldp_client.core.triangles import Triangles, noisy_triangles
from ldp_common.arrays import Ints, Rows


def noisy_counts(question: Counts, members: Ints, contacts: Rows, stream: RandomStream) -> Ints:
    """One row of counts for each member."""
    if isinstance(question, Triangles):
        return noisy_triangles(question, members, contacts, stream)
    rows, covered = _covered(question, members, contacts)
    width = len(question.group_sizes)
    cells = rows * width + question.groups[covered]
    counts = np.bincount(cells, minlength=len(members) * width).reshape(-1, width)
    if question.gaussian:
        noise = discrete_gaussian(stream, deviation_at(question.epsilon), members, width)
    else:
        noise = two_sided_geometric(stream, question.epsilon, members, width)
    return np.clip(counts + noise, *question.bounds)


def noisy_arcs(
    question: Arcs, members: Ints, heads: Rows, tails: Rows, contacts: Rows, stream: RandomStream
) -> Ints:
    """One row for each member. `contacts` is the union of its arcs' `heads` and `tails`."""
    out, into, either = (
        np.bincount(_covered(question, members, lists)[0], minlength=len(members))
        for lists in (heads, tails, contacts)
    )
    counts = np.column_stack([out + into - either] if question.mutual else [out, into])
    noise = two_sided_geometric(stream, question.epsilon, members, counts.shape[1])
    return np.clip(counts + noise, *question.bounds)


def noisy_sparse_counts(
    question: Counts, members: Ints, contacts: Rows, stream: RandomStream
) -> tuple[Rows, Ints]:
    """For each member, the groups whose noisy count is positive; and those counts.

    Two-sided geometric noise of ratio r is 1 + G with probability r / (1 + r), and otherwise -G,
    where G is geometric. So only cells with positive noise or with a contact need a draw of G.
    """
    rows, covered = _covered(question, members, contacts)
    widths = np.full(len(members), len(question.group_sizes))
    chance = flip_chance(question.epsilon)
    noise_rows, noise_groups = scattered_ones(stream.substream(0), chance, members, widths)

    # One entry for each contact and each positive noise, which sorts last within its cell.
    truth = (rows << 32 | question.groups[covered]) << 1
    entries = np.sort(np.concatenate([truth, (noise_rows << 32 | noise_groups) << 1 | 1]))
    last = np.flatnonzero(np.diff(entries >> 1, append=-1))
    rows, groups = entries[last] >> 33, entries[last] >> 1 & 0xFFFFFFFF
    sizes = geometric(decay(question.epsilon)).sample(stream.substream(1), members[rows], groups)
    counts = np.diff(last, prepend=-1) + np.where(entries[last] & 1, sizes, -sizes)
    counts = np.minimum(counts, question.bounds[1][groups])
    sent = counts > 0
    return Rows.of_sizes(groups[sent], np.bincount(rows[sent], minlength=len(members))), counts[
        sent
    ]


def noisy_bits(question: Bits, members: Ints, contacts: Rows, stream: RandomStream) -> Rows:
    """For each member, the places in its window that it reports as 1."""
    for_stranger, for_contact = question.chances
    starts, lengths = question.windows(members)
    rows, covered = _covered(question, members, contacts)
    places = (np.searchsorted(question.listed, covered) - starts[rows]) % len(question.listed)
    shown = stream.substream(1).tosses(for_contact, members[rows], places)
    noise_rows, noise_places = scattered_ones(stream.substream(0), for_stranger, members, lengths)

    # Noise falls on every place, but a contact's bit is decided by its own toss alone. Sorting
    # puts the contact's entry last among those of its place, so the last entry wins.
    noise = (noise_rows << 32 | noise_places) << 2 | 0b01
    truth = (rows << 32 | places) << 2 | 0b10 | shown
    entries = np.sort(np.concatenate([noise, truth]))
    last = np.diff(entries >> 2, append=-1) != 0
    ones = entries[last & (entries & 1 == 1)] >> 2
    return Rows.of_sizes(ones & 0xFFFFFFFF, np.bincount(ones >> 32, minlength=len(members)))


def _covered(question: Question, members: Ints, contacts: Rows) -> tuple[Ints, Ints]:
    """The (row, contact) of each contact that the question covers."""
    rows, others = contacts.row_of_value, contacts.values
    distance = (others - members[rows]) % len(question.scope)
    covered = question.scope[others] & (distance > 0) & (distance <= question.span(members)[rows])
    return rows[covered], others[covered]
