"""Wu's model: communities around nodes of high entropy, joined by mutual information.

One end of each pair reports it by randomised response, and every member reports a noisy degree.
The rest is post-processing: gather nodes around centres, merge those groups by modularity, and
draw a degree-corrected block model. A node's variable is whether a random member is its contact.
"""

import math

import numpy as np
import scipy.sparse as sp
from scipy.special import entr

from ldp_client.core.noise import flip_chance
from ldp_common.arrays import Floats, Ints, Rows
from ldp_server.compiled import Indices, Matrix, Unsigned, Vector, kernel
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.chung_lu import block_graph
from ldp_server.graphs.louvain import largest_first, louvain
from ldp_server.graphs.pairs import pair_count
from ldp_server.protocols.common import bits_memory, degree_question, pair_question
from ldp_server.protocols.estimates import norm_sub, reported_degrees

PASSES = 4
MOST_CENTRES = 512  # in a pass; any more are sampled
_BYTE = 255
MOST_COMMUNITIES = 64
REFINEMENTS = 12
LINKS_A_NODE = 16  # bounds Louvain's work, which flips would make quadratic
_UNPLACED = MOST_COMMUNITIES
_BYTES_A_ONE = 20
_BYTES_A_NODE = MOST_CENTRES + 40 * MOST_COMMUNITIES


def memory(nodes: int, epsilon: int) -> float:
    bits, for_bits = pair_count(nodes), _split(nodes, epsilon)[1]
    spurious = bits * float(flip_chance(for_bits))
    return bits_memory(bits, for_bits) + _BYTES_A_ONE * spurious + _BYTES_A_NODE * nodes


def step(setting: Setting, state: State, history: History) -> Outcome:
    nodes, rng = setting.nodes, setting.rng
    if not history:
        for_degree, for_bits = _split(nodes, setting.epsilon)
        return state, [degree_question(nodes, for_degree), pair_question(nodes, for_bits)]
    counts, bits = history[0]
    degrees, lists = reported_degrees(counts), noisy_lists(bits)
    communities = merge(lists, gather(lists, degrees, rng), rng)
    toward = degrees[:, None] * _shares(lists, communities, bits)[communities]
    edges = block_graph(communities, toward, rng)
    return state, Release(Guarantee(setting.loss), edges, communities, degrees)


def _split(nodes: int, epsilon: int) -> tuple[int, int]:
    """What each end spends on its degree, and what one end spends on a bit.

    Degrees get 1% of epsilon for each doubling of the roster, as bits say less about them.
    """
    for_degree = epsilon * nodes.bit_length() // 200
    return for_degree, epsilon - 2 * for_degree


def _shares(lists: Rows, communities: Ints, bits: Answers) -> Floats:
    """The share of each community's edges that lead to each, less the expected flips."""
    sizes, answered = np.bincount(communities), np.bincount(communities, bits.answered)
    toward = ones_toward(
        np.arange(len(lists)), lists.offsets, lists.values, communities, len(sizes)
    )
    ones = np.array([np.bincount(communities, column) for column in toward.T])
    reported = (np.outer(answered, sizes) + np.outer(sizes, answered)) / 2 - np.diag(answered)
    ends = np.array([norm_sub(row) for row in ones - bits.chances[0] * reported]) + 1e-9 * sizes
    return ends / ends.sum(1, keepdims=True)


def noisy_lists(bits: Answers) -> Rows:
    """For each member, those with whom it shares a 1, whichever of the two reported it."""
    sizes = np.zeros(len(bits.answered), np.int64)
    for part in bits.ones_in_parts():
        np.add.at(sizes, np.concatenate(part), 1)
    lists = Rows.of_sizes(np.empty(sizes.sum(), np.uint32), sizes)
    filled = lists.offsets.copy()
    for reporters, subjects in bits.ones_in_parts():
        _append(reporters, subjects, filled, lists.values)
    return lists


@kernel
def _append(reporters: Indices, subjects: Indices, filled: Indices, listed: Unsigned) -> None:
    for one in range(len(reporters)):
        u, v = reporters[one], subjects[one]
        listed[filled[u]], listed[filled[v]] = v, u
        filled[u] += 1
        filled[v] += 1


@kernel
def ones_toward(
    members: Indices, offsets: Indices, listed: Unsigned, labels: Indices, count: int
) -> Matrix:
    """How many of each member's list have each of `count` labels."""
    ones = np.zeros((len(members), count), np.int32)
    for row, u in enumerate(members):
        for v in listed[offsets[u] : offsets[u + 1]]:
            ones[row, labels[v]] += 1
    return ones.astype(np.float64)


def gather(lists: Rows, degrees: Floats, rng: np.random.Generator) -> Ints:
    """Each node's centre, or itself. Nodes that no centre claims choose centres of their own."""
    nodes = len(degrees)
    density = np.minimum(degrees / nodes, 0.5)
    entropy, entropy_of_cell = entr(density) + entr(1 - density), entr(np.arange(nodes + 1) / nodes)
    centre_of, waiting = np.arange(nodes), np.arange(nodes)
    for _ in range(PASSES):
        if not len(waiting):
            break
        own = entropy[waiting]
        high = own >= min(own.mean() + own.std(), own.max())
        centres = rng.permutation(waiting[high])[:MOST_CENTRES]
        waiting = np.setdiff1d(waiting, centres, assume_unique=True)
        centre_of[waiting] = _most_informative(
            waiting, centres, lists.offsets, lists.values, entropy_of_cell
        )
        waiting = waiting[centre_of[waiting] == waiting]
    return centre_of


@kernel
def _most_informative(
    members: Indices, centres: Indices, offsets: Indices, listed: Unsigned, entropy: Vector
) -> Indices:
    """For each member, the centre within two hops that tells most about it, if beyond chance.

    A node counts as its own contact. `entropy[k]` is the term for a cell that holds k nodes.
    """
    nodes, chosen = len(offsets) - 1, members.copy()
    sizes = np.diff(offsets) + 1
    alone = entropy[sizes] + entropy[nodes - sizes]
    follows = np.zeros((nodes, len(centres)), np.uint8)
    for column, centre in enumerate(centres):
        follows[listed[offsets[centre] : offsets[centre + 1]], column] = 1
        follows[centre, column] = 1
    of_centres = sizes[centres]
    for row, u in enumerate(members):
        shared = follows[u].astype(np.int64)
        # Sums that fit in bytes are several times faster, as the processor adds many at once.
        for start in range(offsets[u], offsets[u + 1], _BYTE):
            some = np.zeros(len(centres), np.uint8)
            for v in listed[start : min(start + _BYTE, offsets[u + 1])]:
                for column in range(len(centres)):
                    some[column] += follows[v, column]
            shared += some
        # Between independent nodes, 2n times the information is chi-squared.
        most = math.log(2 * len(centres)) / nodes
        for column, both in enumerate(shared):
            one, other = sizes[u], of_centres[column]
            # Only sharing more contacts than chance counts, which takes a path of two hops.
            if both * nodes > one * other:
                joint = entropy[both] + entropy[one - both] + entropy[other - both]
                joint += entropy[nodes - one - other + both]
                information = alone[u] + alone[centres[column]] - joint
                if information > most:
                    most, chosen[row] = information, centres[column]
    return chosen


def merge(lists: Rows, centre_of: Ints, rng: np.random.Generator) -> Ints:
    """Each node's community: merge the groups, then move single nodes, to raise modularity.

    Flipped bits fall evenly, so modularity's null model takes them out.
    """
    labels = _merged_groups(lists, centre_of)
    moving = np.flatnonzero(labels == _UNPLACED)
    for _ in range(1 + REFINEMENTS):
        labels[moving] = _gains(lists, labels, moving).argmax(1)
        # Half at a time, or two nodes would swap places for ever.
        moving = np.flatnonzero(rng.random(len(labels)) < 0.5)
    return np.unique(labels, return_inverse=True)[1]


def _merged_groups(lists: Rows, centre_of: Ints) -> Ints:
    """Louvain on the largest groups. The members of any others are left unplaced."""
    nodes, ones = len(lists), len(lists.values)
    groups = largest_first(centre_of)
    # So many lone nodes would have that many links among themselves.
    most = round(nodes * math.sqrt(2 * LINKS_A_NODE * nodes / max(ones, 1)))
    count = min(int(groups.max()) + 1, most)
    placed = np.flatnonzero(groups < count)
    members = sp.csr_array(
        (
            np.ones(len(placed), np.float32),
            (groups[placed].astype(np.int32), placed.astype(np.int32)),
        ),
        (count, nodes),
    )
    matrix = sp.csr_matrix(
        (np.ones(ones, np.float32), lists.values.view(np.int32), lists.offsets), (nodes, nodes)
    )
    between = sp.triu(members @ matrix @ members.T).tocoo()
    weights = between.data / (1 + (between.row == between.col))
    merged = louvain(np.column_stack(between.coords), weights, count)
    return np.append(np.minimum(merged, MOST_COMMUNITIES - 1), _UNPLACED)[np.minimum(groups, count)]


def _gains(lists: Rows, labels: Ints, moving: Ints) -> Floats:
    """For each moving node, its ones toward each community, less those of chance."""
    ones, shares = lists.sizes[moving], lists.sizes / max(len(lists.values), 1)
    gains = ones_toward(moving, lists.offsets, lists.values, labels, _UNPLACED + 1)
    gains -= np.outer(ones, np.bincount(labels, shares, _UNPLACED + 1))
    gains[np.arange(len(moving)), labels[moving]] += ones * shares[moving]
    return gains[:, : labels[labels != _UNPLACED].max() + 1]
