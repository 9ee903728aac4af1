"""Louvain's method for large graphs: a node is looked at again only if a neighbour has moved.

NetworKit sweeps over every node each time, which takes minutes on a million nodes whose
communities are weak.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ldp_common.arrays import Ints
from ldp_server.compiled import Indices, Mask, Unsigned, Vector, kernel
from ldp_server.graphs.edges import rows_of

MOST_SWEEPS = 32  # a level
LEAST_GAIN = 1e-9  # in edges, so that rounding cannot move a node to and fro


def large_louvain(matrix: sp.csr_array) -> Ints:
    """Each node's community in a graph with edges. It depends on nothing but the graph."""
    found = np.arange(matrix.shape[0])
    while True:
        nodes, communities = matrix.shape[0], _one_level(matrix)
        count = int(communities.max()) + 1
        if count == nodes:
            return found
        found = communities[found]
        members = sp.csr_array((np.ones(nodes), (communities, np.arange(nodes))))
        links = matrix.data, communities[matrix.indices], matrix.indptr
        matrix = members @ sp.csr_array(links, shape=(nodes, count))


def _one_level(matrix: sp.csr_array) -> Ints:
    """Where single nodes settle, numbered without gaps."""
    lists, weights = rows_of(matrix), matrix.data.astype(float)
    volumes = matrix.sum(axis=1, dtype=float)
    shares, nodes = volumes / volumes.sum(), len(lists)
    communities, due = np.arange(nodes, dtype=np.uint32), np.ones(nodes, bool)
    pulls, near = np.zeros(nodes), np.empty(nodes + 1, np.uint32)
    for _ in range(MOST_SWEEPS):
        if due.any():
            graph = lists.offsets, lists.values, weights, volumes
            _sweep(*graph, due, communities, shares, volumes.sum(), pulls, near)
    return (np.cumsum(np.bincount(communities) > 0, dtype=np.int32) - 1)[communities]


@kernel
def _sweep(
    offsets: Indices,
    neighbours: Unsigned,
    weights: Vector,
    volumes: Vector,
    due: Mask,
    communities: Unsigned,
    shares: Vector,
    whole: float,
    pulls: Vector,
    near: Unsigned,
) -> None:
    """Move each node that is `due` to its best community. `shares` of the volume are theirs."""
    for node in range(len(due)):
        if not due[node]:
            continue
        due[node], count = False, 0
        for position in range(offsets[node], offsets[node + 1]):
            if neighbours[position] != node:
                near[count] = community = communities[neighbours[position]]
                count += pulls[community] == 0
                pulls[community] += weights[position]
        own = best = communities[node]
        shares[own] -= volumes[node] / whole
        most = pulls[own] - shares[own] * volumes[node] + LEAST_GAIN
        for place in range(count):
            community = near[place]
            gain = pulls[community] - shares[community] * volumes[node]
            if gain > most:
                best, most = community, gain
            pulls[community] = 0
        shares[best] += volumes[node] / whole
        if best != own:
            communities[node] = best
            for other in neighbours[offsets[node] : offsets[node + 1]]:
                due[other] |= communities[other] != best
