"""The noisy graph, at four bytes for each end of a reported 1. Most of those are flips."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Rows
from ldp_server.compiled import Indices, Matrix, Unsigned, kernel
from ldp_server.engine.answers import Answers


def noisy_lists(bits: Answers) -> Rows:
    """For each member, those with whom it shares a 1, whichever of the two reported it."""
    sizes = np.zeros(len(bits.answered), np.int64)
    for part in bits.ones_in_parts():
        np.add.at(sizes, np.concatenate(part), 1)
    lists = Rows.of_sizes(np.empty(sizes.sum(), np.uint32), sizes)
    filled = lists.offsets.copy()
    for reporters, subjects in bits.ones_in_parts():
        _append(reporters, subjects, filled, lists.values)
    return lists


@kernel
def _append(reporters: Indices, subjects: Indices, filled: Indices, listed: Unsigned) -> None:
    for one in range(len(reporters)):
        u, v = reporters[one], subjects[one]
        listed[filled[u]], listed[filled[v]] = v, u
        filled[u] += 1
        filled[v] += 1


@kernel
def ones_toward(
    members: Indices, offsets: Indices, listed: Unsigned, labels: Indices, count: int
) -> Matrix:
    """How many of each member's list have each of `count` labels."""
    ones = np.zeros((len(members), count), np.int32)
    for row, u in enumerate(members):
        for v in listed[offsets[u] : offsets[u + 1]]:
            ones[row, labels[v]] += 1
    return ones.astype(np.float64)
