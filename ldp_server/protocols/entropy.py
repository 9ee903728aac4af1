"""Wu's model: communities around nodes of high entropy, joined by mutual information.

One end of each pair reports it by randomised response, and every member reports a noisy degree.
All the rest is post-processing. A node's variable is whether a random member is its contact.
"""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp
from scipy.special import entr

from ldp_client.arrays import Floats, Ints, chunks
from ldp_client.noise import flip_chance
from ldp_server.answers import Answers
from ldp_server.estimates import filled_counts, norm_sub, possible_degrees
from ldp_server.graphs.chung_lu import block_graph
from ldp_server.graphs.edges import adjacency
from ldp_server.graphs.louvain import louvain
from ldp_server.graphs.pairs import pair_count
from ldp_server.protocols.common import bits_memory, degree_question, pair_question
from ldp_server.protocols.contract import History, Outcome, Setting, State
from ldp_server.release import Guarantee, Release

PASSES = 4
MOST_CENTRES = 512  # in a pass; any more are sampled
MOST_COMMUNITIES = 64
REFINEMENTS = 12
_BYTES_A_ONE = 150
_BYTES_A_NODE = 4 * MOST_CENTRES + 40 * MOST_COMMUNITIES
_DENSE = 0.05  # above this share of ones, a dense product is faster
_CELLS_AT_ONCE = 1 << 17


def memory(nodes: int, epsilon: int) -> float:
    bits, for_bits = pair_count(nodes), _split(nodes, epsilon)[1]
    spurious = bits * float(flip_chance(for_bits))
    return bits_memory(bits, for_bits) + _BYTES_A_ONE * spurious + _BYTES_A_NODE * nodes


def _split(nodes: int, epsilon: int) -> tuple[int, int]:
    """What each end spends on its degree, and what one end spends on a bit.

    Degrees get 1% of epsilon for each doubling of the roster, as bits say less about them.
    """
    for_degree = epsilon * nodes.bit_length() // 200
    return for_degree, epsilon - 2 * for_degree


def step(setting: Setting, state: State, history: History) -> Outcome:
    nodes, rng = setting.nodes, setting.rng
    if not history:
        for_degree, for_bits = _split(nodes, setting.epsilon)
        return state, [degree_question(nodes, for_degree), pair_question(nodes, for_bits)]
    counts, bits = history[0]
    degrees = possible_degrees(filled_counts(counts)[:, 0])
    matrix = adjacency(np.column_stack(bits.ones()), nodes)
    communities = _refined(matrix, _gathered(matrix, degrees, rng), rng)
    toward = degrees[:, None] * _shares(matrix, communities, bits)[communities]
    edges = block_graph(communities, toward, rng)
    return state, Release(Guarantee(setting.loss), edges, communities, degrees)


def _entropy(*chances: Floats) -> Floats:
    return np.sum([entr(np.maximum(chance, 0)) for chance in chances], axis=0)


def _gathered(matrix: sp.csr_array, degrees: Floats, rng: np.random.Generator) -> Ints:
    """Each node's centre, or itself. Nodes that no centre claims choose centres of their own."""
    nodes = len(degrees)
    density = np.minimum(degrees / nodes, 0.5)
    entropy = _entropy(density, 1 - density)
    closed = (matrix + sp.eye_array(nodes, dtype=np.float32)).tocsr()
    centre_of, waiting = np.arange(nodes), np.arange(nodes)
    for _ in range(PASSES):
        if not len(waiting):
            break
        own = entropy[waiting]
        high = own >= min(own.mean() + own.std(), own.max())
        centres = rng.permutation(waiting[high])[:MOST_CENTRES]
        waiting = np.setdiff1d(waiting, centres)
        centre_of[waiting] = _most_informative(closed, waiting, centres)
        waiting = waiting[centre_of[waiting] == waiting]
    return centre_of


def _most_informative(closed: sp.csr_array, members: Ints, centres: Ints) -> Ints:
    """For each member, the centre within two hops that tells most about it, if beyond chance."""
    nodes, of_centres, chosen = closed.shape[0], closed[centres].T.toarray("C"), members.copy()
    share = np.diff(closed.indptr) / nodes
    alone = _entropy(share, 1 - share)
    for part in chunks(np.full(len(members), len(centres)), _CELLS_AT_ONCE):
        rows = members[part]
        lists = closed[rows].toarray() if share.mean() > _DENSE else closed[rows]
        both, one, other = lists @ of_centres / nodes, share[rows, None], share[centres]
        cells = (both, one - both, other - both, 1 - one - other + both)
        information = alone[rows, None] + alone[centres] - _entropy(*cells)
        # Only sharing more contacts than chance counts, which takes a path of two hops.
        information[both <= one * other] = 0
        # Between independent nodes, 2n times the information is chi-squared.
        telling = nodes * information.max(1) > math.log(2 * len(centres))
        chosen[part] = np.where(telling, centres[information.argmax(1)], rows)
    return chosen


def _membership(labels: Ints) -> sp.csr_array:
    return sp.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))


def _refined(matrix: sp.csr_array, centre_of: Ints, rng: np.random.Generator) -> Ints:
    """Merge the centres' groups, then move single nodes, each time to raise modularity.

    Flipped bits fall evenly, so modularity's null model takes them out.
    """
    groups = np.unique(centre_of, return_inverse=True)[1]
    members = _membership(groups)
    between = sp.triu(members.T @ matrix @ members).tocoo()
    weights = between.data / (1 + (between.row == between.col))
    merged = louvain(np.column_stack(between.coords), weights, between.shape[0])
    labels = np.minimum(merged, MOST_COMMUNITIES - 1)[groups]

    ones = np.diff(matrix.indptr)
    shares = ones / max(ones.sum(), 1)
    for _ in range(REFINEMENTS):
        # Half at a time, or two nodes would swap places for ever.
        moving = np.flatnonzero(rng.random(len(labels)) < 0.5)
        gains = (matrix[moving] @ _membership(labels)).toarray()
        gains -= np.outer(ones[moving], np.bincount(labels, shares))
        gains[np.arange(len(moving)), labels[moving]] += ones[moving] * shares[moving]
        labels[moving] = gains.argmax(1)
    return np.unique(labels, return_inverse=True)[1]


def _shares(matrix: sp.csr_array, communities: Ints, bits: Answers) -> Floats:
    """The share of each community's edges that lead to each, less the expected flips."""
    members, sizes = _membership(communities), np.bincount(communities)
    answered = np.bincount(communities, bits.answered)
    reported = (np.outer(answered, sizes) + np.outer(sizes, answered)) / 2 - np.diag(answered)
    excess = (members.T @ matrix @ members).toarray() - bits.chances[0] * reported
    ends = np.array([norm_sub(row) for row in excess]) + 1e-9 * sizes
    return ends / ends.sum(1, keepdims=True)
