"""TriCycLe (Jorgensen, Yu and Cormode, SIGMOD 2016): degrees, triangles and label mixing.

Equal shares of epsilon go to the sorted degrees and the triangles and, given labels, to their
histogram and to the edges between each two labels. No node keeps its identity.
"""

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Neighbours, Release
from ldp_server.graphs.pairs import pair_count, pair_numbers
from simulator.central.contract import Labels
from simulator.central.generators.closure import close_triangles, mixed_chung_lu
from simulator.central.parts.degrees import degree_sequence
from simulator.central.parts.labels import affinity, label_count, noisy_bin_edges, synthetic_labels
from simulator.central.parts.ladder import noisy_triangles


def synthesise(
    setting: Setting, edges: Ints, stream: RandomStream, labels: Labels | None
) -> Release:
    nodes, rng = setting.nodes, setting.rng
    share, everyone = setting.epsilon // (2 if labels is None else 4), np.zeros(nodes, np.int64)
    degrees = rng.permutation(degree_sequence(edges, everyone, share, stream.substream(0)))
    triangles = noisy_triangles(edges, nodes, share, stream.substream(1))

    drawn = None
    kinds: Ints = everyone
    liking: Floats = np.ones((1, 1))
    if labels is not None:
        count = label_count(labels)
        drawn = synthetic_labels(labels, everyone, share, stream.substream(2), rng)
        kinds, bins = drawn % count, _bin_of_each_pair(count)
        true_bins = bins[*labels.values[edges].T]
        between = noisy_bin_edges(
            edges, true_bins, pair_count(count + 1), nodes, share, stream.substream(3)
        )
        liking = affinity(bins, between, np.bincount(kinds, degrees, count))

    seed = mixed_chung_lu(degrees, kinds, liking, rng)
    synthetic = close_triangles(seed, seed[:0], kinds, triangles, rng)
    guarantee = Guarantee(setting.loss, neighbours=Neighbours.EDGE_OR_LABEL)
    return Release(guarantee, synthetic, labels=drawn)


def _bin_of_each_pair(count: int) -> Ints:
    low, high = np.sort(np.indices((count, count)), axis=0)
    return pair_numbers(low, high + 1, count + 1)
