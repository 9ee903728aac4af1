"""Run cascade's study in the curator's own process, and stop short of drawing a graph."""

from dataclasses import replace

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_client.core.responder import Responder
from ldp_common.arrays import Ints
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.graphs.edges import adjacency, rows_of
from ldp_server.protocols import PROTOCOLS, cascade
from ldp_server.protocols.cascade.findings import Findings


def run_study(
    setting: Setting,
    edges: Ints,
    stream: RandomStream,
    label_prior: tuple[Ints, float] | None = None,
) -> Findings:
    """`setting.epsilon`-private: the engine refuses any round that would cost an edge more."""
    found: list[Findings] = []

    def step(setting: Setting, state: State, history: History) -> Outcome:
        state, outcome = cascade.investigate(setting, state, history, label_prior)
        if isinstance(outcome, Findings):
            found.append(outcome)
            return state, outcome.estimates
        return state, outcome

    protocol = replace(PROTOCOLS["cascade"], function=step)
    study = design_study("curator", protocol, setting.nodes, setting.epsilon)
    engine = Engine(study, protocol, int(setting.rng.integers(1 << 62)))
    contacts = rows_of(adjacency(edges, setting.nodes))
    devices = Responder(study, np.arange(setting.nodes), contacts, stream.key)
    engine.advance()
    while not found:
        engine.receive(devices.answer(engine.rounds[-1].plan))
        engine.advance()
    return found[0]
