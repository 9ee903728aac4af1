"""Random social graphs: heavy-tailed degrees, communities of unequal size, many triangles.

Each community sits round a ring, where a node's arc is as long as its expected degree. Most edges
go to a nearby arc, which closes triangles; the rest go to any arc of any ring.
"""

import math
from numbers import Integral, Real

import numpy as np

from ldp_common.arrays import Ints, offsets_of
from ldp_common.errors import InputError
from ldp_server.graphs.edges import edges_of_keys, simple_edges, simple_keys, union_of_keys
from simulator.graph import Graph

MEAN_DEGREE = 40.0
MAX_EDGES = 100_000_000
DEGREE_SPREAD = 0.9  # standard deviation of log degree
SIZE_SPREAD = 0.7  # standard deviation of log community size
FAR_SHARE = 0.04  # of the edges drawn, those that ignore communities
FIRST_REACH = 0.2  # typical distance to a neighbour, in units of the node's own degree
REACH_GROWTH = 1.5
_DRAWS_AT_ONCE = 1 << 16  # keeps the temporaries in the processor's cache


def social_graph(nodes: int, seed: int | None, mean_degree: float | None = None) -> Graph:
    """A graph named "0" to "nodes - 1", in an order that says nothing of its structure.

    `mean_degree` is met within 1%, but a graph holds at most half of all pairs. The default is
    `MEAN_DEGREE`, or the square root of `nodes` if that is less.
    """
    return planted_graph(nodes, seed, mean_degree)[0]


def planted_graph(
    nodes: int, seed: int | None, mean_degree: float | None = None
) -> tuple[Graph, Ints]:
    """The same graph as `social_graph`, and each node's planted community."""
    mean_degree = usable_mean_degree(nodes, mean_degree)
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    nodes = int(nodes)  # A small NumPy integer would overflow.
    rng = np.random.default_rng(seed)
    community = _communities(nodes, mean_degree, rng)
    edges = _wire(community, mean_degree, rng)
    name = rng.permutation(nodes)
    labels = np.empty_like(community)
    labels[name] = community
    return Graph(
        list(map(str, range(nodes))), simple_edges(*name.astype(np.int32)[edges].T)
    ), labels


def usable_mean_degree(nodes: int, asked: float | None) -> float:
    if not isinstance(nodes, Integral):
        raise InputError(f"the number of nodes must be a whole number, not {nodes!r}")
    if not 2 <= nodes <= MAX_EDGES:
        raise InputError(f"a generated graph needs from 2 to {MAX_EDGES:,} nodes, not {nodes:,}")
    if asked is None:
        asked = min(MEAN_DEGREE, math.sqrt(nodes))
    if not (isinstance(asked, Real) and asked >= 1):
        raise InputError(f"the mean degree must be at least 1, not {asked}")
    mean_degree = min(float(asked), (nodes - 1) / 2)
    if nodes * mean_degree / 2 > MAX_EDGES:
        raise InputError(
            f"{nodes:,} nodes of mean degree {mean_degree:g} make over {MAX_EDGES:,} edges: "
            "ask for fewer nodes or a lower mean degree"
        )
    return mean_degree


def _communities(nodes: int, mean_degree: float, rng: np.random.Generator) -> Ints:
    """Ascending labels. A typical community has room for several times the mean degree."""
    typical_size = max(5 * mean_degree, 4 * math.sqrt(nodes))
    shares = rng.lognormal(0, SIZE_SPREAD, max(2, round(nodes / typical_size)))
    sizes = 1 + rng.multinomial(nodes - len(shares), shares / shares.sum())
    return np.repeat(np.arange(len(sizes)), sizes)


def _wire(community: Ints, mean_degree: float, rng: np.random.Generator) -> Ints:
    nodes = len(community)
    weights = rng.lognormal(0, DEGREE_SPREAD, nodes)
    arcs = np.ceil(weights * mean_degree / weights.mean()).astype(np.int64)
    owner = np.repeat(np.arange(nodes, dtype=np.int32), arcs)
    centres = offsets_of(arcs)[:-1] + arcs / 2
    rings = offsets_of(np.bincount(community, arcs).astype(np.int64))

    def partners(sources: Ints, reach: float, far_share: float) -> Ints:
        place = np.empty(len(sources), np.int64)
        for first in range(0, len(sources), _DRAWS_AT_ONCE):
            some = sources[first : first + _DRAWS_AT_ONCE].astype(np.int64)
            own, ring = arcs[some], community[some]
            step = rng.laplace(0, reach * mean_degree, len(some)) * own
            reached = (centres[some] + step + np.sign(step) * own / 2).astype(np.int64)
            start = rings[ring]
            place[first : first + len(some)] = start + (reached - start) % (rings[ring + 1] - start)
        far = np.flatnonzero(rng.random(len(sources)) < far_share)
        place[far] = rng.integers(len(owner), size=len(far))
        return owner[place]

    wanted = math.ceil(nodes * mean_degree / 2)
    keys: Ints = np.empty(0, np.int64)
    reach, far_share = FIRST_REACH, FAR_SHARE
    # Everyone draws once first, so that hardly anyone is left alone.
    sources: Ints = np.arange(min(nodes, wanted))
    while len(keys) < 0.99 * wanted:
        before = len(keys)
        keys = union_of_keys(keys, simple_keys(sources, partners(sources, reach, far_share)))
        # Repeats are drawn again from further away, and outside the community once it is full.
        if len(keys) - before < 0.2 * len(sources):
            far_share = min(1, 2 * far_share)
        if before:
            reach = min(reach * REACH_GROWTH, nodes)
        sources = owner[np.sort(rng.integers(len(owner), size=wanted - len(keys)))]
    return edges_of_keys(keys)
