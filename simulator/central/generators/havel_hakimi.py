"""Havel-Hakimi: the node with the most free ends joins those with the next most.

NetworkX's version refuses a sequence that no graph has, and a noisy one seldom has a graph.
"""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.compiled import Indices, Pairs, kernel
from ldp_server.graphs.edges import simple_edges


def havel_hakimi(degrees: Ints) -> Ints:
    """A graph with exactly these degrees, if there is one. Otherwise some ends stay free."""
    order = np.argsort(degrees, kind="stable")
    return simple_edges(*_join(order, degrees[order].astype(np.int64)).T)


@kernel
def _join(nodes: Indices, free: Indices) -> Pairs:
    """`free` ascends. Ties go to the nodes that were joined last, as in the usual stable sort."""
    edges, count = np.empty((free.sum() // 2, 2), np.int64), 0
    for top in range(len(free) - 1, 0, -1):
        others = free[:top]
        start = max(top - free[top], np.searchsorted(others, 1))
        if start >= top:
            break
        first_tied = np.searchsorted(others, others[start])
        past_tied = np.searchsorted(others, others[start] + 1)
        for place in range(start, top):
            # A tied node first moves to the front of its run, which keeps `free` sorted.
            other = place if place >= past_tied else first_tied + place - start
            nodes[other], nodes[place] = nodes[place], nodes[other]
            edges[count, 0], edges[count, 1] = nodes[other], nodes[top]
            free[other] -= 1
            count += 1
    return edges[:count]
