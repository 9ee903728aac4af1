"""Sets of node pairs, held like edges: (m, 2) arrays with the lower node first."""

import numpy as np

from ldp_common.arrays import Flags, Ints
from ldp_server.graphs.edges import edge_keys

MOST_DRAWS = 100  # for each pair wanted


def among(pairs: Ints, others: Ints) -> Flags:
    """Whether each of `pairs` is one of `others`."""
    wanted, known = edge_keys(pairs), np.sort(edge_keys(others))
    return np.append(known, -1)[np.searchsorted(known, wanted)] == wanted


def absent_pairs(nodes: int, count: int, taken: Ints, rng: np.random.Generator) -> Ints:
    """`count` uniform draws from the pairs not `taken`; fewer if hardly any are left."""
    free_share = max((nodes * (nodes - 1) - 2 * len(taken)) / nodes**2, 1 / MOST_DRAWS)
    draws = rng.integers(nodes, size=(int(1.2 * (count + 100) / free_share), 2))
    return without(draws, taken)[:count]


def without(pairs: Ints, taken: Ints) -> Ints:
    """`pairs`, given either way round, less self-loops and those `taken`."""
    pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
    return pairs[~among(pairs, taken)]
