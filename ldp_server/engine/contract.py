"""What a protocol is: a step function with no I/O, and a few public facts about it."""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from ldp_client.core.epsilon import UNIT
from ldp_common.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ldp_client.core.questions import Question
    from ldp_common.arrays import Flags
    from ldp_server.engine.answers import Answers
    from ldp_server.engine.release import Release

State: TypeAlias = "dict[str, NDArray[Any]]"
History: TypeAlias = "Sequence[Sequence[Answers]]"
Outcome: TypeAlias = "tuple[State, Sequence[Question] | Release]"


@dataclass(frozen=True)
class Setting:
    """All that a protocol knows besides the reports. `epsilon` is per edge, in millionths."""

    nodes: int
    epsilon: int
    rng: np.random.Generator
    delta: int = 0
    # Under a cap on downloads: the bytes left for this plan and later ones, less the study's name.
    room: float = math.inf
    # Who has joined, by answering round 1, and has not left. None stands for everyone.
    joined: Flags | None = None
    # Whether devices come and go, so that a round of chosen members takes as long as one of all.
    intermittent: bool = False

    @property
    def loss(self) -> float:
        return self.epsilon / UNIT


@dataclass(frozen=True)
class RollingRound:
    """Questions for the first `quota` members to arrive, among those that they ask.

    Only those members are charged, and the history shows only them as asked.
    """

    questions: Sequence[Question]
    quota: int


@dataclass(frozen=True)
class Protocol:
    """The module `ldp_server.protocols.<name>` holds the protocol itself.

    It defines `step(setting, state, history)`, which returns the next state with either the
    next round's questions or the release. `history[r][q]` holds the answers to question `q`
    of round `r + 1`. If its memory grows faster than the graph, it also defines
    `memory(nodes, epsilon)`, in bytes, so that a hopeless study is refused at the start.
    """

    name: str
    summary: str
    max_rounds: int
    # 2 if both ends of a pair report on it alike, so that each pays half of the edge's loss.
    ends: int
    # Whether it can use a delta. If so, each end answers about a pair once.
    takes_delta: bool = False
    # Whether its plans must give each member's group, so that a cap cannot shorten them.
    groups_everyone: bool = field(default=False, kw_only=True)

    @cached_property
    def module(self) -> ModuleType:
        return importlib.import_module(f"ldp_server.protocols.{self.name}")

    def step(self, setting: Setting, state: State, history: History) -> Outcome:
        return self.module.step(setting, state, history)

    def check_delta(self, delta: int) -> None:
        if delta and not self.takes_delta:
            raise InputError(f"the {self.name} has no use for a delta; edges and groups take one")

    def memory(self, nodes: int, epsilon: int) -> float:
        return self.module.memory(nodes, epsilon) if hasattr(self.module, "memory") else 0
