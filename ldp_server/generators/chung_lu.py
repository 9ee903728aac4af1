"""Random graphs with given expected degrees, alone or between blocks, in O(edges).

A pool lists each of its nodes once for each unit of weight, so a uniform draw from a pool is a
weighted draw of a node.
"""

import numpy as np

from ldp_common.arrays import Floats, Ints, Rows, chunks, round_randomly
from ldp_server.graphs.edges import simple_edges, with_keys

_PASSES = 8  # a block that is still short after these is close to full
_EDGES_AT_ONCE = 1 << 17


def pools_of(labels: Ints, weights: Ints, count: int) -> Rows:
    """`count` pools. Node `u` is in pool `labels[u]`, `weights[u]` times."""
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
    sizes = np.bincount(labels, weights, count).astype(np.int64)
    return Rows.of_sizes(np.repeat(order, weights[order]), sizes)


def join_pools(
    pools: Rows, first: Ints, second: Ints, wanted: Ints, rng: np.random.Generator
) -> Ints:
    """`wanted[b]` edges from pool `first[b]` to pool `second[b]`, as far as they have room."""
    sizes = pools.sizes
    wanted = np.where((sizes[first] > 0) & (sizes[second] > 0), wanted, 0)

    def draw(pool: Ints) -> Ints:
        places = (rng.random(len(pool)) * sizes[pool]).astype(np.int64)
        return pools.values[pools.offsets[pool] + places]

    found = []
    for part in chunks(wanted, _EDGES_AT_ONCE):
        blocks = np.repeat(np.arange(part.start, part.stop), wanted[part])
        keys = np.array([-1])
        for _ in range(_PASSES):
            one, other = draw(first[blocks]), draw(second[blocks])
            drawn = np.minimum(one, other) << 32 | np.maximum(one, other)
            drawn[one == other] = -1
            drawn, firsts = np.unique(drawn, return_index=True)
            keys, new = with_keys(keys, drawn)
            # Self-loops and repeats are drawn again, or dense blocks would come out too sparse.
            blocks = np.delete(blocks, firsts[new])
            if not len(blocks):
                break
        found.append(keys[1:])
    keys = np.concatenate(found)
    return simple_edges(keys >> 32, keys & 0xFFFFFFFF)


def chung_lu(degrees: Floats, rng: np.random.Generator) -> Ints:
    """Each end of each edge falls on a node in proportion to its degree."""
    return block_graph(np.zeros(len(degrees), np.int64), degrees[:, None], rng)


def block_graph(labels: Ints, toward: Floats, rng: np.random.Generator) -> Ints:
    """A degree-corrected block model: node `u` expects `toward[u, j]` edges into block `j`.

    Where two blocks disagree on the number of edges between them, they get the mean.
    """
    count = toward.shape[1]
    pools = Rows.stacked([pools_of(labels, round_randomly(to, rng), count) for to in toward.T])
    ends = pools.sizes.reshape(count, count)
    low, high = np.triu_indices(count)
    wanted = (ends[low, high] + ends[high, low]) // np.where(low == high, 4, 2)
    return join_pools(pools, low * count + high, high * count + low, wanted, rng)
