"""A graph in a few hundred numbers: enough to chart it beside another, and no node or edge."""

from typing import Any

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.graphs.edges import degrees_of

type GraphSummary = dict[str, Any]

DEGREE_POINTS = 40
MOST_BLOCKS = 12
SMALLEST_BLOCK = 10  # the density of a smaller block comes close to showing its edges


def graph_summary(edges: Ints, communities: Ints) -> GraphSummary:
    """`communities` are the true graph's, numbered from the largest."""
    degrees = np.sort(degrees_of(edges, len(communities)))
    steps = np.unique(np.geomspace(1, max(degrees[-1], 1), DEGREE_POINTS).round().astype(int))
    return {
        "degrees": steps.tolist(),
        "nodes_at_or_above": (len(degrees) - np.searchsorted(degrees, steps)).tolist(),
        "block_densities": _block_densities(edges, communities),
    }


def _block_densities(edges: Ints, communities: Ints) -> list[list[float]]:
    sizes = np.bincount(communities)[:MOST_BLOCKS]
    sizes = sizes[sizes >= SMALLEST_BLOCK]
    blocks, ends = len(sizes), communities[edges]
    first, second = ends[(ends < blocks).all(axis=1)].T
    counts = np.bincount(first * blocks + second, minlength=blocks**2).reshape(blocks, blocks)
    return ((counts + counts.T) / (np.outer(sizes, sizes) - np.diag(sizes))).round(8).tolist()
