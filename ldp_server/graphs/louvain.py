"""Louvain communities that depend on nothing but the graph."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.lean_networkit import networkit, one_thread

nk = networkit()


def louvain(edges: Ints, weights: Floats, nodes: int, resolution: float = 1.0) -> Ints:
    """Each node's community, numbered from the largest. Self-loops are allowed."""
    return _search(edges, weights, nodes, refine=True, gamma=resolution, par="none")


def shuffled_louvain(edges: Ints, nodes: int) -> Ints:
    """The method as first published: unrefined, and with the nodes in a random order."""
    nk.setSeed(0, False)
    return _search(edges, np.ones(len(edges)), nodes, par="none randomized")


def largest_first(communities: Ints) -> Ints:
    _, numbered, sizes = np.unique(communities, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[numbered]


def _search(edges: Ints, weights: Floats, nodes: int, **options: object) -> Ints:
    if not weights.any():
        return np.arange(nodes)
    with one_thread():
        ends = tuple(np.ascontiguousarray(edges.T, np.uint64))
        graph = nk.GraphFromCoo((weights.astype(float), ends), n=nodes, weighted=True)
        return largest_first(nk.community.PLM(graph, **options).run().getPartition().getVector())
