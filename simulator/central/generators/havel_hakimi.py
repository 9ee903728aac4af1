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
    return simple_edges(*order[_join_ascending(degrees[order].astype(np.int64))].T)


@kernel
def _join_ascending(free: Indices) -> Pairs:
    """Among nodes with equally many free ends the first are taken, which keeps `free` sorted."""
    edges, count = np.empty((free.sum() // 2, 2), np.int64), 0
    for node in range(len(free) - 1, 0, -1):
        others = free[:node]
        start = max(node - free[node], np.searchsorted(others, 1))
        if start >= node:
            break
        first_tied = np.searchsorted(others, others[start])
        past_tied = np.searchsorted(others, others[start] + 1)
        for place in range(start, node):
            other = place if place >= past_tied else first_tied + place - start
            edges[count, 0], edges[count, 1] = other, node
            free[other] -= 1
            count += 1
    return edges[:count]
