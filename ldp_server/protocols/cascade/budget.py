"""How epsilon is split, from the number of members and the pilot's count of edges.

pilot + 2 * degrees + pairs + check = epsilon
"""

import math
from dataclasses import dataclass

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Setting
from ldp_server.protocols.cascade.config import CONFIG

_LIAR_SCALES = 8.0  # a pilot count further than this many scales of its noise from 0 is cut off


@dataclass(frozen=True)
class Budget:
    """What is left after degrees, in millionths: for one question on each pair, and the check."""

    pairs: int
    check: int

    @classmethod
    def after_degrees(cls, setting: Setting, history: History) -> Budget:
        pilot, degrees = history[0][0], history[1][0]
        left = setting.epsilon - pilot.question.epsilon - 2 * degrees.question.epsilon
        # Modularity from an oriented count by each of n members has the standard error
        # sqrt(8 / n) / (epsilon * mean degree).
        members = min(max(len(pilot.members), 1), CONFIG.check_members)
        needed = math.sqrt(8 / members) / (CONFIG.check_error * pilot_mean_degree(pilot))
        check = max(int(min(needed * UNIT, CONFIG.most_for_check * setting.epsilon)), 1)
        return cls(left - check, check)


def pilot_epsilon(setting: Setting) -> int:
    """Just enough to know the mean degree to within about 3."""
    return min(UNIT // math.isqrt(setting.nodes), int(CONFIG.most_for_pilot * setting.epsilon))


def degree_epsilon(setting: Setting, pilot: Answers) -> int:
    """For one end. The sparser the graph and the smaller the budget, the more a ranking takes."""
    share = CONFIG.degree_share / math.sqrt(setting.loss * pilot_mean_degree(pilot))
    return max(int(min(share, CONFIG.most_for_degrees) * setting.epsilon / 2), 1)


def pilot_mean_degree(pilot: Answers) -> float:
    """Never less than the noise could hide."""
    replies, reach = max(len(pilot.members), 1), _LIAR_SCALES / pilot.epsilon
    total = np.clip(pilot.counts, -reach, reach).sum()
    return max(2 * total / replies, math.sqrt(8 / replies) / pilot.epsilon + 2)
