"""Where each study stands, read from the log without resuming it."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

import numpy as np

from ldp_client.core.codec.reports import decode_reports
from ldp_client.core.epsilon import UNIT
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import Record
from ldp_common.arrays import Flags
from ldp_common.commands import duration
from ldp_server.engine.downloads import USUAL_TURNS
from ldp_server.queries import BY_METHOD
from ldp_server.service.journal import CANCELLED, DEPARTURES, Orders, decode_members
from ldp_server.service.storage.log import Log
from ldp_server.service.storage.store import Store, orders_in


class Stage(StrEnum):
    COLLECTING = "collecting"
    COMPUTING = "computing"  # the next plan, or the release
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class RoundProgress:
    """A rolling round counts as asking its quota, or once sealed, those who were handed it."""

    round: int
    asked: int
    reported: int


@dataclass(frozen=True)
class Progress:
    """`shortfall` is how far the open round is below the minimum turnout, in members."""

    name: str
    method: str
    nodes: int
    epsilon_edge: float
    epsilon_device: float
    state: Stage
    rounds: list[RoundProgress]
    edges: int | None
    failure: str | None
    joined: int
    turnout: float
    min_turnout: float
    has_open_round: bool
    shortfall: int
    waiting_for: str | None
    expected_end: str | None

    def describe(self) -> str:
        text = f"study {self.name!r} ({self.method}, epsilon {self.epsilon_edge:g}): {self.state}"
        if self.state == Stage.COLLECTING:
            now = self.rounds[-1]
            text += f", {now.reported:,} of {now.asked:,} reports in round {now.round}"
        elif self.state == Stage.DONE:
            reported = sum(past.reported for past in self.rounds)
            asked = sum(past.asked for past in self.rounds)
            made = "answered" if self.method in BY_METHOD else f"{self.edges:,} edges"
            text += f", {made} from {reported:,} of {asked:,} reports"
        elif self.state == Stage.FAILED:
            text += f", {self.failure}"
        lines = [text, f"turnout {self.turnout:.0%}: {self.joined:,} joined"]
        if self.waiting_for:
            lines.append(f"waiting for {self.waiting_for}")
            lines.append(f"should end: {self.expected_end or 'not known until reports flow'}")
        return "\n  ".join(lines)


def progress_of(
    store: Store, terms: StudyTerms, hindrance: str | None = None, pending: Record | None = None
) -> Progress:
    """`hindrance` is a cause of waiting that the log does not show. The minimum turnout of a
    `pending` order is taken as set."""
    message, number = terms.message, terms.number
    query = "SELECT kind, round, sum(count) FROM log WHERE study = ? GROUP BY round, kind"
    with store.log() as log:
        counts = Counter({(kind, r): n for kind, r, n in log.tables.execute(query, [number])})
        plans = log.records(number, Record.KIND_PLAN)
        failure = next((data.decode() for _, data in log.events(number, Record.KIND_FAILURE)), None)
        orders, joined = orders_in(log, number), counts[Record.KIND_REPORTS, 1]
        if not message.keyed_roster or any(kind in DEPARTURES for kind, _ in counts):
            joined = int(joined_in(log, terms).sum())
        first_report, last_report = log.times(number, Record.KIND_REPORTS, 1)
    if pending is not None and pending.HasField("min_turnout"):
        orders.add(Record(min_turnout=pending.min_turnout))
    rounds = [_round_progress(plan, counts) for plan in plans]
    invited = rounds[0].asked if rounds else message.nodes
    edges = counts.get((Record.KIND_RELEASE, len(rounds)))
    is_open = bool(rounds) and (Record.KIND_SEAL, len(rounds)) not in counts
    shortfall, waiting_for, expected_end = 0, None, None
    if is_open:
        now = rounds[-1]
        asked = 0 if plans[-1].quota or now.round == 1 else min(now.asked, joined)
        shortfall = orders.rules.shortfall(invited, joined, asked, now.reported)

    if orders.cancelled:
        state, failure = Stage.CANCELLED, CANCELLED
    elif failure or edges is not None:
        state = Stage.FAILED if failure else Stage.DONE
    elif orders.paused:
        state, waiting_for = Stage.PAUSED, "`ldp-server resume`"
    elif is_open and (shortfall or rounds[-1].reported < _expected(rounds[-1], joined, counts)):
        state, waiting_for = Stage.COLLECTING, hindrance or _awaited(rounds[-1], orders, shortfall)
    else:
        state, waiting_for = Stage.COMPUTING, hindrance or "the next step to be computed"
    if waiting_for and not (hindrance or orders.paused) and rounds and rounds[0].reported > 1:
        lap: float = last_report - first_report
        if len(rounds) == 1:  # at the pace so far
            lap = (time.time() - first_report) * invited / rounds[0].reported
        expected_end = _expected_end(lap, rounds, invited if len(rounds) == 1 else joined, terms)
    return Progress(
        name=terms.name,
        method=message.method,
        nodes=message.nodes,
        epsilon_edge=message.epsilon_edge / UNIT,
        epsilon_device=message.epsilon_device / UNIT,
        state=state,
        rounds=rounds,
        edges=edges,
        failure=failure,
        joined=joined,
        turnout=joined / max(invited, 1),
        min_turnout=orders.rules.min_turnout,
        has_open_round=is_open,
        shortfall=shortfall,
        waiting_for=waiting_for,
        expected_end=expected_end,
    )


def joined_in(log: Log, terms: StudyTerms) -> Flags:
    """Who answered, and neither left nor was revoked before the end."""
    joined = np.zeros(terms.message.nodes, bool)
    # A format-1 study could ask a member that had missed round 1.
    only_round = 1 if terms.message.keyed_roster else None
    for _, data in log.events(terms.number, Record.KIND_REPORTS, only_round=only_round):
        joined[decode_reports(data).members] = True
    for _, data in log.events(terms.number, *DEPARTURES):
        joined[decode_members(data)] = False
    return joined


def _round_progress(plan: Record, counts: Counter[tuple[int, int]]) -> RoundProgress:
    asked = min(plan.count, plan.quota or plan.count)
    if plan.quota and (Record.KIND_SEAL, plan.round) in counts:
        asked = counts[Record.KIND_HANDOVER, plan.round]
    return RoundProgress(plan.round, asked, counts[Record.KIND_REPORTS, plan.round])


def _expected(now: RoundProgress, joined: int, counts: Counter[tuple[int, int]]) -> int:
    if now.round > 1:
        return min(now.asked, joined)
    return now.asked - max(sum(counts[kind, 0] for kind in DEPARTURES) + joined - now.reported, 0)


def _awaited(now: RoundProgress, orders: Orders, shortfall: int) -> str:
    if shortfall:
        return (
            f"{shortfall:,} more member{'s' * (shortfall > 1)}, to reach the minimum turnout of "
            f"{orders.rules.min_turnout:.0%}; devices may be offline, or their budgets do not "
            "cover the study"
        )
    reports = f"{now.asked - now.reported:,} more reports"
    if (held := orders.held_until.get(now.round, 0)) > time.time():
        return f"{reports}, with the round held open until {_date(held)}"
    return (
        f"{reports}, or for devices to come round again, or for "
        f"{duration(orders.rules.deadline)} with no report"
    )


def _expected_end(lap: float, rounds: list[RoundProgress], members: int, terms: StudyTerms) -> str:
    """Each member's remaining turns take one lap of the fleet each."""
    taken = sum(past.reported for past in rounds) / max(members, 1)
    turns = max(min(terms.message.max_rounds, USUAL_TURNS) - taken, 0)
    return _date(time.time() + turns * lap)


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="minutes")
