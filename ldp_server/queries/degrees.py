"""How many members have a degree of 0, 1, 2 to 3, 4 to 7 and so on.

Counting noisy degrees would blur the ranges together. For two-sided geometric noise of variance
v, f(y) - v / 2 * (f(y + 1) - 2 f(y) + f(y - 1)) has mean f(degree), whatever f is.
A liar moves only itself from one range to another, so nobody is screened.
"""

from itertools import pairwise

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.variances import noise_variance
from ldp_server.protocols.common import degree_question
from ldp_server.queries.answer import Estimate, release_of
from ldp_server.queries.totals import Total, total_of


def step(setting: Setting, state: State, history: History) -> Outcome:
    nodes = setting.nodes
    question = degree_question(nodes, setting.epsilon // 2)
    if not history:
        return state, [question]
    noisy, sharpening = history[0][0].counts[:, 0], noise_variance(question) / 2
    starts = [0, *(1 << power for power in range((nodes - 1).bit_length())), nodes]
    estimates = [_members(noisy, a, b - 1, sharpening, nodes) for a, b in pairwise(starts)]
    return state, release_of(estimates, setting)


def _members(noisy: Ints, least: int, most: int, sharpening: float, nodes: int) -> Estimate:
    # No degree is below 0, so the first range can reach down for ever, which halves its noise.
    floor = least or -np.inf
    below, at, above = (1.0 * ((floor <= y) & (y <= most)) for y in (noisy - 1, noisy, noisy + 1))
    weights = at - sharpening * (above - 2 * at + below)
    # A true weight is 0 or 1, and so its own square.
    noise = float(np.sum(weights * (weights - 1))) / max(len(noisy), 1)
    # A range that few members are near shows little of its error, so two more are allowed for.
    scale = nodes / max(len(noisy), 1)
    unseen = Total(0.0, 2 * (sharpening * (1 + sharpening) + 1 - 1 / scale)) * scale
    name = f"degree {least}" + (f" to {most}" if most > least else "")
    return (total_of(weights, noise, nodes) + unseen).estimate(name, nodes)
