"""Influence under the independent cascade model, with seeds chosen as in TIM+ (Tang et al., 2014).

A newly active node activates each neighbour v with probability 1/degree(v).
"""

import math

import numpy as np
import scipy.sparse as sp

from ldp_common.arrays import Ints
from ldp_server.compiled import Generator, Indices, Unsigned, kernel
from ldp_server.graphs.edges import rows_of

SEED_SHARE = 0.01
SIMULATIONS = 1000
SLACK = 0.2  # TIM+ reaches 1 - 1/e - SLACK of the best possible spread
MOST_MEMBERS = 20_000_000  # of all reverse-reachable sets together


def choose_seeds(matrix: sp.csr_array) -> Ints:
    """The 1% of nodes that greedily cover the most reverse-reachable sets."""
    nodes = matrix.shape[0]
    count = math.ceil(SEED_SHARE * nodes)
    # The better the best spread, the fewer sets are needed; a pilot bounds it from below.
    pilot_spread = spread(matrix, _cover(matrix, count, nodes), SIMULATIONS // 10)
    log_choices = math.lgamma(nodes + 1) - math.lgamma(count + 1) - math.lgamma(nodes - count + 1)
    sets = (8 + 2 * SLACK) * (math.log(2 * nodes) + log_choices) / (SLACK**2 * pilot_spread)
    return _cover(matrix, count, math.ceil(sets))


def spread(matrix: sp.csr_array, seeds: Ints, simulations: int = SIMULATIONS) -> float:
    """The mean share of the nodes that a cascade from `seeds` reaches."""
    lists, rng = rows_of(matrix), np.random.default_rng(0)
    reached = _cascades(lists.offsets, lists.values, seeds, simulations, rng)
    return reached / simulations / matrix.shape[0]


def _cover(matrix: sp.csr_array, count: int, set_count: int) -> Ints:
    nodes, lists, rng = matrix.shape[0], rows_of(matrix), np.random.default_rng(1)
    members, starts = _reverse_reachable(lists.offsets, lists.values, set_count, rng)
    sets = sp.csr_array((np.ones(len(members), bool), members, starts), (len(starts) - 1, nodes))
    by_node = sets.tocsc()
    gains, covered = np.diff(by_node.indptr), np.zeros(sets.shape[0], bool)
    seeds = np.empty(count, np.int64)
    for index in range(count):
        seed = seeds[index] = int(gains.argmax())
        own = by_node.indices[by_node.indptr[seed] : by_node.indptr[seed + 1]]
        np.subtract.at(gains, sets[own[~covered[own]]].indices, gains.dtype.type(1))
        covered[own] = True
        gains[seed] = -1
    return seeds


@kernel
def _reverse_reachable(
    offsets: Indices, neighbours: Unsigned, count: int, rng: Generator
) -> tuple[Ints, Ints]:
    """For each of `count` random nodes, all whose cascade would reach it: values and offsets."""
    nodes = len(offsets) - 1
    members = np.empty(MOST_MEMBERS + nodes, np.int32)
    starts = np.zeros(min(count, MOST_MEMBERS) + 1, np.int64)
    last_set = np.full(nodes, -1, np.int32)
    head = tail = made = 0
    while made < count and tail < MOST_MEMBERS:
        members[tail] = int(rng.random() * nodes)
        last_set[members[tail]] = made
        tail += 1
        while head < tail:
            position, end = offsets[members[head]] - 1, offsets[members[head] + 1]
            degree = end - position - 1
            head += 1
            while degree:
                # All edges into a node are equally likely to be live: skip to the next that is.
                position += rng.geometric(1 / degree)
                if position >= end:
                    break
                other = neighbours[position]
                if last_set[other] != made:
                    last_set[other], members[tail] = made, other
                    tail += 1
        made += 1
        starts[made] = tail
    return members[:tail], starts[: made + 1]


@kernel
def _cascades(
    offsets: Indices, neighbours: Unsigned, seeds: Indices, simulations: int, rng: Generator
) -> int:
    nodes = len(offsets) - 1
    queue, last_active = np.empty(nodes, np.int64), np.full(nodes, -1, np.int32)
    reached = 0
    for simulation in range(simulations):
        head = tail = 0
        for seed in seeds:
            last_active[seed], queue[tail] = simulation, seed
            tail += 1
        while head < tail:
            for other in neighbours[offsets[queue[head]] : offsets[queue[head] + 1]]:
                degree = offsets[other + 1] - offsets[other]
                if last_active[other] != simulation and rng.random() * degree < 1:
                    last_active[other], queue[tail] = simulation, other
                    tail += 1
            head += 1
        reached += tail
    return reached
