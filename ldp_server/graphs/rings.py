"""Raise the clustering of a large graph in one pass, by wiring each block round a ring.

Nodes that link to their nearest neighbours on a ring share most of them, so triangles come
without the search that swaps need.
"""

import numpy as np

from ldp_common.arrays import Flags, Floats, Ints, offsets_of
from ldp_server.compiled import Indices, Pairs, Unsigned, kernel
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.triangles import local_clustering, triangles_at
from ldp_server.graphs.wiring import complete, ends_between
from ldp_server.graphs.wiring_kernels import list_neighbours

_TRIAL_EDGES = 300_000
_WINDOW = 3  # candidates for each free stub


def rewire_on_rings(
    edges: Ints, blocks: Ints, targets: Floats, fixed: Flags, rng: np.random.Generator
) -> Ints:
    """Move enough of the edges inside blocks for each octave of degree to near its target.

    Degrees, the ends between blocks and the `fixed` edges are kept. A triangle needs two moved
    edges at a node, so moving the share s gives s^2 of the gain from moving all. That gain is
    measured on a few blocks. `edges` is overwritten, to save memory.
    """
    nodes, count = len(blocks), int(blocks.max()) + 1
    degrees = degrees_of(edges, nodes)
    octaves = np.ceil(np.log2(np.maximum(degrees, 1))).astype(int)
    lack = (targets - local_clustering(edges, nodes)) * (degrees > 1)
    if lack.mean() < 0.002:
        return edges
    homes = blocks.astype(np.int32)[edges]
    inside = homes[:, 0] == homes[:, 1]

    order = rng.permutation(count)
    sizes = np.bincount(homes[inside, 0], minlength=count)[order]
    is_tried = np.isin(blocks, order[sizes.cumsum() - sizes < _TRIAL_EDGES])
    tried = inside & is_tried[edges[:, 0]]
    del homes
    trial = _moved(edges[tried], ~fixed[tried], blocks, rng)
    gain = triangles_at(trial, nodes) - triangles_at(edges[tried], nodes)
    gain = gain / np.maximum(degrees * (degrees - 1) / 2, 1)
    gains = np.bincount(octaves, gain) / np.maximum(np.bincount(octaves, is_tried), 1)
    lacks = np.bincount(octaves, lack) / np.maximum(np.bincount(octaves), 1)
    shares = np.sqrt(lacks.clip(0) / np.maximum(gains, 1e-3)).clip(max=1)

    chances = (shares[octaves] / 2).astype(np.float32)
    moving = rng.random(len(edges), np.float32) < chances[edges[:, 0]] + chances[edges[:, 1]]
    mixing = ends_between(edges, blocks, count).astype(np.float32)
    edges = _moved(edges, moving & inside & ~fixed, blocks, rng)
    del moving, inside, tried
    return complete(edges, degrees, blocks, mixing, rng)


def _moved(edges: Ints, moving: Flags, blocks: Ints, rng: np.random.Generator) -> Ints:
    """Overwrite `edges`, matching the stubs of the `moving` ones on rings. A few are left over."""
    nodes, kept = len(blocks), len(edges) - np.count_nonzero(moving)
    ring, free = np.lexsort([rng.random(nodes), blocks]), degrees_of(edges, nodes)
    for side in edges.T:
        side[:kept] = side[~moving]
    staying = degrees_of(edges[:kept], nodes)
    free, offsets = (free - staying)[ring], offsets_of(staying)
    turns, bounds = np.lexsort([-free, blocks[ring]]), offsets_of(np.bincount(blocks))
    taken = list_neighbours(edges[:kept], offsets)
    made = _link_nearest(ring, bounds, turns, free, offsets, taken, edges[kept:])
    return edges[: kept + made]


@kernel
def _link_nearest(
    nodes_at: Indices,
    bounds: Indices,
    turns: Indices,
    free: Indices,
    offsets: Indices,
    taken: Unsigned,
    edges: Pairs,
) -> int:
    """Each node in turn spends its free stubs on those with the least distance per free stub,
    other than its `taken` neighbours. Writes the edges and says how many there are.

    Each run of `nodes_at` between `bounds` is a ring, and `turns` and `free` go by place in it.
    Dividing by free stubs keeps the mixing of degrees neutral.
    """
    nodes, made = len(free), 0
    after, before = np.arange(nodes) + 1, np.arange(nodes) - 1
    barred = np.full(nodes, -1)
    near, costs = np.empty(nodes, np.int64), np.empty(nodes)
    for ring in range(len(bounds) - 1):
        start, end = bounds[ring], bounds[ring + 1]
        if start == end:
            continue
        after[end - 1], before[start], left = start, end - 1, end - start
        for u in turns[start:end]:
            if after[u] < 0:
                continue
            node = nodes_at[u]
            barred[taken[offsets[node] : offsets[node + 1]]] = u
            ahead, behind, found = u, u, 0
            for step in range(min(left - 1, _WINDOW * (free[u] + 2)) if free[u] else 0):
                if step & 1:
                    v = ahead = after[ahead]
                else:
                    v = behind = before[behind]
                if barred[nodes_at[v]] != u and free[v] > 0:
                    distance = min(abs(v - u), end - start - abs(v - u))
                    near[found], costs[found] = v, distance / free[v]
                    found += 1
            wanted = min(free[u], found)
            if wanted < found:
                near[:wanted] = near[np.argpartition(costs[:found], wanted)[:wanted]]
            near[wanted] = u
            for v in near[: wanted + 1]:
                if v != u:
                    edges[made, 0], edges[made, 1] = min(node, nodes_at[v]), max(node, nodes_at[v])
                    made += 1
                    free[v] -= 1
                if v == u or free[v] == 0:
                    after[before[v]], before[after[v]] = after[v], before[v]
                    after[v], left = -1, left - 1
    return made
