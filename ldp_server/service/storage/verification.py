"""Checking a whole store against its log, to name the first thing that was altered."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from ldp_client.core.codec.reports import decode_reports
from ldp_client.transport.history import Chain, HistoryError
from ldp_client.transport.rosters import is_roster_of
from ldp_client.transport.signing import digest
from ldp_client.transport.submissions import MemberKeys, round_context
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import Checkpoint, Record
from ldp_common.database import StoreError
from ldp_common.errors import MalformedError
from ldp_server.service.storage.log import Log, indexed_fields
from ldp_server.service.storage.store import MEMBER_KEYS, Store, names_in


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
    terms: dict[int, StudyTerms] = field(default_factory=dict)
    state_digests: dict[int, bytes] = field(default_factory=dict)
    contexts: dict[tuple[int, int], bytes] = field(default_factory=dict)

    def check(self, position: int, record: Record) -> None:
        data = self.log.data(position)
        if digest(data) != record.digest:
            raise HistoryError(f"record {position} is altered: {self._subject(record, data)}")
        if record.kind == Record.KIND_TERMS:
            terms = self.terms.setdefault(record.study, StudyTerms(data, self.public_key))
            if not self._has_its_roster(terms):
                raise HistoryError(f"record {position} is altered: the roster of {terms.name!r}")
        elif record.kind == Record.KIND_PLAN:
            context = round_context(self.terms[record.study].signed, data)
            self.contexts[record.study, record.round] = context
        if record.state_digest:
            self.state_digests[record.study] = record.state_digest

    def finish(self, records: int) -> None:
        if self.log.tables.execute("SELECT 1 FROM data WHERE position > ?", [records]).fetchone():
            raise HistoryError(f"record {records + 1} is missing: its data is still there")
        names = {number: terms.name for number, terms in self.terms.items()}
        if dict(self.log.tables.execute("SELECT number, name FROM studies")) != names:
            raise HistoryError("the list of studies is altered")
        for number, expected in self.state_digests.items():
            if digest(self.log.state(number)) != expected:
                raise HistoryError(f"the protocol's state in study {names[number]!r} is altered")

    def _has_its_roster(self, terms: StudyTerms) -> bool:
        try:
            names, roster = names_in(self.log, terms), self.log.roster(terms.message.roster_digest)
        except StoreError:
            return False
        return not terms.message.keyed_roster or is_roster_of(names, roster)

    def _subject(self, record: Record, data: bytes) -> str:
        kind = Record.Kind.Name(record.kind).removeprefix("KIND_").lower()
        if record.kind == Record.KIND_TERMS:
            return f"the terms of study number {record.study}"
        if record.kind == Record.KIND_REPORTS and (name := self._forged_name(record, data)):
            kind = f"report of {name!r}"
        study = self.terms[record.study].name
        return f"the {kind} in round {record.round} of study {study!r}"

    def _forged_name(self, record: Record, data: bytes) -> str | None:
        """Each report keeps its tag, which shows which one of a batch was changed."""
        terms, context = self.terms[record.study], self.contexts[record.study, record.round]
        with suppress(MalformedError):
            tagged = decode_reports(data)
            rows = zip(tagged.members.tolist(), tagged.data.to_bytes(), strict=True)
            keys = MemberKeys(self.log.blob(MEMBER_KEYS, record.study))
            member = keys.first_forged(context, rows)
            if member is not None and member < terms.message.nodes:
                return names_in(self.log, terms)[member]
        return None
