"""Havel-Hakimi: the node with the most free ends joins those with the next most.

NetworkX's version refuses a sequence that no graph has, and a noisy one seldom has a graph.
"""

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.compiled import Indices, Pairs, kernel
from ldp_server.graphs.edges import simple_edges


def havel_hakimi(degrees: Ints) -> Ints:
    """A graph with exactly these degrees, if there is one. Otherwise some ends stay free."""
    return simple_edges(*_join(degrees.astype(np.int64)).T)


@kernel
def _join(free: Indices) -> Pairs:
    """Nodes wait in a stack for each number of free ends, so ties go to those joined last."""
    most, nodes = free.max(), np.arange(len(free))
    tops, below = np.full(most + 1, -1), np.empty_like(free)
    edges, count, returning = np.empty((free.sum() // 2, 2), np.int64), 0, len(free)
    while True:
        for node in nodes[:returning]:
            below[node], tops[free[node]] = tops[free[node]], node
        while most > 0 and tops[most] < 0:
            most -= 1
        if most == 0:
            return edges[:count]
        source, level, returning = tops[most], most, 0
        tops[most] = below[source]
        while level > 0 and returning < most:
            other = tops[level]
            if other < 0:
                level -= 1
                continue
            tops[level], nodes[returning] = below[other], other
            edges[count, 0], edges[count, 1] = source, other
            free[other] -= 1
            count, returning = count + 1, returning + 1
