"""Checking a whole store against its log, to name the first thing that was altered."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from ldp_client.core.codec.reports import decode_reports
from ldp_client.transport.history import Chain, HistoryError
from ldp_client.transport.rosters import decode_roster
from ldp_client.transport.session import StudyTerms
from ldp_client.transport.signing import digest
from ldp_client.transport.submissions import MemberKeys, round_context
from ldp_client.wire.exchange_pb2 import Checkpoint, Record
from ldp_common.errors import MalformedError
from ldp_server.service.storage.log import Log, indexed_fields
from ldp_server.service.storage.store import MEMBER_KEYS, ROSTER, STATE, Store


def verify(store: Store, seen: Iterable[Checkpoint] = ()) -> Checkpoint:
    """Raise `HistoryError`, or return a checkpoint to keep for next time."""
    chain = Chain(store.public_key, seen)
    with store.log() as log:
        audit = _Audit(log, store.public_key)
        query = "SELECT CAST(record AS BLOB), position, kind, study, round, count FROM log"
        for signed, *columns in log.tables.execute(f"{query} ORDER BY position"):
            record = chain.add(signed)
            if columns != [chain.tip.records, *indexed_fields(record)]:
                raise HistoryError(f"record {chain.tip.records} is altered: its index is wrong")
            audit.check(chain.tip.records, record)
        audit.finish(chain.tip.records)
    return chain.finish()


@dataclass
class _Audit:
    log: Log
    public_key: bytes
    offers: dict[int, StudyTerms] = field(default_factory=dict)
    last_plans: dict[int, tuple[Record, bytes]] = field(default_factory=dict)

    def check(self, position: int, record: Record) -> None:
        data = self.log.data(position)
        if digest(data) != record.digest:
            raise HistoryError(f"record {position} is altered: {self._subject(record, data)}")
        if record.kind == Record.KIND_TERMS:
            terms = self.offers.setdefault(record.study, StudyTerms(data, self.public_key)).terms
            if digest(self.log.blob(ROSTER, terms.roster_digest)) != terms.roster_digest:
                raise HistoryError(f"record {position} is altered: the roster of {terms.study!r}")
        elif record.kind == Record.KIND_PLAN:
            self.last_plans[record.study] = (
                record,
                round_context(self.offers[record.study].signed, data),
            )

    def finish(self, records: int) -> None:
        if self.log.tables.execute("SELECT 1 FROM data WHERE position > ?", [records]).fetchone():
            raise HistoryError(f"record {records + 1} is missing: its data is still there")
        names = {number: offer.terms.study for number, offer in self.offers.items()}
        if dict(self.log.tables.execute("SELECT number, name FROM studies")) != names:
            raise HistoryError("the list of studies is altered")
        for number, (record, _) in self.last_plans.items():
            if digest(self.log.blob(STATE, number)) != record.state_digest:
                raise HistoryError(f"the protocol's state in study {names[number]!r} is altered")

    def _subject(self, record: Record, data: bytes) -> str:
        kind = Record.Kind.Name(record.kind).removeprefix("KIND_").lower()
        if record.kind == Record.KIND_TERMS:
            return f"the terms of study number {record.study}"
        if record.kind == Record.KIND_REPORTS and (name := self._forged_name(record, data)):
            kind = f"report of {name!r}"
        study = self.offers[record.study].terms.study
        return f"the {kind} in round {record.round} of study {study!r}"

    def _forged_name(self, record: Record, data: bytes) -> str | None:
        """Each report keeps its tag, which shows which one of a batch was changed."""
        terms, context = self.offers[record.study].terms, self.last_plans[record.study][1]
        with suppress(MalformedError):
            tagged = decode_reports(data)
            rows = zip(tagged.members.tolist(), tagged.data.to_bytes(), strict=True)
            keys = MemberKeys(self.log.blob(MEMBER_KEYS, record.study))
            member = keys.first_forged(context, rows)
            if member is not None and member < terms.nodes:
                roster = self.log.blob(ROSTER, terms.roster_digest)
                return decode_roster(roster, terms.nodes)[member]
        return None
