"""TmF (Nguyen, Imine and Rusinowitch 2015): keep the noisy matrix's largest cells, in O(edges).

No cell's noise is drawn. An edge stays with the chance that 1 plus Laplace noise passes the
threshold, and the other pairs share what is left of the noisy edge count.
"""

import math
from fractions import Fraction

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import GREATEST_EPSILON, RandomStream, scattered_ones
from ldp_common.arrays import Ints, chunks
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.pairs import numbered_pairs, pair_count, pair_numbers
from simulator.central.noise import add_noise

MOST_FOR_COUNT = UNIT // 10
_DRAWS_AT_ONCE = 1 << 16


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes, count_epsilon = setting.nodes, min(setting.epsilon // 10, MOST_FOR_COUNT)
    count = int(add_noise(np.array(len(edges)), count_epsilon, stream.substream(0)))
    for_stranger, for_edge = chances(setting.epsilon - count_epsilon, pair_count(nodes), count)

    true = pair_numbers(edges[:, 0], edges[:, 1], nodes)
    kept = true[stream.substream(1).tosses(for_edge, edges[:, 0], edges[:, 1])]
    drawn = _pairs_by_chance(nodes, for_stranger, stream.substream(2))
    added = np.setdiff1d(drawn, true, assume_unique=True)
    numbers = np.sort(np.concatenate([kept, added]))
    return Release(Guarantee(setting.loss), numbered_pairs(numbers, nodes))


def _pairs_by_chance(nodes: int, chance: Fraction, stream: RandomStream) -> Ints:
    """The numbers of the pairs that win a toss with this chance."""
    rows, numbers = np.arange(nodes - 1), []
    lengths = nodes - 1 - rows
    for part in chunks(1 + lengths * float(chance), _DRAWS_AT_ONCE):
        at, places = scattered_ones(stream, chance, rows[part], lengths[part])
        low = rows[part][at]
        numbers.append(pair_numbers(low, low + 1 + places, nodes))
    return np.concatenate(numbers)


def chances(epsilon: int, pairs: int, noisy_count: int) -> tuple[Fraction, Fraction]:
    """The probability that a pair is released if it is not an edge, and if it is."""
    count = Fraction(min(max(2 * noisy_count, 1), 2 * pairs - 1), 2)
    # The millionth held back covers the rounding of the floats below.
    loss = (min(epsilon, GREATEST_EPSILON) - 1) / UNIT
    margin = 1 - threshold(loss, pairs, float(count))
    tail = Fraction(math.exp(-loss * abs(margin)) / 2)
    for_edge = 1 - tail if margin > 0 else tail
    return count * (1 - for_edge) / (pairs - count), for_edge


def threshold(epsilon: float, pairs: float, edges: float) -> float:
    """The level that `edges` cells pass, on average, under Laplace noise of scale 1 / epsilon.

    The guarantee rests on it: any lower level keeps too many true edges.
    """
    sparsity = math.log((pairs - edges) / edges)
    if sparsity > epsilon:
        return math.log(pairs / (2 * edges) + math.expm1(epsilon) / 2) / epsilon
    if sparsity < -epsilon:
        return 1 - threshold(epsilon, pairs, pairs - edges)
    return sparsity / (2 * epsilon) + 1 / 2
