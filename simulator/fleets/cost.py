"""What a study cost its clients, in bytes and in processor time."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ldp_client.core.codec import varints
from ldp_client.transport.signing import sign
from ldp_client.transport.submissions import TAG_BYTES
from ldp_client.wire.exchange_pb2 import (
    Checkpoint,
    Envelope,
    Receipt,
    Reply,
    Submission,
    Visit,
    Wanted,
)
from ldp_common.arrays import Ints
from ldp_server.service.signed_terms import StudyKeys
from simulator.fleets.fleet import Fleet

_FIELD_TAG = 1


@dataclass(frozen=True)
class RoundCost:
    """Means are over the whole roster, asked or not."""

    round: int
    asked: int
    reported: int
    upload_bytes_mean: float
    download_bytes_mean: float


@dataclass(frozen=True, eq=False)
class Visits:
    """How often each member woke while the study ran, and how long that was."""

    counts: Ints
    hours: float


@dataclass(frozen=True)
class Cost:
    """Encoded messages for the whole study, as a lone device that has the roster would pay them.

    Besides its rounds, a device pays to read the terms, to ask for plans and to hear of the end.
    Wire bytes are the TCP payload of all the clients' connections, as the kernel counted it.
    A device that is always on counts one visit for each report.
    """

    upload_bytes_mean: float
    download_bytes_mean: float
    upload_bytes_max: int
    download_bytes_max: int
    roster_bytes: int
    per_round: list[RoundCost]
    wire_bytes_up: int | None
    wire_bytes_down: int | None
    cpu_seconds: float
    turnout: float
    visits_mean: float
    study_hours: float | None

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def cost_of(
    fleet: Fleet,
    cpu_seconds: float,
    wire_bytes: tuple[int, int] | None = None,
    visits: Visits | None = None,
) -> Cost:
    """Meter a finished study."""
    engine, keys, leaves_at = fleet.engine, fleet.keys, fleet.population.leaves_at
    terms, comes = keys.terms.message, leaves_at > 1
    member_bytes = varints.sizes(np.arange(terms.nodes))
    asking = Visit(study=terms.number, tag=bytes(TAG_BYTES)).ByteSize() + _FIELD_TAG + member_bytes
    up = comes * (Wanted(terms=terms.study).ByteSize() + asking)
    down = comes * len(keys.terms.signed)
    checkpoint = Checkpoint(records=1, head=bytes(32))
    receipt = len(sign(keys.signer, Receipt(verdicts=bytes(1), checkpoint=checkpoint)))
    per_round, reports = [], np.zeros(terms.nodes, np.int64)
    for number, past in enumerate(engine.rounds, 1):
        reply = Reply(notice=keys.notice(past.encoded), last=number == terms.max_rounds)
        if number == 1:
            reply.counted.SetInParent()
        asked, plan_bytes = np.flatnonzero(past.plan.asked), _sealed_size(reply, keys)
        hearing = asked[leaves_at[asked] > number]
        down[hearing] += plan_bytes
        header, sent = Submission(study=terms.number, round=number).ByteSize(), 0
        for batch in past.batches:
            sizes = (
                header + _field(member_bytes[batch.members]) + _field(batch.data.sizes + TAG_BYTES)
            )
            up[batch.members] += sizes
            reports[batch.members] += 1
            sent += int(sizes.sum())
        got = len(hearing) * plan_bytes + past.reported * receipt
        means = sent / terms.nodes, got / terms.nodes
        per_round.append(RoundCost(number, len(asked), past.reported, *means))
    awaits_end = leaves_at > len(engine.rounds)
    if len(engine.rounds) >= terms.max_rounds:
        awaits_end &= ~engine.rounds[-1].plan.asked
    no_plan = _sealed_size(Reply(status=Reply.STATUS_DONE), keys)
    down += reports * receipt + awaits_end * no_plan
    if visits:  # each visit asks for plans until it is told that there is none
        up += (visits.counts + reports) * asking
        down += visits.counts * no_plan
    turns = (visits.counts if visits else reports)[engine.joined]
    devices = engine.rounds[0].plan.asked  # the items of a two-mode study have none
    wire_up, wire_down = wire_bytes or (None, None)
    return Cost(
        upload_bytes_mean=float(up[devices].mean()),
        download_bytes_mean=float(down[devices].mean()),
        upload_bytes_max=int(up.max()),
        download_bytes_max=int(down.max()),
        roster_bytes=terms.roster_bytes,
        per_round=per_round,
        wire_bytes_up=wire_up,
        wire_bytes_down=wire_down,
        cpu_seconds=cpu_seconds,
        turnout=engine.turnout,
        visits_mean=float(turns.sum() / max(len(turns), 1)),
        study_hours=visits.hours if visits else None,
    )


def _sealed_size(reply: Reply, keys: StudyKeys) -> int:
    return Envelope(box=keys.credential(0).seal(reply.SerializeToString())).ByteSize()


def _field(sizes: Ints) -> Ints:
    return _FIELD_TAG + varints.sizes(sizes) + sizes
