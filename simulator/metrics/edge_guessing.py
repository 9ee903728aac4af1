"""How well a synthetic graph tells the original's edges from its other pairs.

Epsilon limits what the output adds about one edge, not what the rest of the graph gives away. So
the figure to set beside the bound is measured on look-alike pairs: each edge against a non-edge
with about the same degrees and common neighbours in the original.
"""

import math

import numpy as np
import scipy.sparse as sp

from ldp_common.arrays import Floats, Ints, chunks
from ldp_server.graphs.edges import adjacency
from simulator.metrics.pairs import absent_pairs, among, without
from simulator.metrics.structure import Profile, Scores

FEWEST_EDGES = 10
MOST_EDGES = 20_000
CANDIDATES = 4  # for each edge, from each source of non-edges
BINS_PER_DOUBLING = 3
CHUNK = 4_000_000  # neighbours held at once


def guess_bound(epsilon: float) -> float:
    """The best accuracy on one edge at even odds, for someone who knows all the others."""
    return 1 / (1 + math.exp(-epsilon))


class EdgeGuessing:
    """Two tests, each an equal number of the original's edges and non-edges."""

    def __init__(self, original: Profile) -> None:
        rng, edges = np.random.default_rng(0), original.edges
        sample = rng.permutation(edges)[:MOST_EDGES]
        strangers = absent_pairs(original.nodes, CANDIDATES * len(sample), edges, rng)
        nearby = without(_walk_ends(adjacency(edges, original.nodes), sample, rng), edges)
        others = rng.permutation(np.unique(np.concatenate([strangers, nearby]), axis=0))
        traits = _traits(np.concatenate([sample, others]), original)
        # The first trait is the answer itself.
        bins = (BINS_PER_DOUBLING * traits[:, 1:]).astype(np.int64)
        kinds = np.ravel_multi_index(tuple(bins.T), tuple(bins.max(axis=0, initial=0) + 1))
        from_sample, from_others = _match(*np.split(kinds, [len(sample)]))
        order = rng.permutation(len(from_sample))
        self.look_alike = np.stack([sample[from_sample[order]], others[from_others[order]]], axis=1)
        self.random = np.stack([sample[: len(strangers)], strangers[: len(sample)]], axis=1)

    def scores(self, synthetic: Profile, epsilon: float) -> Scores:
        """A test with too few pairs is left out, rather than made to look safe."""
        tests = {"edge_guess": self.look_alike, "edge_inference": self.random}
        return {"edge_guess_bound": guess_bound(epsilon)} | {
            name: _accuracy(couples, synthetic)
            for name, couples in tests.items()
            if len(couples) >= FEWEST_EDGES
        }


def _accuracy(couples: Ints, synthetic: Profile) -> float:
    """Fit a linear rule on half of the (edge, non-edge) couples, and test it on the rest."""
    pairs = couples.reshape(-1, 2)
    clues = np.column_stack([_traits(pairs, synthetic), np.ones(len(pairs))])
    truth, cut = np.tile([1.0, -1.0], len(couples)), len(couples) // 2 * 2
    rule = np.linalg.lstsq(clues[:cut], truth[:cut])[0]
    return float(((clues[cut:] @ rule > 0) == (truth[cut:] > 0)).mean())


def _traits(pairs: Ints, graph: Profile) -> Floats:
    """For each pair: linked, same community, common neighbours, and both ends' other edges."""
    matrix, linked = adjacency(graph.edges, graph.nodes), among(pairs, graph.edges)
    degrees = np.sort(graph.degrees[pairs], axis=1) - linked[:, None]
    common = np.concatenate(
        [
            (matrix[pairs[part, 0]] * matrix[pairs[part, 1]]).sum(axis=1)
            for part in chunks(degrees.sum(axis=1), CHUNK)
        ]
    )
    together = np.equal(*graph.communities[pairs].T)
    return np.column_stack([linked, together, np.log2(1 + common), np.log2(1 + degrees)])


def _walk_ends(matrix: sp.csr_array, edges: Ints, rng: np.random.Generator) -> Ints:
    """The ends of random walks of two and three steps that begin along `edges`."""
    start, here = rng.permuted(np.repeat(edges, CANDIDATES, axis=0), axis=1).T
    ends = []
    for _ in range(2):
        here = matrix.indices[rng.integers(matrix.indptr[here], matrix.indptr[here + 1])]
        ends.append(np.column_stack([start, here]))
    return np.concatenate(ends)


def _match(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """As many positions of equal values as can be paired off, each used once."""

    def numbered(values: Ints) -> Ints:
        order = np.argsort(values, kind="stable")
        repeat = np.empty_like(order)
        repeat[order] = np.arange(len(order)) - values[order].searchsorted(values[order])
        return values << 32 | repeat

    return np.intersect1d(numbered(first), numbered(second), return_indices=True)[1:]
