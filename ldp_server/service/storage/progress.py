"""Where each study stands, and its output, read from the log without resuming it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ldp_client.core.epsilon import UNIT
from ldp_client.transport.rosters import decode_roster
from ldp_client.transport.session import StudyTerms
from ldp_client.transport.signing import digest
from ldp_client.wire.exchange_pb2 import Record
from ldp_common.errors import InputError
from ldp_common.files import write_atomically
from ldp_server.engine.release import Release, member_table
from ldp_server.export.edge_lists import edge_list
from ldp_server.queries import BY_METHOD
from ldp_server.queries.answer import Answer
from ldp_server.service.storage.arrays import decode_release
from ldp_server.service.storage.store import Store


class Stage(StrEnum):
    COLLECTING = "collecting"
    COMPUTING = "computing"  # the next plan, or the release
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True)
class RoundProgress:
    round: int
    asked: int
    reported: int


@dataclass(frozen=True)
class Progress:
    name: str
    method: str
    nodes: int
    epsilon_edge: float
    epsilon_device: float
    state: Stage
    rounds: list[RoundProgress]
    edges: int | None
    failure: str | None

    def describe(self) -> str:
        text = f"study {self.name!r} ({self.method}, epsilon {self.epsilon_edge:g}): {self.state}"
        if self.state == Stage.COLLECTING:
            now = self.rounds[-1]
            return f"{text}, {now.reported:,} of {now.asked:,} reports in round {now.round}"
        if self.state == Stage.DONE:
            reported = sum(past.reported for past in self.rounds)
            asked = sum(past.asked for past in self.rounds)
            made = "answered" if self.method in BY_METHOD else f"{self.edges:,} edges"
            return f"{text}, {made} from {reported:,} of {asked:,} reports"
        return f"{text}, {self.failure}" if self.failure else text


def offers(store: Store) -> list[StudyTerms]:
    with store.log() as log:
        numbers = log.tables.execute("SELECT number FROM studies ORDER BY number").fetchall()
        return [store.offer_in(log, number) for (number,) in numbers]


def progress_of(store: Store, offer: StudyTerms) -> Progress:
    terms = offer.terms
    query = "SELECT kind, round, sum(count) FROM log WHERE study = ? GROUP BY round, kind"
    with store.log() as log:
        counts = {(kind, r): n for kind, r, n in log.tables.execute(query, [terms.number])}
        failures = [data.decode() for _, data in log.events(terms.number, Record.KIND_FAILURE)]
    rounds = [
        RoundProgress(number, asked, counts.get((Record.KIND_REPORTS, number), 0))
        for (kind, number), asked in sorted(counts.items())
        if kind == Record.KIND_PLAN
    ]
    edges = counts.get((Record.KIND_RELEASE, len(rounds)))
    is_open = bool(rounds) and (Record.KIND_SEAL, len(rounds)) not in counts
    if failures or edges is not None:
        state = Stage.FAILED if failures else Stage.DONE
    elif is_open and rounds[-1].reported < rounds[-1].asked:
        state = Stage.COLLECTING
    else:
        state = Stage.COMPUTING
    losses = terms.epsilon_edge / UNIT, terms.epsilon_device / UNIT
    failure = failures[0] if failures else None
    return Progress(terms.study, terms.method, terms.nodes, *losses, state, rounds, edges, failure)


def answer_of(store: Store, offer: StudyTerms) -> Answer:
    """What a finished query found."""
    [only] = (progress := progress_of(store, offer)).rounds
    return Answer.of(_release(store, offer)[1], progress.epsilon_device, only.asked, only.reported)


def _release(store: Store, offer: StudyTerms) -> tuple[Record, Release]:
    with store.log() as log:
        [(record, data)] = log.events(offer.terms.number, Record.KIND_RELEASE)
    return record, decode_release(data)


def export(
    store: Store, offer: StudyTerms, path: Path, overwrite: bool = False, part: str = "graph"
) -> None:
    """Write a finished study's graph, communities or degrees, and log that it was done."""
    terms, (record, release) = offer.terms, _release(store, offer)
    names = decode_roster(store.roster(terms.roster_digest), terms.nodes)
    if part == "graph":
        text = b"".join(edge_list(names, release.edges))
    elif (estimates := getattr(release, part)) is not None:
        text = member_table(names, estimates)
    else:
        raise InputError(f"{terms.method} estimates no {part}")
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.is_file() and not overwrite and path.read_bytes() != text:
        raise InputError(f"{path} exists; choose another name, or pass --force")
    path.parent.mkdir(parents=True, exist_ok=True)
    with store.log(write=True) as log:
        event = Record(kind=Record.KIND_EXPORT, study=terms.number, round=record.round)
        log.append(event, digest(text))
    if path.exists() and not path.is_file():  # a pipe or a terminal
        path.write_bytes(text)
    else:
        write_atomically(path.resolve(), text)
