"""DP-dK (Sala et al. 2011; Wang and Wu 2013): a private dK series of order one or two."""

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints, round_randomly
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.wiring import complete, ends_between
from ldp_server.protocols.estimates import degree_levels, norm_sub, possible_degrees
from simulator.central.generators.havel_hakimi import havel_hakimi
from simulator.central.noise import add_noise
from simulator.central.parts.degrees import degree_sequence

DEGREE_BINS = 32  # on a log scale


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    """All of epsilon goes to the sorted degrees, which Havel-Hakimi wires.

    The series has n entries, where the usual histogram's length gives away the greatest degree.
    """
    series = degree_sequence(edges, np.zeros(setting.nodes, np.int64), setting.epsilon, stream)
    degrees = round_randomly(setting.rng.permutation(series), setting.rng)
    return Release(Guarantee(setting.loss), havel_hakimi(degrees))


def synthesise_order_two(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    """The joint degree table. Half of epsilon goes to each node's degree, whose sensitivity is 2.

    Nodes are binned by those noisy degrees, so an edge is in one cell of the table, which gets
    the other half. Binned by true degrees, one edge would move up to 4 d_max + 1 counts.
    """
    nodes, half, rng = setting.nodes, setting.epsilon // 2, setting.rng
    noisy = add_noise(degrees_of(edges, nodes), half, stream.substream(0), sensitivity=2)
    degrees = possible_degrees(noisy.astype(float))
    bins, means = degree_levels(degrees, DEGREE_BINS)
    low, high = np.triu_indices(len(means))
    counts = ends_between(edges, bins, len(means))[low, high] // (1 + (low == high))
    table = np.zeros((len(means), len(means)))
    table[low, high] = norm_sub(add_noise(counts, half, stream.substream(1)))
    places = rng.permutation(nodes)
    stubs = round_randomly(degrees[places], rng)
    synthetic = complete(edges[:0], stubs, bins[places], table + table.T, rng)
    return Release(Guarantee(setting.loss), synthetic)
