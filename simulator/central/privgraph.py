"""PrivGraph (Yuan et al., USENIX Security 2023): find communities privately, then count by them.

Each of three steps spends a third of epsilon: Louvain on noisy counts between random
super-nodes, one private move for each node, and the counts from which the graph is drawn.
"""

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints, Rows, round_randomly
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.chung_lu import join_pools, pools_of
from ldp_server.graphs.edges import adjacency, degrees_of
from ldp_server.graphs.louvain import louvain
from ldp_server.graphs.pairs import numbered_pairs, pair_count, pair_numbers
from ldp_server.protocols.estimates import norm_shift, norm_sub
from simulator.central.noise import ExponentialChoice, add_noise

SUPER_NODE_SIZE = 20


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    third, rng = setting.epsilon // 3, setting.rng
    super_nodes = rng.permutation(setting.nodes) // SUPER_NODE_SIZE
    communities = _merged(super_nodes, edges, third, stream.substream(0))
    communities = _adjusted(communities, edges, third, stream.substream(1), rng)
    synthetic = _rebuilt(communities, edges, third, stream.substream(2), rng)
    return Release(Guarantee(setting.loss), synthetic, communities)


def _merged(super_nodes: Ints, edges: Ints, epsilon: int, stream: RandomStream) -> Ints:
    """Each node's community, by Louvain's method on the noisy graph of super-nodes."""
    count, ends = int(super_nodes.max()) + 1, super_nodes[edges]
    # An edge lies inside one super-node or between two, so both counts get the whole epsilon.
    inside = np.bincount(ends[ends[:, 0] == ends[:, 1], 0], minlength=count)
    loops = norm_sub(add_noise(inside, epsilon, stream.substream(0)))
    pairs, weights = _noisy_between(ends, count, epsilon, stream.substream(1))
    pairs = np.concatenate([pairs, np.column_stack([np.arange(count)] * 2)])
    return louvain(pairs, np.concatenate([weights, loops]), count)[super_nodes]


def _noisy_between(
    ends: Ints, count: int, epsilon: int, stream: RandomStream
) -> tuple[Ints, Floats]:
    """The pairs of distinct groups that still have edges after NormSub, and how many."""
    numbers = pair_numbers(ends[:, 0], ends[:, 1], count)[ends[:, 0] != ends[:, 1]]
    noisy = add_noise(np.bincount(numbers, minlength=pair_count(count)), epsilon, stream)
    shift = norm_shift(noisy)
    left = np.flatnonzero(noisy > shift)
    return numbered_pairs(left, count), noisy[left] - shift


def _adjusted(
    communities: Ints, edges: Ints, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Ints:
    """Move each node once, toward the communities that hold more of its neighbours."""
    nodes, count = len(communities), int(communities.max()) + 1
    matrix, labels = adjacency(edges, nodes), communities.copy()
    neighbours, bounds = matrix.indices, matrix.indptr.tolist()
    # An edge sways the choices of its two ends, and the paper allows each twice what it costs.
    choice = ExponentialChoice(epsilon // 4)
    order = rng.permutation(nodes)
    words = stream.words(order, np.zeros(nodes, np.int64))
    for node, word in zip(order.tolist(), words.tolist(), strict=True):
        around = labels[neighbours[bounds[node] : bounds[node + 1]]]
        labels[node] = choice.pick(np.bincount(around, minlength=count), word)
    return np.unique(labels, return_inverse=True)[1]


def _rebuilt(
    communities: Ints, edges: Ints, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Ints:
    """Chung-Lu on noisy degrees inside each community, and uniform edges between them."""
    nodes, count, ends = len(communities), int(communities.max()) + 1, communities[edges]
    # As in the first step, no edge counts both inside and between.
    inside = degrees_of(edges[ends[:, 0] == ends[:, 1]], nodes)
    degrees = add_noise(inside, epsilon, stream.substream(0), sensitivity=2).astype(float)
    pairs, between = _noisy_between(ends, count, epsilon, stream.substream(1))

    uniform = pools_of(communities, np.ones(nodes, np.int64), count)
    for community in range(count):
        members = uniform[community]
        degrees[members] = np.minimum(norm_sub(degrees[members]), len(members) - 1)
    by_degree = pools_of(communities, round_randomly(degrees, rng), count)
    own = np.arange(count, 2 * count)
    first, second = np.concatenate([pairs, np.column_stack([own, own])]).T
    room = uniform.sizes[pairs].prod(1)
    wanted = np.concatenate([round_randomly(between.clip(max=room), rng), by_degree.sizes // 2])
    return join_pools(Rows.stacked([uniform, by_degree]), first, second, wanted, rng)
