"""Pairs of nodes, numbered in the order of an edge array: (0, 1), (0, 2), ... (1, 2), ..."""

import numpy as np

from ldp_common.arrays import Ints


def pair_count(nodes: int) -> int:
    return nodes * (nodes - 1) // 2


def pair_numbers(first: Ints, second: Ints, nodes: int) -> Ints:
    """The number of each pair of distinct nodes, whichever of them comes first."""
    low, high = np.minimum(first, second).astype(np.int64), np.maximum(first, second)
    return (low * (2 * nodes - low - 3) >> 1) + high - 1


def numbered_pairs(numbers: Ints, nodes: int) -> Ints:
    """The pairs with these numbers. Ascending numbers give an edge array."""
    starts = pair_numbers(np.arange(nodes - 1), np.arange(1, nodes), nodes)
    low = np.searchsorted(starts, numbers, "right") - 1
    return np.column_stack([low, numbers - starts[low] + low + 1])
