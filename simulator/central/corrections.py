"""What `curator` and `exact` share: counts by block and by hub, and corrections to a draft."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.generators.block_model import BlockModel
from ldp_server.graphs.edges import adjacency, degrees_of, simple_edges
from ldp_server.graphs.triangles import raise_clustering
from ldp_server.graphs.wiring import ends_between, join_components

_RAISES = 3
_TOP_UPS = 8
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


def resized(edges: Ints, size: int, degrees: Ints, rng: np.random.Generator) -> Ints:
    """About `size` edges. New ones close triangles, from nodes short of `degrees` first, and
    lost ones join busy nodes, so that paths keep their lengths."""
    nodes = len(degrees)
    if size < len(edges):
        busy = degrees_of(edges, nodes)[edges].min(axis=1) - 0.999
        dropped = rng.choice(len(edges), len(edges) - size, replace=False, p=busy / busy.sum())
        return np.delete(edges, dropped, axis=0)
    for _ in range(_TOP_UPS):
        if not 0 < len(edges) < size:
            break
        matrix, present = adjacency(edges, nodes), degrees_of(edges, nodes)
        need = np.maximum(degrees - present, 0) * (present > 0) + present * 0.01
        ends = starts = rng.choice(nodes, size - len(edges), p=need / need.sum())
        for _ in range(2):
            ends = matrix.indices[matrix.indptr[ends] + rng.integers(present[ends])]
        edges = simple_edges(np.append(edges[:, 0], starts), np.append(edges[:, 1], ends))
    return edges
