"""Where a study's events are made durable before anyone hears of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ldp_client.core.codec.reports import Reports
from ldp_client.core.epsilon import UNIT
from ldp_client.wire.exchange_pb2 import Checkpoint, Record
from ldp_common.arrays import Ints
from ldp_server.engine.pacing import Rules
from ldp_server.engine.rounds import Engine, Step

DEPARTURES = Record.KIND_LEAVE, Record.KIND_REVOKE
ORDERS = (
    *(Record.KIND_PAUSE, Record.KIND_RESUME, Record.KIND_EXTEND),
    *(Record.KIND_CLOSE, Record.KIND_CANCEL),
)
ENDINGS = Record.KIND_RELEASE, Record.KIND_FAILURE, Record.KIND_CANCEL
CANCELLED = "cancelled by the operator"


@dataclass
class Orders:
    """What the operator has asked of one study, as its records add up."""

    rules: Rules = field(default_factory=Rules)
    paused: bool = False
    cancelled: bool = False
    closed_round: int = 0
    held_until: dict[int, float] = field(default_factory=dict)  # by round, in seconds since 1970

    def add(self, record: Record) -> None:
        if record.HasField("min_turnout"):
            self.rules = replace(self.rules, min_turnout=record.min_turnout / UNIT)
        match record.kind:
            case Record.KIND_PAUSE | Record.KIND_RESUME:
                self.paused = record.kind == Record.KIND_PAUSE
            case Record.KIND_EXTEND:
                start = max(self.held_until.get(record.round, 0), record.time)
                self.held_until[record.round], self.closed_round = start + record.count, 0
            case Record.KIND_CLOSE:
                self.closed_round = record.round
            case Record.KIND_CANCEL:
                self.cancelled = True


def encode_members(members: Ints | Sequence[int]) -> bytes:
    return np.asarray(members, "<u4").tobytes()


def decode_members(data: bytes) -> Ints:
    return np.frombuffer(data, "<u4").astype(np.int64)


class Journal:
    """This one keeps nothing, as suits a simulation. Methods may block, or raise `StoreError`."""

    def roster(self) -> bytes:
        return b""

    def add_arrivals(
        self, number: int, handed: Sequence[int], tagged: Sequence[Reports]
    ) -> Checkpoint:
        """Who has been handed the plan of round `number`, and reports for any round."""
        return Checkpoint(records=1, head=bytes(32))

    def add_departure(self, member: int) -> bool:
        """False if the study has already ended."""
        return True

    def add_seal(self, engine: Engine) -> None:
        pass

    def add_step(self, engine: Engine, step: Step) -> None:
        pass

    def add_failure(self, engine: Engine, reason: str) -> None:
        pass
