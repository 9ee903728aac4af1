"""CAGM-DP's communities: halve the nodes again and again, then cut the tree by modularity.

The paper halves them by a Markov chain, which is private only once it has converged, and nobody
can tell when that is. Here nodes choose sides by noisy votes, and every vote is charged.
Branches are numbered as in a heap: 1 is the root, and b holds 2b and 2b + 1.
"""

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


def private_communities(
    edges: Ints, nodes: int, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Ints:
    """The cut through a private tree that has the greatest noisy modularity."""
    part = epsilon // 20
    leaves = _noisy_leaves(edges, nodes, 18 * part, stream.substream(0), rng)
    inside = _noisy_branch_edges(edges, leaves, part, stream.substream(1))
    first_leaf = len(inside) // 2
    # An edge has two ends, so it adds 2 to these counts.
    true_ends = np.bincount(leaves[edges].ravel(), minlength=len(inside))[first_leaf:]
    ends = np.zeros(len(inside))
    ends[first_leaf:] = norm_sub(add_noise(true_ends, part, stream.substream(2), sensitivity=2))

    scale = 2 * max(ends.sum(), 1)
    best = inside - ends**2 / scale
    for branch in range(first_leaf - 1, 0, -1):
        halves = slice(2 * branch, 2 * branch + 2)
        inside[branch] += inside[halves].sum()
        ends[branch] = ends[halves].sum()
        whole = inside[branch] - ends[branch] ** 2 / scale
        best[branch] = max(whole, best[halves].sum())
        if whole == best[branch]:
            leaves[_is_below(leaves, branch)] = branch
    return np.unique(leaves, return_inverse=True)[1]


def _is_below(branches: Ints, branch: int) -> Ints:
    levels_down = np.frexp(branches)[1] - branch.bit_length()
    return branches >> levels_down.clip(0) == branch


def _tree_depth(nodes: int) -> int:
    return int(np.clip(np.log2(nodes / SMALLEST_LEAF), 1, MOST_LEVELS))


def _noisy_leaves(
    edges: Ints, nodes: int, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Ints:
    """Each node's leaf. The levels share epsilon equally, and a level's branches share no edge."""
    depth, branches = _tree_depth(nodes), np.ones(nodes, np.int64)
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


def _noisy_branch_edges(edges: Ints, leaves: Ints, epsilon: int, stream: RandomStream) -> Floats:
    """For each branch, the edges whose ends it is the lowest to hold. An edge counts once."""
    one, other = leaves[edges].T
    lowest = one >> np.frexp(one ^ other)[1]
    counts = np.bincount(lowest, minlength=2 << _tree_depth(len(leaves)))
    return np.append(0, norm_sub(add_noise(counts[1:], epsilon, stream)))
