"""A study as records in the log: writing them as it runs, and replaying them to resume it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.codec.reports import Reports, decode_reports, encode_reports
from ldp_client.transport.signing import digest
from ldp_client.transport.submissions import MemberKeys, untagged
from ldp_client.wire.exchange_pb2 import Checkpoint, Record
from ldp_common.database import StoreError
from ldp_common.errors import LdpError
from ldp_server.engine.release import Release
from ldp_server.engine.rounds import Engine, Step, merged
from ldp_server.service.journal import (
    CANCELLED,
    DEPARTURES,
    ORDERS,
    Journal,
    Orders,
    decode_members,
    encode_members,
)
from ldp_server.service.signed_terms import StudyKeys
from ldp_server.service.storage.arrays import (
    decode_release,
    decode_state,
    encode_release,
    encode_state,
)
from ldp_server.service.storage.log import Log
from ldp_server.service.storage.store import MEMBER_KEYS, Store, orders_in, protocol_named

_BATCHES_AT_ONCE = 1 << 14


@dataclass
class StoredJournal(Journal):
    """Each method is one transaction, on disk when it returns."""

    store: Store
    study: int
    _read_to: int  # the position up to which the operator's records have been seen

    def roster(self) -> bytes:
        with self.store.log() as log:
            return log.roster(self.store.terms_in(log, self.study).message.roster_digest)

    def new_orders(self) -> list[tuple[Record, bytes]]:
        with self.store.log() as log:
            orders = list(log.events(self.study, *ORDERS, *DEPARTURES, after=self._read_to))
            self._read_to = log.tip().records
        return orders

    def add_arrivals(
        self, number: int, handed: Sequence[int], tagged: Sequence[Reports]
    ) -> Checkpoint:
        with self.store.log(write=bool(handed or tagged)) as log:
            if handed:
                record = self._record(Record.KIND_HANDOVER, number, len(handed))
                log.append(record, encode_members(handed))
            for batch in tagged:
                record = self._record(Record.KIND_REPORTS, batch.round, len(batch.members))
                log.append(record, encode_reports(batch))
            return log.tip()

    def add_departure(self, member: int) -> bool:
        return self._append(self._record(Record.KIND_LEAVE, 0, 1), encode_members([member]))

    def add_seal(self, engine: Engine) -> None:
        self._append(self._record(Record.KIND_SEAL, len(engine.rounds)), b"")

    def add_failure(self, engine: Engine, reason: str) -> None:
        self._append(self._record(Record.KIND_FAILURE, len(engine.rounds)), reason.encode())

    def add_step(self, engine: Engine, step: Step) -> None:
        if isinstance(outcome := step.outcome, Release):
            record = self._record(Record.KIND_RELEASE, len(engine.rounds), len(outcome.links))
            is_added = self._append(record, encode_release(outcome))
        else:
            plan, state = decode_plan(outcome, engine.study.nodes), encode_state(step.state)
            record = self._record(Record.KIND_PLAN, plan.round, int(plan.asked.sum()))
            record.quota, record.state_digest = step.quota, digest(state)
            record.charged = engine.accountant.after(plan).edge_loss()
            is_added = self._append(record, outcome, state)
        if not is_added:
            raise LdpError(CANCELLED)

    def _record(self, kind: Record.Kind, round_number: int, count: int = 0) -> Record:
        return Record(kind=kind, study=self.study, round=round_number, count=count)

    def _append(self, record: Record, data: bytes, state: bytes | None = None) -> bool:
        """Adds nothing to a study that has ended, as the operator may just have made it."""
        with self.store.log(write=True) as log:
            if log.has_ended(self.study):
                return False
            if state is not None:
                log.keep_state(self.study, state)
            log.append(record, data)
        return True


class Resumed(NamedTuple):
    """The arguments of a `LiveStudy`."""

    keys: StudyKeys
    engine: Engine
    journal: StoredJournal
    orders: Orders
    lap: float


def resume(store: Store, number: int) -> Resumed | None:
    """The study as it stood at its last record."""
    query = "SELECT seed FROM studies WHERE number = ?"
    with store.snapshot() as log:
        if not (row := log.tables.execute(query, [number]).fetchone()):
            return None
        terms, orders = store.terms_in(log, number), orders_in(log, number)
        keys = StudyKeys(terms, store.signer, MemberKeys(log.blob(MEMBER_KEYS, number)))
        engine = Engine(terms.study, protocol_named(terms.message.method), int.from_bytes(row[0]))
        _replay(log, number, engine)
        journal = StoredJournal(store, number, log.tip().records)
        first, last = log.times(number, Record.KIND_REPORTS, 1)
    keys.handles  # noqa: B018 (slow for a large roster, so not left to the event loop)
    return Resumed(keys, engine, journal, orders, last - first)


def _replay(log: Log, number: int, engine: Engine) -> None:
    state_digest, departed = None, []
    batches: defaultdict[int, list[Reports]] = defaultdict(list)

    def count_reports() -> None:  # together, since a lone report costs as much as thousands
        while batches:
            engine.count(untagged(merged(batches.popitem()[1])))

    for record, data in log.events(number, *Record.Kind.values()):
        match record.kind:
            case Record.KIND_TERMS:
                state_digest = record.state_digest
            case Record.KIND_PLAN:
                engine.publish(Step({}, data, record.quota))
                state_digest = record.state_digest
            case Record.KIND_HANDOVER:
                for member in decode_members(data).tolist():
                    engine.rounds[record.round - 1].hand_to(member)
            case Record.KIND_REPORTS:
                batches[record.round].append(decode_reports(data))
                if len(batches[record.round]) >= _BATCHES_AT_ONCE:
                    count_reports()
            case Record.KIND_SEAL:
                engine.seal()
            case Record.KIND_LEAVE | Record.KIND_REVOKE:
                departed.append(decode_members(data))
            case Record.KIND_RELEASE:
                engine.publish(Step({}, decode_release(data)))
            case Record.KIND_FAILURE | Record.KIND_CANCEL:
                engine.failure = LdpError(data.decode() or CANCELLED)
    count_reports()
    # Last, since a member may have been handed a plan just after its revocation was written.
    for members in departed:
        engine.leave(members)
    if state_digest and not engine.is_over:
        if digest(state := log.state(number)) != state_digest:
            raise StoreError(f"the state of {engine.study.name!r} is altered")
        engine.state = decode_state(state)
