"""Jian, Wang and Chen's edge perturbation (TKDE 2023): thin the edges, and invent nodes.

Each edge is kept with a chance p so small that any person keeps none with chance at least
q = (1 - p)^n = exp(-c). Each of k invented nodes is joined to every other node with chance p, and
all are renamed at random. A random n of them are released.

Let H be the output without the person and with one more invented node. For any graph G, the
person's kept edges are at most 1/q times as likely as an invented node's, so P_G <= P_H / q.
If Z of H's k + 1 invented nodes have no real contact, any of them could be the person with no
edge kept, so P_G >= P_H Z / (k + 1). Neighbouring graphs share H, so they differ by at most
c + ln((k + 1) / Z), and k is set to keep that within epsilon except with chance delta.
"""

import math
from fractions import Fraction

import numpy as np
from scipy.special import bdtr

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream, scattered_ones
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Neighbours, Release
from ldp_server.graphs.edges import simple_edges
from simulator.central import DELTA

MOST_KEPT = 2  # the greatest c: the invented nodes needed grow as exp(c)


def parameters(epsilon: float, delta: float, nodes: int) -> tuple[float, int]:
    """The chance p, with the paper's c = epsilon / 3, and the number k of invented nodes."""
    kept, invented = min(epsilon / 3, MOST_KEPT), 1
    while bdtr((invented + 1) * math.exp(kept - epsilon) // 1, invented, math.exp(-kept)) > delta:
        invented += invented // 16 + 1
    return -math.expm1(-kept / nodes), invented


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes = setting.nodes
    # The millionth held back covers the rounding of the chance.
    rate, invented = parameters((setting.epsilon - 1) / UNIT, DELTA, nodes)
    chance, everyone = Fraction(rate), np.arange(nodes + invented)
    kept = edges[stream.substream(0).tosses(chance, edges[:, 0], edges[:, 1])]
    names = np.argsort(np.argsort(stream.substream(1).words(everyone, everyone)))
    released = np.flatnonzero(names < nodes)
    # An invented node draws its edges to the released nodes that come before it.
    places = np.flatnonzero(released >= nodes)
    rows, earlier = scattered_ones(stream.substream(2), chance, places, places)
    added = released[np.column_stack([places[rows], earlier])]
    ends = names[np.concatenate([kept, added])]
    synthetic = simple_edges(*ends[ends.max(1) < nodes].T)
    return Release(Guarantee(setting.loss, DELTA, Neighbours.PERSON), synthetic)
