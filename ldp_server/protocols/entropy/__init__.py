"""Wu's model: communities around nodes of high entropy, joined by mutual information.

One end of each pair reports it by randomised response, and every member reports a noisy degree.
All the rest is post-processing.
"""

from __future__ import annotations

import numpy as np

from ldp_client.core.noise import flip_chance
from ldp_common.arrays import Floats, Ints, Rows
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.chung_lu import block_graph
from ldp_server.graphs.pairs import pair_count
from ldp_server.protocols.common import bits_memory, degree_question, pair_question
from ldp_server.protocols.entropy.centres import MOST_CENTRES, gather
from ldp_server.protocols.entropy.lists import noisy_lists, ones_toward
from ldp_server.protocols.entropy.merging import MOST_COMMUNITIES, merge
from ldp_server.protocols.estimates import norm_sub, reported_degrees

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
