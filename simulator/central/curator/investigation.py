"""Run cascade's study in the curator's own process, and stop short of drawing a graph."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints
from ldp_server.engine.contract import History, Outcome, Protocol, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.inference.realisation import Findings
from ldp_server.protocols import PROTOCOLS, cascade
from simulator.fleets.memory import run_in_memory
from simulator.fleets.population import Keys, Population


@dataclass(frozen=True, eq=False)
class _Conclusion(Release):
    findings: Findings = field(kw_only=True)


class _Investigation(Protocol):
    def step(self, setting: Setting, state: State, history: History) -> Outcome:
        state, outcome = cascade.investigate(setting, state, history)
        if not isinstance(outcome, Findings):
            return state, outcome
        return state, _Conclusion(Guarantee(setting.loss), np.zeros((0, 2), int), findings=outcome)


def investigate(setting: Setting, edges: Ints, stream: RandomStream) -> Findings:
    """`setting.epsilon`-private: the engine refuses any round that would cost an edge more."""
    protocol = _Investigation(**asdict(PROTOCOLS["cascade"]))
    study = design_study("curator", protocol, setting.nodes, setting.epsilon)
    engine = Engine(study, protocol, int(setting.rng.integers(1 << 62)))
    run_in_memory(engine, Population.of(study, edges, Keys(stream.key)))
    assert isinstance(engine.release, _Conclusion)
    return engine.release.findings
