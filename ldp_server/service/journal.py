"""Where a study's events are made durable before anyone hears of them."""

from __future__ import annotations

from collections.abc import Sequence

from ldp_client.core.codec.reports import Reports
from ldp_client.wire.exchange_pb2 import Checkpoint
from ldp_server.engine.rounds import Engine, Step


class Journal:
    """This one keeps nothing, as suits a simulation. Methods may block, or raise `StoreError`."""

    def add_reports(self, tagged: Sequence[Reports]) -> Checkpoint:
        return Checkpoint(records=1, head=bytes(32))

    def add_seal(self, engine: Engine) -> None:
        pass

    def add_step(self, engine: Engine, step: Step) -> None:
        pass

    def add_failure(self, engine: Engine, reason: str) -> None:
        pass
