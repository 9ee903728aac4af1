"""A private binary tree over the nodes, and the edges that belong to each of its branches.

The papers draw their trees by Markov chains, which are private only once they have converged,
and nobody can tell when that is. Here every look at the graph is charged, so nothing rests on
convergence. Branches are numbered as in a heap: 1 is the root, and b holds 2b and 2b + 1.
"""

from __future__ import annotations

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import adjacency, rows_of
from ldp_server.protocols.estimates import norm_sub
from simulator.central.noise import add_noise

MOST_LEVELS = 5
SMALLEST_LEAF = 8  # on average
WAVES = 16
MOST_REVISIONS = 3
EPSILON_A_REVISION = UNIT  # with less for a level, one good look beats several noisy ones
_FULL_VOTE = 8  # votes are whole eighths
_SIDES = np.array([-1, 0, 1])  # the left half, not yet placed, the right half


def tree_depth(nodes: int) -> int:
    return int(np.clip(np.log2(nodes / SMALLEST_LEAF), 1, MOST_LEVELS))


def noisy_leaves(
    edges: Ints, nodes: int, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Ints:
    """Each node's leaf. The levels share epsilon equally, and a level's branches share no edge."""
    depth, branches = tree_depth(nodes), np.ones(nodes, np.int64)
    for level in range(depth):
        edges = edges.compress(np.equal(*branches[edges].T), 0)
        branches = 2 * branches + _halves(
            edges, branches, epsilon // depth, stream.substream(level), rng
        )
    return branches


def _halves(
    edges: Ints, branches: Ints, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Ints:
    """In waves, each node joins the half that its neighbours favour, by a noisy sum of votes.

    Votes come from earlier noisy choices, so an edge moves a sum by at most one full vote. In the
    first sweep only its earlier end has a vote; in each revision both have.
    """
    nodes = len(branches)
    matrix, count = adjacency(edges, nodes), int(branches.max()) + 1
    # A node's place in a table that has a row for each branch and a column for each of `_SIDES`.
    places = 3 * branches + 1
    revisions = min(epsilon // EPSILON_A_REVISION, MOST_REVISIONS)
    sensitivity = _FULL_VOTE * (1 + 2 * revisions)
    sweeps = [np.array_split(rng.permutation(nodes), WAVES) for _ in range(1 + revisions)]
    for number, wave in enumerate(wave for sweep in sweeps for wave in sweep):
        # A vote for the larger half weighs less, as in modularity, or it would take every node.
        left, _, right = np.bincount(places, minlength=3 * count).reshape(count, 3).T
        lean = ((right - left) / np.maximum(left + right, 1))[:, None]
        votes = np.round(_FULL_VOTE * np.abs(_SIDES) * (_SIDES - lean) / (1 + np.abs(lean)))
        lists = rows_of(matrix[wave])
        sums = lists.sums(votes.astype(np.int64).take(places[lists.values]))
        noisy = add_noise(sums, epsilon, stream.substream(number), sensitivity)
        places[wave] = 3 * branches[wave] + 2 * (noisy + rng.random(len(wave)) > 0.5)
    return places % 3 // 2


def noisy_branch_edges(edges: Ints, leaves: Ints, epsilon: int, stream: RandomStream) -> Floats:
    """For each branch, the edges whose ends it is the lowest to hold. An edge counts once."""
    one, other = leaves[edges].T
    lowest = one >> np.frexp(one ^ other)[1]
    counts = np.bincount(lowest, minlength=2 << tree_depth(len(leaves)))
    return np.append(0, norm_sub(add_noise(counts[1:], epsilon, stream)))
