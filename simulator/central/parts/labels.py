"""Private statistics of node labels. The set of labels is public, whoever holds them."""

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.protocols.estimates import norm_sub
from simulator.central.contract import Labels
from simulator.central.noise import add_noise


def label_count(labels: Labels) -> int:
    """Having no label counts as one more. It is -1, so it indexes the last place of a table."""
    return labels.count + 1


def synthetic_labels(
    labels: Labels, groups: Ints, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Ints:
    """Labels drawn from each public group's noisy histogram. A changed label moves two counts."""
    counts = np.zeros((groups.max() + 1, label_count(labels)), np.int64)
    np.add.at(counts, (groups, labels.values + 1), 1)
    drawn = np.empty_like(groups)
    for group, noisy in enumerate(add_noise(counts, epsilon, stream, sensitivity=2)):
        members, weights = np.flatnonzero(groups == group), norm_sub(noisy) + 1e-9
        drawn[members] = rng.choice(len(noisy), len(members), p=weights / weights.sum()) - 1
    return drawn


def noisy_bin_edges(
    edges: Ints, bins: Ints, count: int, nodes: int, epsilon: int, stream: RandomStream
) -> Floats:
    """How many edges fall in each of `count` bins, where an edge's bin depends on its ends' labels.

    Only edges among the first k at both ends count, in an order that is fixed for all pairs.
    A changed label then moves at most k edges between bins, for a sensitivity of 2k. A new edge
    adds itself and pushes out at most one at each end, for 3, and k is at least 2.
    """
    most = max(min(round(nodes ** (1 / 3)), epsilon // 2), 2)
    order = np.argsort(stream.substream(0).words(edges[:, 0], edges[:, 1]), kind="stable")
    ends = edges[order].ravel()
    by_node = np.argsort(ends, kind="stable")
    ranks = np.empty_like(ends)
    ranks[by_node] = np.arange(len(ends)) - np.searchsorted(ends[by_node], ends[by_node])
    kept = order[ranks.reshape(-1, 2).max(1) < most]
    counts = np.bincount(bins[kept], minlength=count)
    return norm_sub(add_noise(counts, epsilon, stream.substream(1), sensitivity=2 * most))


def affinity(bins: Ints, bin_edges: Floats, ends: Floats | Ints) -> Floats:
    """For each two kinds of node, their bin's edges over its weight under Chung-Lu on `ends`."""
    expected = np.bincount(bins.ravel(), np.outer(ends, ends).ravel(), len(bin_edges))
    return ((bin_edges + 0.01) / np.maximum(expected, 1))[bins]
