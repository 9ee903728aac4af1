"""DGG (Qin et al., CCS 2017): each member reports a noisy degree, and BTER wires them up."""

from ldp_common.arrays import round_randomly
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.bter import bter
from ldp_server.protocols.common import degree_question
from ldp_server.protocols.estimates import reported_degrees


def step(setting: Setting, state: State, history: History) -> Outcome:
    if not history:
        return state, [degree_question(setting.nodes, setting.epsilon // 2)]
    degrees = reported_degrees(history[0][0])
    # The graph is of those who joined, and so is that share of their contacts.
    joined = history[0][0].answered
    stubs = round_randomly(degrees * joined * joined.mean(), setting.rng)
    edges = bter(stubs, setting.rng)
    return state, Release(Guarantee(setting.loss), edges, degrees=degrees)
