"""Louvain communities, by scikit-network. The same graph always gives the same result."""

import numpy as np
import scipy.sparse as sp
from sknetwork.clustering import Louvain

from ldp_common.arrays import Floats, Ints

# The library's own threshold of 0.001 would leave the small communities of a large graph unmerged.
_LEAST_GAIN_TO_MERGE = 1e-6


def louvain(edges: Ints, weights: Floats, nodes: int, resolution: float = 1.0) -> Ints:
    """Each node's community, numbered from the largest. Self-loops are allowed."""
    if not weights.any():
        return np.arange(nodes)
    # The library would truncate weights of any type but float64 to integers.
    matrix = sp.csr_matrix((weights.astype(float), edges.T), shape=(nodes, nodes))
    matrix = matrix + matrix.T
    search = Louvain(
        resolution,
        modularity="newman",
        tol_aggregation=_LEAST_GAIN_TO_MERGE,
        sort_clusters=False,
        return_probs=False,
        return_aggregate=False,
    )
    return largest_first(search.fit_predict(matrix))


def largest_first(communities: Ints) -> Ints:
    _, numbered, sizes = np.unique(communities, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[numbered]
