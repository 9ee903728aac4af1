"""The first three rounds, and the rules that size them from n, epsilon and the reports."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import flip_chance
from ldp_client.core.questions import Bits, Counts, Question
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Setting
from ldp_server.engine.variances import bit_variance
from ldp_server.protocols import common
from ldp_server.protocols.cascade.schedule import Schedule

_DEGREE_SHARE = 0.65  # over the root of epsilon times the mean degree
_CORE_MARGIN = 1.7  # standard deviations
_SMALLEST_CORE = 50
_FALSE_ONES = 600_000  # what the aggregator will sift, unless the graph has more edges
_HUB_LEVEL = 0.8  # times the root of the degrees' sum, past which random wiring repeats edges
_MOST_HUBS = 12


def pilot_question(setting: Setting) -> Counts:
    """Just enough to know the mean degree to within about 3."""
    epsilon = min(UNIT // math.isqrt(setting.nodes), setting.epsilon // 50)
    return replace(common.degree_question(setting.nodes, epsilon), oriented=True)


def degree_question(setting: Setting, pilot: Answers) -> Counts:
    """The sparser the graph and the smaller the budget, the more it takes to rank members."""
    replies = max(len(pilot.members), 1)
    error = math.sqrt(8 / replies) / pilot.epsilon
    mean_degree = max(2 * pilot.counts.sum() / replies, error + 2)
    share = min(_DEGREE_SHARE / math.sqrt(setting.loss * mean_degree), 0.4)
    return common.degree_question(setting.nodes, max(int(share * setting.epsilon / 2), 1))


def pair_epsilon(setting: Setting, history: History) -> int:
    """What is left for the one further question on each pair. Both ends paid for degrees."""
    return setting.epsilon - history[0][0].question.epsilon - 2 * history[1][0].question.epsilon


def first_schedule(
    degrees: Floats, present: Flags, epsilon: int, rng: np.random.Generator
) -> Schedule:
    flip = float(flip_chance(epsilon))
    ranking = np.lexsort([rng.random(len(degrees)), -degrees])
    ranking = ranking[present[ranking]]
    hubs = choose_hubs(degrees, ranking, flip)
    ranking = ranking[~np.isin(ranking, hubs)]

    # Bits show a member's community while its degree stands above the noise in its row.
    sizes = np.arange(1, len(ranking) + 1)
    clear = degrees[ranking] >= _CORE_MARGIN * _row_noise(flip, sizes)
    affordable = flip * sizes**2 / 2 < _false_ones(degrees)
    core_size = max((clear & affordable).sum(), _SMALLEST_CORE)
    return Schedule.starting(degrees, present, hubs, ranking, core_size)


def choose_hubs(degrees: Floats, ranking: Ints, flip: float) -> Ints:
    """Members with too many contacts for any block model, and enough to show above the noise."""
    level = np.maximum(_HUB_LEVEL * math.sqrt(degrees.sum()), 3 * _row_noise(flip, len(degrees)))
    top = ranking[:_MOST_HUBS]
    return np.sort(top[degrees[top] > level])


def bit_questions(schedule: Schedule, epsilon: int) -> list[Question]:
    """Four disjoint sets of pairs: within the core, among hubs, to hubs, and to the silent."""
    core, present, silent = schedule.core, schedule.present, schedule.silent
    hubs = np.isin(np.arange(len(core)), schedule.hubs)
    # The silent can only be seen from the other end. The best connected see most of them.
    false_ones_each = float(flip_chance(epsilon)) * silent.sum() + 1e-9
    witnesses = hubs | (schedule.rank < _false_ones(schedule.degrees) / false_ones_each) & present
    with_hubs = ~hubs & ~silent
    return [
        Bits(epsilon=epsilon, asked=asked, scope=scope, oriented=asked is scope)
        for asked, scope in [(core, core), (hubs, hubs), (with_hubs, hubs), (witnesses, silent)]
        if asked.any() and scope.any()
    ]


def _row_noise(flip: float, length: Ints | int) -> Floats:
    """The standard deviation of a count of edges estimated from this many bits."""
    return np.sqrt(bit_variance(flip) * length)


def _false_ones(degrees: Floats) -> float:
    return max(_FALSE_ONES, degrees.sum() / 2)
