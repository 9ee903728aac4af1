"""Louvain communities that depend on nothing but the graph."""

from __future__ import annotations

import numpy as np

from ldp_client.arrays import Floats, Ints
from ldp_server.graphs.lean_networkit import networkit, one_thread

nk = networkit()


def louvain(edges: Ints, weights: Floats, nodes: int, resolution: float = 1.0) -> Ints:
    """Each node's community, numbered from the largest. Self-loops are allowed."""
    if not weights.any():
        return np.arange(nodes)
    with one_thread():
        ends = tuple(np.ascontiguousarray(edges.T, np.uint64))
        graph = nk.GraphFromCoo((weights.astype(float), ends), n=nodes, weighted=True)
        search = nk.community.PLM(graph, refine=True, gamma=resolution, par="none")
        found = search.run().getPartition().getVector()
    _, communities, sizes = np.unique(found, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[communities]
