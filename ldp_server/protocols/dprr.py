"""DPRR (Hidano and Murakami): a noisy degree, then randomised response thinned to that degree.

The paper's device picks its own thinning. Here the aggregator picks it from the noisy degree,
in a second round, with one question for each level of degree. One end reports each pair, so its
bit gets all of epsilon that the two degrees leave.
"""

import math

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import flip_chance
from ldp_client.core.questions import KEEP_ALL, Bits
from ldp_common.arrays import Floats
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.edges import simple_edges
from ldp_server.protocols.common import degree_question, everyone
from ldp_server.protocols.estimates import degree_levels, reported_degrees

LEVELS = 32
_BYTES_A_LISTING = 30  # one member in one question's arrays, with their copies
_BYTES_A_ONE = 60


def memory(nodes: int, epsilon: int) -> float:
    """The questions, and the ones that noise in the degree sum can ask for."""
    spurious = 3 * math.sqrt(2 * nodes) * UNIT / _degree_epsilon(epsilon)
    return _BYTES_A_LISTING * LEVELS * nodes + _BYTES_A_ONE * min(spurious, nodes**2)


def step(setting: Setting, state: State, history: History) -> Outcome:
    if not history:
        return state, [degree_question(setting.nodes, _degree_epsilon(setting.epsilon))]
    degrees = reported_degrees(history[0][0])
    if len(history) == 1:
        return state, _thinned_questions(setting, degrees, history[0][0].answered.mean())
    edges = simple_edges(*np.concatenate([answers.ones() for answers in history[1]], axis=1))
    return state, Release(Guarantee(setting.loss), edges, degrees=degrees)


def _degree_epsilon(epsilon: int) -> int:
    return epsilon // 2 // 10


def _thinned_questions(setting: Setting, degrees: Floats, turnout: float) -> list[Bits]:
    epsilon = setting.epsilon - 2 * _degree_epsilon(setting.epsilon)
    flip, scope = float(flip_chance(epsilon)), everyone(setting.nodes)
    levels, means = degree_levels(degrees, LEVELS)
    unthinned = means * (1 - 2 * flip) + (setting.nodes - 1) * flip
    # As many may miss this round as missed the first, so the others keep more in their place.
    staying = max(turnout, 0.5)
    keeps = np.clip(means / unthinned / staying * KEEP_ALL, 1, KEEP_ALL)
    return [
        Bits(epsilon=epsilon, asked=levels == level, scope=scope, oriented=True, keep=int(keep))
        for level, keep in enumerate(keeps)
    ]
