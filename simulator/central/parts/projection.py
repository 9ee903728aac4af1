"""A projection onto graphs of bounded degree, and a private choice of the bound.

Two graphs are neighbours here if they differ only in the edges of one person.
"""

import math

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Flags, Ints
from ldp_server.compiled import Indices, Mask, Pairs, kernel
from simulator.central.noise import ExponentialChoice

_PRIOR_FALL = 16  # each doubling of the bound makes it this many times less likely beforehand
_HEADROOM = 3  # the bound is this many times the chosen D, as the prior errs on the low side


def in_public_order(edges: Ints, stream: RandomStream) -> Ints:
    """The edges, in a random order of all pairs that does not depend on which are present."""
    return edges[np.argsort(stream.words(edges[:, 0], edges[:, 1]), kind="stable")]


def project(ordered: Ints, capacities: Ints) -> Ints:
    """Keep each edge, in order, if both ends are below their capacity (Day, Li and Lyu 2016).

    Let a person of capacity D keep k edges, and compare the run in which they have none. Each of
    the k adds at most 1 to the L1 distance between everyone else's degrees. Another edge is kept
    in one run only if an end is full in just the other; keeping it closes that end's gap by 1 and
    widens the far end's by at most 1. So the distance stays at most k. For neighbouring graphs,
    in which the person keeps k and k' edges, it follows that:

    - all degrees together move by at most k + k' + |k - k'|, which is at most 2D;
    - both edge counts lie from 0 to D above that of the run with none, so they differ by at most D.

    Nothing bounds how many of the kept edges differ, so only degrees and counts may be read.
    """
    return ordered[_kept(np.ascontiguousarray(ordered, np.int64), capacities.astype(np.int64))]


@kernel
def _kept(ordered: Pairs, room: Indices) -> Mask:
    kept: Flags = np.zeros(len(ordered), np.bool_)
    for edge in range(len(ordered)):
        one, other = ordered[edge]
        if room[one] > 0 and room[other] > 0:
            kept[edge] = True
            room[one] -= 1
            room[other] -= 1
    return kept


def doubling_gains(ordered: Ints, nodes: int) -> Ints:
    """For D = 1, 2, 4, ... below `nodes`: the edges gained by projecting at 2D and not D, over 3D.

    The two counts move by at most 2D and D, so each gain has a sensitivity of 1.
    """
    bounds = 1 << np.arange((nodes - 1).bit_length() + 1)
    counts = [len(project(ordered, np.full(nodes, bound))) for bound in bounds]
    return np.diff(counts) // (3 * bounds[:-1])


def private_bound(ordered: Ints, nodes: int, epsilon: int, stream: RandomStream) -> int:
    """A degree bound that few exceed: the exponential mechanism favours a small last gain.

    Every bound past the greatest degree gains nothing, so a public prior favours the lesser ones.
    It is flat up to about sqrt(n epsilon) / 2, where noise is still small beside any graph's size.
    """
    gains, rate = doubling_gains(ordered, nodes), epsilon // 2  # a gain can move either way
    steps = np.arange(len(gains))
    harmless = round(math.log2(max(nodes * epsilon / UNIT / 4, 1)) / 2)
    prior = math.ceil(math.log(_PRIOR_FALL) * UNIT / rate) * np.maximum(steps, harmless)
    word = int(stream.words(steps[:1], steps[:1])[0])
    step = ExponentialChoice(rate).pick(-gains - prior, word)
    # Noise is set in millionths of epsilon for each unit of sensitivity, which limits the bound.
    return min(_HEADROOM << step, nodes - 1, epsilon // 2)
