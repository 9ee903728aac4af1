"""Harmonic closeness and betweenness from one breadth-first search a source (Brandes, 2001).

NetworKit cannot be told which sources to use for betweenness, and would search twice.
"""

from __future__ import annotations

import numba
import numpy as np
import scipy.sparse as sp

from ldp_client.arrays import Floats, Ints

MOST_SOURCES = 200
FEWEST_SOURCES = 40
NODE_VISITS = 40_000_000  # sources x nodes, above which fewer sources are used


def sample_sources(nodes: int) -> Ints:
    """Depends on the node count alone, so that two graphs are searched from the same nodes."""
    count = np.clip(NODE_VISITS // nodes, FEWEST_SOURCES, MOST_SOURCES)
    return np.random.default_rng(0).choice(nodes, min(nodes, count), replace=False)


def path_centralities(matrix: sp.csr_array, sources: Ints) -> tuple[Floats, Floats]:
    """Each source's mean of 1/distance, and each node's share of the paths from the sources."""
    others = max(matrix.shape[0] - 1, 1)
    closeness, betweenness = _search(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), sources
    )
    return closeness / others, betweenness / (len(sources) * others)


@numba.njit(cache=True, nogil=True)
def _search(offsets: Ints, neighbours: Ints, sources: Ints) -> tuple[Floats, Floats]:
    nodes = len(offsets) - 1
    closeness, betweenness = np.zeros(len(sources)), np.zeros(nodes)
    distance, queue = np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    # Logarithms, since the number of shortest paths across a large lattice overflows a float.
    log_paths, dependency = np.empty(nodes), np.empty(nodes)
    # The edges that lead one step further out, kept so that the way back skips all the others.
    parents = np.empty(len(neighbours) // 2, np.int32)
    children = np.empty(len(neighbours) // 2, np.int32)
    for index in range(len(sources)):
        source = sources[index]
        for node in range(nodes):
            distance[node], dependency[node] = -1, 0.0
        queue[0], distance[source], log_paths[source] = source, 0, 0.0
        head, tail, steps = 0, 1, 0
        while head < tail:
            node = queue[head]
            head += 1
            further = distance[node] + 1
            for position in range(offsets[node], offsets[node + 1]):
                other = neighbours[position]
                if distance[other] < 0:
                    distance[other], log_paths[other] = further, log_paths[node]
                    queue[tail] = other
                    tail += 1
                    closeness[index] += 1 / further
                elif distance[other] == further:
                    log_paths[other] = np.logaddexp(log_paths[other], log_paths[node])
                else:
                    continue
                parents[steps], children[steps] = node, other
                steps += 1
        for step in range(steps - 1, -1, -1):
            parent, child = parents[step], children[step]
            if parent != source:
                share = np.exp(log_paths[parent] - log_paths[child]) * (1 + dependency[child])
                dependency[parent] += share
                betweenness[parent] += share
    return closeness, betweenness
