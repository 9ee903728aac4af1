"""Havel-Hakimi: the node with the most free ends joins those with the next most."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.graphs.edges import simple_edges
from ldp_server.graphs.lean_networkit import networkit

nk = networkit()


def havel_hakimi(degrees: Ints) -> Ints:
    """A graph with exactly these degrees, if there is one. Otherwise some ends stay free."""
    graph = nk.generators.HavelHakimiGenerator(degrees.tolist(), True).generate()
    return simple_edges(*np.fromiter(graph.iterEdges(), (np.int64, 2), graph.numberOfEdges()).T)
