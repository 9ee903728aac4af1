"""An undirected simple graph as an (m, 2) array: `u < v` in each row, rows sorted and distinct."""

import numpy as np
lazy import scipy.sparse as sp

from ldp_common.arrays import Flags, Ints, Rows


def simple_edges(first: Ints, second: Ints) -> Ints:
    """The edges between `first[i]` and `second[i]`, less self-loops and repeats."""
    return edges_of_keys(simple_keys(first, second))


def simple_arcs(tails: Ints, heads: Ints) -> Ints:
    """Sorted rows of (tail, head), less self-loops and repeats."""
    return edges_of_keys(_arc_keys(tails.astype(np.int64), heads))


def simple_keys(first: Ints, second: Ints) -> Ints:
    """The `edge_keys` of `simple_edges`, which take half the memory."""
    return _arc_keys(np.minimum(first, second, dtype=np.int64), np.maximum(first, second))


def _arc_keys(keys: Ints, heads: Ints) -> Ints:
    """`keys` holds the tails at first, and is overwritten."""
    loops = keys == heads
    keys <<= 32
    keys |= heads
    del heads
    keys[loops] = -1
    keys.sort()
    wanted = keys >= 0
    wanted[1:] &= keys[1:] != keys[:-1]
    return keys if wanted.all() else keys[wanted]


def edges_of_keys(keys: Ints) -> Ints:
    """The inverse of `edge_keys`."""
    edges = np.empty((len(keys), 2), np.int64)
    np.right_shift(keys, 32, out=edges[:, 0])
    np.bitwise_and(keys, 0xFFFFFFFF, out=edges[:, 1])
    return edges


def union_of_keys(keys: Ints, offered: Ints) -> Ints:
    """Of two ascending arrays of distinct keys."""
    union = np.concatenate([keys, offered[~is_among(offered, keys)]])
    union.sort(kind="stable")  # which merges the two runs
    return union


def with_edges(edges: Ints, first: Ints, second: Ints) -> Ints:
    """The graph, and the edges between `first[i]` and `second[i]`."""
    return edges_of_keys(union_of_keys(edge_keys(edges), simple_keys(first, second)))


def degrees_of(edges: Ints, nodes: int) -> Ints:
    return np.bincount(edges.ravel(), minlength=nodes)


def adjacency(edges: Ints, nodes: int) -> sp.csr_array:
    """The symmetric 0/1 matrix, with sorted rows."""
    ends = np.concatenate([edges[:, ::-1], edges], dtype=np.int32)
    return sp.csr_array((np.ones(len(ends), np.float32), ends.T), shape=(nodes, nodes))


def rows_of(matrix: sp.csr_array) -> Rows:
    """Each node's neighbours, in the types that compiled loops take."""
    return Rows(matrix.indices.astype(np.uint32), matrix.indptr.astype(np.int64))


def edge_keys(edges: Ints) -> Ints:
    """One number for each edge, which ascends with the edge array."""
    keys = np.left_shift(edges[:, 0], 32, dtype=np.int64)
    keys |= edges[:, 1]
    return keys


def is_among(keys: Ints, ascending: Ints) -> Flags:
    if not len(ascending):
        return np.zeros(len(keys), bool)
    return ascending.take(np.searchsorted(ascending, keys), mode="clip") == keys


def with_keys(keys: Ints, offered: Ints) -> tuple[Ints, Flags]:
    """The union of two ascending arrays of distinct keys, and which of `offered` were new."""
    places = np.searchsorted(keys, offered)
    new = keys.take(places, mode="clip") != offered if len(keys) else np.ones(len(offered), bool)
    return np.insert(keys, places[new], offered[new]), new
