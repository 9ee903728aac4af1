"""TriCycLe's generator: a Chung-Lu graph, rewired toward friends of friends.

Nodes have kinds, such as labels or communities. An edge's end moves only to a node of the same
kind, so the number of edges between each two kinds stays as it was drawn.
"""

import numpy as np

from ldp_common.arrays import Floats, Ints, offsets_of, ranges, round_randomly
from ldp_server.compiled import Indices, Mask, Matrix, Pairs, Unsigned, kernel
from ldp_server.generators.chung_lu import join_pools, pools_of
from ldp_server.graphs.edges import adjacency, degrees_of, simple_edges
from ldp_server.graphs.triangles import count_triangles
from ldp_server.graphs.wiring import balanced

MOST_SWEEPS = 100
DEGREE_DRIFT = 0.2  # the share of its degree that a node may gain or lose, besides one edge


def mixed_chung_lu(degrees: Floats, kinds: Ints, liking: Floats, rng: np.random.Generator) -> Ints:
    """Chung-Lu in which kinds `a` and `b` meet in proportion to `liking[a, b]`."""
    pools = pools_of(kinds, round_randomly(degrees, rng), len(liking))
    low, high = np.nonzero(np.triu(liking))
    wanted = balanced(liking, pools.sizes)[low, high] / (1 + (low == high))
    return join_pools(pools, low, high, round_randomly(wanted, rng), rng)


def close_triangles(
    movable: Ints, fixed: Ints, kinds: Ints, wanted: int, rng: np.random.Generator
) -> Ints:
    """Both sets of edges, after moving the first until there are `wanted` triangles in all.

    It gives up after `MOST_SWEEPS` tries for each edge.
    """
    nodes, edges = len(kinds), simple_edges(*np.concatenate([movable, fixed]).T)
    degrees, lacking = degrees_of(edges, nodes), wanted - count_triangles(edges, nodes)
    drift = (degrees * DEGREE_DRIFT).astype(np.int64) + 1
    starts, least = offsets_of(degrees + drift), np.maximum(degrees - drift, 1)
    lists = np.zeros(starts[-1], np.uint32)
    lists[ranges(starts[:-1], degrees)] = adjacency(edges, nodes).indices
    movable = rng.permutation(movable)
    for _ in range(MOST_SWEEPS):
        if lacking > 0:
            draws = rng.random((len(movable), 3))
            lacking = _sweep(movable, lists, starts, degrees, least, kinds, draws, lacking)
    return simple_edges(*np.concatenate([movable, fixed]).T)


@kernel
def _mark(marks: Mask, nodes: Unsigned, value: int) -> None:
    for node in nodes:
        marks[node] = value


@kernel
def _marked(marks: Mask, nodes: Unsigned) -> int:
    count = 0
    for node in nodes:
        count += marks[node]
    return count


@kernel
def _replace(nodes: Unsigned, old: int, new: int) -> None:
    for place in range(len(nodes)):
        if nodes[place] == old:
            nodes[place] = new
            return


@kernel
def _sweep(
    edges: Pairs,
    lists: Unsigned,
    starts: Indices,
    degrees: Indices,
    least: Indices,
    kinds: Indices,
    draws: Matrix,
    lacking: int,
) -> int:
    """Offer one end of each edge a friend of a friend, and move if no triangle is lost by it."""
    is_friend = np.zeros(len(degrees), np.bool_)
    for edge in range(len(edges)):
        side = int(2 * draws[edge, 0])
        node, old = edges[edge, 1 - side], edges[edge, side]
        friends = lists[starts[node] : starts[node] + degrees[node]]
        via = friends[int(draws[edge, 1] * len(friends))]
        new = lists[starts[via] + int(draws[edge, 2] * degrees[via])]
        full = starts[new] + degrees[new] == starts[new + 1]
        if new == node or kinds[new] != kinds[old] or full or degrees[old] <= least[old]:
            continue
        of_old = lists[starts[old] : starts[old] + degrees[old]]
        of_new = lists[starts[new] : starts[new] + degrees[new]]
        _mark(is_friend, friends, 1)
        gain = -1
        if not is_friend[new]:
            is_friend[old] = False
            gain = _marked(is_friend, of_new) - _marked(is_friend, of_old)
        _mark(is_friend, friends, 0)
        if gain >= 0:
            _replace(friends, old, new)
            _replace(of_old, node, of_old[-1])
            lists[starts[new] + degrees[new]] = node
            degrees[old] -= 1
            degrees[new] += 1
            edges[edge, side] = new
            lacking -= gain
            if lacking <= 0:
                break
    return lacking
