"""Studies on disk. The operator's commands and the running server each open their own store."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.core.epsilon import UNIT
from ldp_client.transport.rosters import decode_names, encode_names, encode_roster
from ldp_client.transport.signing import digest, sign
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import Record, Studies
from ldp_common.database import Database, StoreError
from ldp_common.errors import InputError, MalformedError
from ldp_server.engine.contract import Protocol, State
from ldp_server.engine.pacing import MIN_TURNOUT, Rules
from ldp_server.engine.roster import roster_order
from ldp_server.engine.rounds import design_study
from ldp_server.protocols import find_protocol
from ldp_server.queries import BY_METHOD
from ldp_server.service.declared import NOTHING_DECLARED, Declared
from ldp_server.service.journal import ORDERS, Orders, encode_members
from ldp_server.service.limits import installed_memory
from ldp_server.service.signed_terms import sign_terms
from ldp_server.service.storage.arrays import encode_state
from ldp_server.service.storage.log import Log
from ldp_server.service.storage.schema import SCHEMA

MAX_STUDY_NAME = 100
MEMBER_KEYS = "SELECT CAST(member_keys AS BLOB) FROM studies WHERE number = ?"
_NAMES = "SELECT CAST(names AS BLOB) FROM names WHERE study = ?"


class Store:
    def __init__(self, path: Path, signer: Ed25519PrivateKey) -> None:
        self._open = partial(Database, path, SCHEMA, partial(_one_writer, path))
        self.database, self.signer = self._open(), signer
        self.public_key = signer.public_key().public_bytes_raw()
        self._listed: tuple[object, bytes] = None, b""

    @contextmanager
    def log(self, write: bool = False) -> Iterator[Log]:
        with self.database.transaction(write) as tables:
            yield Log(tables, self.signer)

    @contextmanager
    def snapshot(self) -> Iterator[Log]:
        """For a long read, on a connection of its own, so that other studies can go on writing."""
        with closing(self._open()) as database, database.transaction() as tables:
            yield Log(tables, self.signer)

    def start(
        self,
        name: str,
        method: str,
        epsilon_edge: int,
        deadline: float,
        delta: int = 0,
        opening: Callable[[list[str]], State] = lambda roster: {},
        max_download: int = 0,
        min_turnout: float = MIN_TURNOUT,
        declared: Declared = NOTHING_DECLARED,
    ) -> StudyTerms:
        """Begin a study of the present members. A running server takes it up by itself.

        `opening` gives the protocol's first state, from the names in roster order.
        """
        if not (0 < len(name) <= MAX_STUDY_NAME and name.isprintable()):
            raise InputError(f"a study's name needs 1 to {MAX_STUDY_NAME} printable characters")
        with self.database.transaction() as tables:
            invited = tables.execute("SELECT name, key FROM members").fetchall()
        members = invited + declared.keyed_items([name for name, _ in invited])
        protocol, memory = protocol_named(method), installed_memory()
        members = [members[place] for place in roster_order([name for name, _ in members])]
        roster, order = encode_roster(
            [name for name, _ in members], self.signer.private_bytes_raw()
        )
        names = [members[place][0] for place in order]
        attributes = declared.over(names)
        study = design_study(
            name, protocol, len(members), epsilon_edge, delta, max_download, memory, attributes
        )
        keys = b"".join([members[place][1] for place in order])
        state = encode_state(opening(names) | attributes.as_state())
        with self.log(write=True) as log:
            if _number_of(log, name) is not None:
                raise InputError(f"there is already a study called {name!r}")
            if not set(log.tables.execute("SELECT name, key FROM members")).issuperset(invited):
                raise InputError("a member was revoked while the study was set up; start it again")
            (number,) = log.tables.execute("SELECT count(*) FROM studies").fetchone()
            row = number, name, os.urandom(32), deadline, keys
            log.tables.execute("INSERT INTO studies VALUES (?, ?, ?, ?, ?)", row)
            log.tables.execute("INSERT INTO names VALUES (?, ?)", [number, encode_names(names)])
            log.tables.execute("REPLACE INTO rosters VALUES (?, ?)", [digest(roster), roster])
            log.keep_state(number, state)
            terms = sign_terms(
                self.signer, study, number, protocol.max_rounds, digest(roster), len(roster)
            )
            record = Record(kind=Record.KIND_TERMS, study=number, count=study.nodes)
            record.state_digest, record.min_turnout = digest(state), round(min_turnout * UNIT)
            log.append(record, terms.signed)
        return terms

    def order(self, terms: StudyTerms, record: Record) -> None:
        """Put one of the operator's orders in the log, where a running server will see it."""
        with self.log(write=True) as log:
            if log.has_ended(terms.number):
                raise InputError(f"study {terms.name!r} has ended")
            record.study = terms.number
            log.append(record)

    def revoke(self, names: Sequence[str]) -> list[str]:
        """Returns the unfinished studies that they were taken out of.

        A member that is added again gets a new key, so its old invite stays useless.
        """
        revoked, studies = set(names), []
        with self.log(write=True) as log:
            for name in names:
                if not log.tables.execute("DELETE FROM members WHERE name = ?", [name]).rowcount:
                    raise InputError(f"{name!r} is not a member; nobody was revoked")
            for number in log.unfinished():
                terms = self.terms_in(log, number)
                if places := [p for p, name in enumerate(names_in(log, terms)) if name in revoked]:
                    record = Record(kind=Record.KIND_REVOKE, study=number, count=len(places))
                    log.append(record, encode_members(places))
                    studies.append(terms.name)
        return studies

    def terms(self, name: str) -> StudyTerms | None:
        with self.log() as log:
            number = _number_of(log, name)
            return None if number is None else self.terms_in(log, number)

    def all_terms(self) -> list[StudyTerms]:
        with self.log() as log:
            numbers = log.tables.execute("SELECT number FROM studies ORDER BY number").fetchall()
            return [self.terms_in(log, number) for (number,) in numbers]

    def terms_in(self, log: Log, number: int) -> StudyTerms:
        for _, signed in log.events(number, Record.KIND_TERMS):
            return StudyTerms(signed, self.public_key)
        raise StoreError(f"study number {number} has lost its terms; run `ldp-server verify`")

    def names(self, terms: StudyTerms) -> list[str]:
        with self.log() as log:
            return names_in(log, terms)

    def log_page(self, after: int) -> bytes:
        with self.log() as log:
            return log.page(after)

    def unfinished(self) -> list[int]:
        with self.log() as log:
            return log.unfinished()

    def signed_studies(self) -> bytes:
        with self.log() as log:
            (begun,) = log.tables.execute("SELECT count(*) FROM studies").fetchone()
            if (begun, numbers := log.unfinished()) != self._listed[0]:
                terms = [self.terms_in(log, number).signed for number in numbers]
                self._listed = (begun, numbers), sign(self.signer, Studies(open=terms, begun=begun))
            return self._listed[1]


def protocol_named(method: str) -> Protocol:
    return BY_METHOD.get(method) or find_protocol(method)


def names_in(log: Log, terms: StudyTerms) -> list[str]:
    """The members of a study, in its order."""
    message = terms.message
    stored = log.blob(_NAMES, terms.number)
    try:
        encoded = stored if message.keyed_roster else log.roster(message.roster_digest)
        return decode_names(encoded, message.nodes)
    except MalformedError:
        raise StoreError("a roster is altered; run `ldp-server verify`") from None


def orders_in(log: Log, number: int) -> Orders:
    query = "SELECT round_seconds FROM studies WHERE number = ?"
    orders = Orders(Rules(deadline=log.tables.execute(query, [number]).fetchone()[0]))
    for record, _ in log.events(number, Record.KIND_TERMS, *ORDERS):
        orders.add(record)
    return orders


def _number_of(log: Log, name: str) -> int | None:
    row = log.tables.execute("SELECT number FROM studies WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


@contextmanager
def _one_writer(store: Path) -> Iterator[None]:
    """Before 3.51.3, SQLite can lose commits if one connection writes while another checkpoints.

    It checkpoints within a commit, but after letting the next writer in. This lock covers both.
    """
    descriptor = os.open(store.with_name("write.lock"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
