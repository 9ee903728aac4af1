"""Gather nodes around centres. A node's variable is whether a random member is its contact."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import entr

from ldp_common.arrays import Floats, Ints, Rows
from ldp_server.compiled import Indices, Unsigned, Vector, kernel

PASSES = 4
MOST_CENTRES = 512  # in a pass; any more are sampled
_BYTE = 255


def gather(lists: Rows, degrees: Floats, rng: np.random.Generator) -> Ints:
    """Each node's centre, or itself. Nodes that no centre claims choose centres of their own."""
    nodes = len(degrees)
    density = np.minimum(degrees / nodes, 0.5)
    entropy, entropy_of_cell = entr(density) + entr(1 - density), entr(np.arange(nodes + 1) / nodes)
    centre_of, waiting = np.arange(nodes), np.arange(nodes)
    for _ in range(PASSES):
        if not len(waiting):
            break
        own = entropy[waiting]
        high = own >= min(own.mean() + own.std(), own.max())
        centres = rng.permutation(waiting[high])[:MOST_CENTRES]
        waiting = np.setdiff1d(waiting, centres, assume_unique=True)
        centre_of[waiting] = _most_informative(
            waiting, centres, lists.offsets, lists.values, entropy_of_cell
        )
        waiting = waiting[centre_of[waiting] == waiting]
    return centre_of


@kernel
def _most_informative(
    members: Indices, centres: Indices, offsets: Indices, listed: Unsigned, entropy: Vector
) -> Indices:
    """For each member, the centre within two hops that tells most about it, if beyond chance.

    A node counts as its own contact. `entropy[k]` is the term for a cell that holds k nodes.
    """
    nodes, chosen = len(offsets) - 1, members.copy()
    sizes = np.diff(offsets) + 1
    alone = entropy[sizes] + entropy[nodes - sizes]
    follows = np.zeros((nodes, len(centres)), np.uint8)
    for column, centre in enumerate(centres):
        follows[listed[offsets[centre] : offsets[centre + 1]], column] = 1
        follows[centre, column] = 1
    of_centres = sizes[centres]
    for row, u in enumerate(members):
        shared = follows[u].astype(np.int64)
        # Sums that fit in bytes are several times faster, as the processor adds many at once.
        for start in range(offsets[u], offsets[u + 1], _BYTE):
            some = np.zeros(len(centres), np.uint8)
            for v in listed[start : min(start + _BYTE, offsets[u + 1])]:
                for column in range(len(centres)):
                    some[column] += follows[v, column]
            shared += some
        # Between independent nodes, 2n times the information is chi-squared.
        most = math.log(2 * len(centres)) / nodes
        for column, both in enumerate(shared):
            one, other = sizes[u], of_centres[column]
            # Only sharing more contacts than chance counts, which takes a path of two hops.
            if both * nodes > one * other:
                joint = entropy[both] + entropy[one - both] + entropy[other - both]
                joint += entropy[nodes - one - other + both]
                information = alone[u] + alone[centres[column]] - joint
                if information > most:
                    most, chosen[row] = information, centres[column]
    return chosen
