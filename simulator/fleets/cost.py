"""What a study cost its clients, in bytes and in processor time."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ldp_client.core.codec import varints
from ldp_client.transport.signing import sign
from ldp_client.transport.submissions import TAG_BYTES
from ldp_client.wire.exchange_pb2 import Checkpoint, Receipt, Submission, Subscription, Wanted
from ldp_common.arrays import Ints
from ldp_server.engine.rounds import Round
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
    counts: Ints
    hours: float


@dataclass(frozen=True)
class Cost:
    """Encoded messages for the whole study, as a lone device that has the roster would pay them.

    Besides its rounds, a device pays to read the terms, to subscribe and to hear of the end.
    Wire bytes are the TCP payload of all the clients' connections, as the kernel counted it.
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
    broadcast: bool = False,
    visits: Visits | None = None,
) -> Cost:
    """Meter a finished study. With `broadcast`, a device gets the plans that do not ask it too."""
    engine, population, charter = fleet.engine, fleet.population, fleet.charter
    terms, leaves_at = charter.terms, population.leaves_at
    up = np.full(terms.nodes, Wanted(terms=terms.study).ByteSize())
    if not broadcast:
        up += Subscription(study=terms.number).ByteSize() + _member_field(np.arange(terms.nodes))
    up *= leaves_at > 1
    down = (leaves_at > 1) * len(charter.signed_terms)
    checkpoint = Checkpoint(records=1, head=bytes(32))
    receipt = len(sign(charter.signer, Receipt(verdicts=bytes(1), checkpoint=checkpoint)))
    per_round = []
    for past in engine.rounds:
        number, asked = past.plan.round, past.plan.asked
        sent = _submission_sizes(past, terms.number)
        hears = (leaves_at > number) & (asked | broadcast)
        got = hears * len(charter.notice(past.encoded)) + (sent > 0) * receipt
        up, down = up + sent, down + got
        counts = int(asked.sum()), int((sent > 0).sum())
        per_round.append(RoundCost(number, *counts, float(sent.mean()), float(got.mean())))
    awaits_end = leaves_at > len(engine.rounds)
    if len(engine.rounds) >= terms.max_rounds:
        awaits_end &= ~engine.rounds[-1].plan.asked
    down += awaits_end * len(charter.notice())
    means, peaks = (float(up.mean()), float(down.mean())), (int(up.max()), int(down.max()))
    wire_up, wire_down = wire_bytes or (None, None)
    turns = visits.counts[engine.joined].sum() if visits else sum(r.reported for r in per_round)
    pace = engine.turnout, float(turns / max(engine.joined.sum(), 1)), visits and visits.hours
    return Cost(
        *means, *peaks, terms.roster_bytes, per_round, wire_up, wire_down, cpu_seconds, *pace
    )


def _field(sizes: Ints) -> Ints:
    return _FIELD_TAG + varints.sizes(sizes) + sizes


def _member_field(members: Ints) -> Ints:
    return _field(varints.sizes(members))


def _submission_sizes(past: Round, study: int) -> Ints:
    header = Submission(study=study, round=past.plan.round).ByteSize()
    sizes = np.zeros(len(past.plan.asked), np.int64)
    for batch in past.batches:
        sizes[batch.members] = batch.data.sizes + TAG_BYTES
    return (sizes > 0) * (header + _member_field(np.arange(len(sizes))) + _field(sizes))
