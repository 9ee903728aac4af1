"""CAGM-DP (Chen, Mauw and Ramirez-Cruz, PoPETs 2020): TriCycLe in and between communities.

Of twelve shares of epsilon, six go to the communities, and one each to the sorted degrees, the
triangles inside communities and all triangles. Given labels, one goes to their histograms and
two to how often an edge joins equal labels; with none, those three go to the communities too.
Once the communities are public, an edge is inside or between, so both get the degrees' share.
"""

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Neighbours, Release
from simulator.central.contract import Labels
from simulator.central.generators.closure import close_triangles, mixed_chung_lu
from simulator.central.parts.communities import private_communities
from simulator.central.parts.degrees import dealt, degree_sequence
from simulator.central.parts.labels import affinity, label_count, noisy_bin_edges, synthetic_labels
from simulator.central.parts.ladder import noisy_triangles


def synthesise(
    setting: Setting, edges: Ints, stream: RandomStream, labels: Labels | None
) -> Release:
    nodes, share, rng = setting.nodes, setting.epsilon // 12, setting.rng
    for_communities = share * (9 if labels is None else 6)
    communities = private_communities(edges, nodes, for_communities, stream.substream(0), rng)
    is_inside, places = np.equal(*communities[edges].T), dealt(communities, rng)
    inner = degree_sequence(edges[is_inside], communities, share, stream.substream(1))[places]
    outer = degree_sequence(edges[~is_inside], communities, share, stream.substream(2))[places]
    inner_triangles = noisy_triangles(edges[is_inside], nodes, share, stream.substream(3))
    all_triangles = noisy_triangles(edges, nodes, share, stream.substream(4))

    count, drawn, bin_edges = communities.max() + 1, None, None
    width, kinds = 1, communities
    if labels is not None:
        drawn = synthetic_labels(labels, communities, share, stream.substream(5), rng)
        width = label_count(labels)
        kinds = communities * width + drawn + 1
        one, other = (communities * width + labels.values + 1)[edges].T
        true_bins = _bins(one, other, width, count)
        bin_edges = noisy_bin_edges(
            edges, true_bins, 2 * count + 2, nodes, 2 * share, stream.substream(6)
        )
    present, kinds = np.unique(kinds, return_inverse=True)
    bins = _bins(present[:, None], present, width, count)

    def seed(degrees: Floats, between: bool) -> Ints:
        liking = ((bins // 2 == count) == between).astype(float)
        if bin_edges is not None:
            liking *= affinity(bins, bin_edges, np.bincount(kinds, degrees))
        return mixed_chung_lu(degrees, kinds, liking, rng)

    inside = close_triangles(seed(inner, False), np.empty((0, 2), int), kinds, inner_triangles, rng)
    synthetic = close_triangles(seed(outer, True), inside, kinds, all_triangles, rng)
    guarantee = Guarantee(setting.loss, neighbours=Neighbours.EDGE_OR_LABEL)
    return Release(guarantee, synthetic, communities, labels=drawn)


def _bins(one: Ints, other: Ints, width: int, count: int) -> Ints:
    """Two bins, for different and equal labels, in each community; the last two lie between."""
    place = np.where(one // width == other // width, one // width, count)
    return 2 * place + (one % width == other % width)
