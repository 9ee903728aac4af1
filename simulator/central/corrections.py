"""What `curator` and `exact` share: counts by block and by hub, and corrections to a draft."""

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.generators.block_model import BlockModel
from ldp_server.graphs.triangles import raise_clustering
from ldp_server.graphs.wiring import ends_between, join_components

_RAISES = 3
TIER_CUTS = np.array([0.3, 0.6, 0.85])  # shares of the ends of edges, by rising degree


def degree_tiers(degrees: Ints) -> Ints:
    """Splitting communities by these lets the mixing between blocks hold assortativity too."""
    cuts = np.searchsorted(np.bincount(degrees, degrees).cumsum(), TIER_CUTS * degrees.sum())
    return np.searchsorted(np.unique(cuts), degrees)


def hubs_apart(blocks: Ints, count: int, hubs: Ints) -> Ints:
    """Classes: the `count` blocks, and then one for each hub."""
    classes = blocks.copy()
    classes[hubs] = count + np.arange(len(hubs))
    return classes


def without_hubs(edges: Ints, hubs: Ints) -> Ints:
    return edges[~np.isin(edges, hubs).any(axis=1)]


def hub_following(edges: Ints, blocks: Ints, count: int, hubs: Ints) -> Ints:
    """Each hub's contacts in each block, other hubs aside. An edge lies in at most one cell."""
    return ends_between(edges, hubs_apart(blocks, count, hubs), count + len(hubs))[count:, :count]


def add_triangles(
    edges: Ints, model: BlockModel, targets: Floats, rng: np.random.Generator
) -> Ints:
    """Swap a draft's edges toward these clusterings, keeping its mixing and what bits show."""
    classes = hubs_apart(model.blocks, len(model.mixing), model.hubs.members)
    classes = classes * (len(TIER_CUTS) + 1) + degree_tiers(model.degrees)
    for _ in range(_RAISES):
        edges = raise_clustering(edges, classes, targets, rng, model.hints)
    return join_components(edges, model.blocks, model.pairs[model.chances > 0.5], rng)
