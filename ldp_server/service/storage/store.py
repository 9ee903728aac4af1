"""Studies on disk. The operator's commands and the running server each open their own store."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.codec.reports import Reports, decode_reports, encode_reports
from ldp_client.transport.rosters import encode_roster
from ldp_client.transport.session import StudyTerms
from ldp_client.transport.signing import digest, sign
from ldp_client.transport.submissions import MemberKeys, untagged
from ldp_client.wire.exchange_pb2 import Checkpoint, Record
from ldp_common.database import Database, StoreError
from ldp_common.errors import InputError, LdpError
from ldp_server.engine.contract import Protocol, State
from ldp_server.engine.release import Release
from ldp_server.engine.roster import roster_order
from ldp_server.engine.rounds import Engine, Step, design_study
from ldp_server.protocols import find_protocol
from ldp_server.queries import BY_METHOD
from ldp_server.service.journal import Journal
from ldp_server.service.limits import installed_memory
from ldp_server.service.signed_terms import SignedTerms, terms_of
from ldp_server.service.storage.arrays import (
    decode_release,
    decode_state,
    encode_release,
    encode_state,
)
from ldp_server.service.storage.log import Log
from ldp_server.service.storage.schema import SCHEMA

MAX_STUDY_NAME = 100
# SQLite holds 1 GB in one value, and cascade's state takes about 70 bytes a member.
MAX_GRAPH_MEMBERS = 13_000_000
ROSTER = "SELECT CAST(roster AS BLOB) FROM rosters WHERE digest = ?"
STATE = "SELECT CAST(state AS BLOB) FROM states WHERE study = ?"
MEMBER_KEYS = "SELECT CAST(member_keys AS BLOB) FROM studies WHERE number = ?"


class Store:
    def __init__(self, path: Path, signer: Ed25519PrivateKey) -> None:
        self.database, self.signer = Database(path, SCHEMA), signer
        self.public_key = signer.public_key().public_bytes_raw()

    @contextmanager
    def log(self, write: bool = False) -> Iterator[Log]:
        with self.database.transaction(write) as tables:
            yield Log(tables, self.signer)

    def start(
        self,
        name: str,
        method: str,
        epsilon_edge: int,
        round_seconds: float,
        delta: int = 0,
        opening: Callable[[list[str]], State] = lambda roster: {},
        max_download: int = 0,
    ) -> StudyTerms:
        """Begin a study of the present members. A running server takes it up by itself.

        `opening` gives the protocol's first state, from the names in roster order.
        """
        if not (0 < len(name) <= MAX_STUDY_NAME and name.isprintable()):
            raise InputError(f"a study's name needs 1 to {MAX_STUDY_NAME} printable characters")
        with self.database.transaction() as tables:
            members = tables.execute("SELECT name, key FROM members").fetchall()
        protocol = _protocol(method)
        if method not in BY_METHOD and len(members) > MAX_GRAPH_MEMBERS:
            raise InputError(
                f"the store can hold a graph's study of at most {MAX_GRAPH_MEMBERS:,} members, "
                f"not {len(members):,}; divide them among several aggregators"
            )
        study = design_study(
            name, protocol, len(members), epsilon_edge, delta, max_download, installed_memory()
        )
        members = [members[place] for place in roster_order([name for name, _ in members])]
        names = [name for name, _ in members]
        roster, state = encode_roster(names), encode_state(opening(names))
        keys = b"".join([key for _, key in members])
        with self.log(write=True) as log:
            if _number_of(log, name) is not None:
                raise InputError(f"there is already a study called {name!r}")
            (number,) = log.tables.execute("SELECT count(*) FROM studies").fetchone()
            row = number, name, os.urandom(32), round_seconds, keys
            log.tables.execute("INSERT INTO studies VALUES (?, ?, ?, ?, ?)", row)
            log.tables.execute("REPLACE INTO rosters VALUES (?, ?)", [digest(roster), roster])
            signed = sign(self.signer, terms_of(study, number, protocol.max_rounds, roster))
            record = Record(kind=Record.KIND_TERMS, study=number, count=study.nodes)
            record.state_digest = digest(state)
            log.tables.execute("INSERT INTO states VALUES (?, ?)", [number, state])
            log.append(record, signed)
        return StudyTerms(signed, self.public_key)

    def offer(self, name: str) -> StudyTerms | None:
        with self.log() as log:
            number = _number_of(log, name)
            return None if number is None else self.offer_in(log, number)

    def offer_in(self, log: Log, number: int) -> StudyTerms:
        for _, signed in log.events(number, Record.KIND_TERMS):
            return StudyTerms(signed, self.public_key)
        raise StoreError(f"study number {number} has lost its terms; run `ldp-server verify`")

    def roster(self, wanted: bytes) -> bytes:
        with self.log() as log:
            roster = log.blob(ROSTER, wanted)
        if roster and digest(roster) != wanted:
            raise StoreError("a roster is altered; run `ldp-server verify`")
        return roster

    def log_page(self, after: int) -> bytes:
        with self.log() as log:
            return log.page(after)

    def unfinished(self) -> list[int]:
        query = """SELECT number FROM studies WHERE NOT EXISTS
            (SELECT 1 FROM log WHERE study = number AND kind IN (?, ?))"""
        with self.database.transaction() as tables:
            rows = tables.execute(query, [Record.KIND_RELEASE, Record.KIND_FAILURE])
            return [number for (number,) in rows]

    def resume(self, number: int) -> tuple[SignedTerms, Engine, Exception | None] | None:
        """The study as it stood at its last record, and its failure if it had one."""
        query = "SELECT seed, round_seconds FROM studies WHERE number = ?"
        with self.log() as log:
            if not (row := log.tables.execute(query, [number]).fetchone()):
                return None
            offer, keys = self.offer_in(log, number), MemberKeys(log.blob(MEMBER_KEYS, number))
            engine = Engine(offer.study, _protocol(offer.terms.method), int.from_bytes(row[0]))
            failure = _replay(log, number, engine)
        return SignedTerms(offer.terms, self.signer, keys, row[1]), engine, failure


def _protocol(method: str) -> Protocol:
    return BY_METHOD.get(method) or find_protocol(method)


def _number_of(log: Log, name: str) -> int | None:
    row = log.tables.execute("SELECT number FROM studies WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def _replay(log: Log, number: int, engine: Engine) -> Exception | None:
    state_digest = None
    for record, data in log.events(number, *Record.Kind.values()):
        match record.kind:
            case Record.KIND_TERMS:
                state_digest = record.state_digest
            case Record.KIND_PLAN:
                engine.publish(Step({}, data))
                state_digest = record.state_digest
            case Record.KIND_REPORTS:
                engine.receive(untagged(decode_reports(data)))
            case Record.KIND_SEAL:
                engine.seal()
            case Record.KIND_RELEASE:
                engine.publish(Step({}, decode_release(data)))
            case Record.KIND_FAILURE:
                return LdpError(data.decode())
    if state_digest and engine.release is None:
        if digest(state := log.blob(STATE, number)) != state_digest:
            raise StoreError(f"the state of {engine.study.name!r} is altered")
        engine.state = decode_state(state)
    return None


@dataclass(frozen=True)
class StoredJournal(Journal):
    """Each method is one transaction, on disk when it returns."""

    store: Store
    study: int

    def add_reports(self, tagged: Sequence[Reports]) -> Checkpoint:
        with self.store.log(write=bool(tagged)) as log:
            for batch in tagged:
                record = self._record(Record.KIND_REPORTS, batch.round, len(batch.members))
                log.append(record, encode_reports(batch))
            return log.tip()

    def add_seal(self, engine: Engine) -> None:
        self._append(self._record(Record.KIND_SEAL, len(engine.rounds)), b"")

    def add_failure(self, engine: Engine, reason: str) -> None:
        self._append(self._record(Record.KIND_FAILURE, len(engine.rounds)), reason.encode())

    def add_step(self, engine: Engine, step: Step) -> None:
        if isinstance(outcome := step.outcome, Release):
            record = self._record(Record.KIND_RELEASE, len(engine.rounds), len(outcome.edges))
            self._append(record, encode_release(outcome))
            return
        plan, state = decode_plan(outcome, engine.study.nodes), encode_state(step.state)
        record = self._record(Record.KIND_PLAN, plan.round, int(plan.asked.sum()))
        record.charged, record.state_digest = (
            engine.accountant.after(plan).edge_loss(),
            digest(state),
        )
        with self.store.log(write=True) as log:
            log.tables.execute("REPLACE INTO states VALUES (?, ?)", [self.study, state])
            log.append(record, outcome)

    def _record(self, kind: Record.Kind, round_number: int, count: int = 0) -> Record:
        return Record(kind=kind, study=self.study, round=round_number, count=count)

    def _append(self, record: Record, data: bytes) -> None:
        with self.store.log(write=True) as log:
            log.append(record, data)
