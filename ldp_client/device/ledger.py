"""A device's lifetime budget, and every report that it has been charged for.

Joining a study reserves all that the study declares. A report is stored in the transaction
that charges for it, and only stored bytes are ever sent: fresh noise would be a second answer.
"""

import hashlib
import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from ldp_client.core.budget import Account, Balance, Standing, label_key
from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.epsilon import DELTA_UNIT, UNIT
from ldp_client.core.labels import randomised_labels
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import Study
from ldp_client.core.responder import Responder, Verdict
from ldp_client.wire.exchange_pb2 import Checkpoint
from ldp_common.database import Database, Schema, StoreError
from ldp_common.errors import BudgetError, MalformedError
from ldp_common.files import spelling

# With a rollback journal every commit is in the one file, so losing another file loses none.
SCHEMA = Schema(
    "ledger",
    version=2,
    journal_mode="DELETE",
    tables="""
    CREATE TABLE budget (
        millionths INTEGER NOT NULL, delta INTEGER NOT NULL, checksum TEXT NOT NULL
    );
    CREATE TABLE accounts (
        study TEXT PRIMARY KEY, signed_terms BLOB NOT NULL, declared INTEGER NOT NULL,
        spent INTEGER NOT NULL, standing TEXT NOT NULL, delta INTEGER NOT NULL
    );
    CREATE TABLE entries (
        study TEXT, round INTEGER, digest BLOB NOT NULL, plan BLOB NOT NULL,
        report BLOB NOT NULL, verdict INTEGER, records INTEGER, head BLOB,
        PRIMARY KEY (study, round)
    );
    """,
    upgrades={
        2: """
        ALTER TABLE budget ADD COLUMN label_millionths INTEGER;
        CREATE TABLE labels (
            label_set TEXT, epsilon INTEGER, answer INTEGER NOT NULL,
            PRIMARY KEY (label_set, epsilon)
        )"""
    },
)


@dataclass(frozen=True)
class Entry:
    """One answered round. It has a verdict once its receipt has come."""

    round: int
    plan: bytes
    report: bytes
    verdict: int | None

    @property
    def is_counted(self) -> bool:
        return self.verdict in (Verdict.COUNTED, Verdict.REPEATED)


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path, self._database = path, Database(path, SCHEMA)

    @staticmethod
    def create(path: Path, budget: int, delta: int) -> None:
        checksum = _checksum(Balance(budget, {}, delta), [])
        SCHEMA.create(path, f"INSERT INTO budget VALUES ({budget:d}, {delta:d}, '{checksum}')")

    def close(self) -> None:
        self._database.close()

    def balance(self) -> Balance:
        with self._checked() as (_, balance):
            return balance

    def entries(self, study: str) -> list[Entry]:
        with self._checked() as (tables, _):
            return _entries(tables, study)

    def checkpoints(self) -> list[Checkpoint]:
        with self._checked() as (tables, _):
            rows = tables.execute("SELECT records, head FROM entries WHERE head IS NOT NULL")
            return [Checkpoint(records=records, head=head) for records, head in rows]

    def lower_budget(self, budget: int, delta: int | None) -> None:
        with self._checked(write=True) as (tables, balance):
            if not balance.held <= budget <= balance.budget:
                raise BudgetError(
                    f"this device is enrolled with a lifetime budget of {balance.budget / UNIT:g}, "
                    f"which can never rise, nor fall below the {balance.held / UNIT:g} in use"
                )
            delta = balance.delta if delta is None else delta
            if not balance.delta_held() <= delta <= balance.delta:
                raise BudgetError(
                    "this device is enrolled with a lifetime delta of "
                    f"{balance.delta / DELTA_UNIT:g}, which can never rise, nor fall below what "
                    "is in use"
                )
            tables.execute("UPDATE budget SET millionths = ?, delta = ?", [budget, delta])

    def set_label_budget(self, budget: int) -> None:
        with self._checked(write=True) as (tables, balance):
            most = budget if balance.label_budget is None else balance.label_budget
            if not balance.label_spent <= budget <= most:
                raise BudgetError(
                    f"this device has a lifetime label budget of {most / UNIT:g}, which can never "
                    f"rise, nor fall below the {balance.label_spent / UNIT:g} spent"
                )
            tables.execute("UPDATE budget SET label_millionths = ?", [budget])

    def noisy_label(self, study: Study, label: str | None) -> int:
        """The stored answer to the study's label question, drawn and charged now if there is none.

        A label that is not in the study's set counts as none.
        """
        with self._checked(write=True) as (tables, balance):
            if (answer := balance.label_answers.get(key := label_key(study))) is None:
                balance.require(study)
                places = {spelling(name): place for place, name in enumerate(study.label_set)}
                true = np.array([-1 if label is None else places.get(spelling(label), -1)])
                noise = np.zeros(1, np.int64), RandomStream(os.urandom(32))
                answer = int(randomised_labels(true, len(study.label_set), key[1], *noise)[0])
                tables.execute("INSERT INTO labels VALUES (?, ?, ?)", [*key, answer])
        return answer

    def join(self, study: Study, signed_terms: bytes) -> None:
        """Reserve all that the study declares, and keep its terms, with their unit of privacy."""
        with self._checked(write=True) as (tables, balance):
            known = balance.accounts.get(study.name)
            if known and known.signed_terms != signed_terms:
                raise MalformedError(f"the terms of study {study.name!r} have changed")
            if not known or known.standing in (Standing.LEFT, Standing.DONE):
                balance.require(study)
                amounts = study.epsilon_device, known.spent if known else 0
                row = study.name, signed_terms, *amounts, Standing.JOINED, study.delta
                tables.execute("REPLACE INTO accounts VALUES (?, ?, ?, ?, ?, ?)", row)

    def close_account(self, study: str, standing: Standing) -> None:
        """Free what the study reserved and did not spend. Nothing undoes a withdrawal."""
        with self._checked(write=True) as (tables, _):
            change = "UPDATE accounts SET standing = ? WHERE study = ? AND standing != ?"
            tables.execute(change, [standing, study, Standing.WITHDRAWN])

    def answer(self, encoded_plan: bytes, device: Responder) -> Entry:
        """The stored report for this plan, made and charged now if there is none.

        `device` is fresh. It is taken through the stored plans, to cost this one on top of them.
        """
        study, nodes = device.study.name, device.study.nodes
        with self._checked(write=True) as (tables, balance):
            if balance.accounts[study].standing != Standing.JOINED:
                raise BudgetError(f"this device is no longer in study {study!r}")
            for entry in _entries(tables, study):
                if entry.plan == encoded_plan:
                    return entry
                device.charge(decode_plan(entry.plan, nodes))
            plan = decode_plan(encoded_plan, nodes)
            report = device.answer(plan).data.values.tobytes()
            spent = device.accountant.device_loss(device.members)
            if device.study.delta:  # Its bound holds for the declared total, not for a running one.
                spent = device.study.epsilon_device
            tables.execute("UPDATE accounts SET spent = ? WHERE study = ?", [spent, study])
            row = study, plan.round, _digest(encoded_plan, report), encoded_plan, report
            tables.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, NULL, NULL, NULL)", row)
        return Entry(plan.round, encoded_plan, report, None)

    def keep_receipt(self, study: str, number: int, verdict: int, checkpoint: Checkpoint) -> None:
        """A round's first checkpoint is kept, since it is what would show a rewritten log."""
        change = """UPDATE entries SET verdict = ?, records = coalesce(records, ?),
            head = coalesce(head, ?) WHERE study = ? AND round = ?"""
        with self._checked(write=True) as (tables, _):
            tables.execute(change, [verdict, checkpoint.records, checkpoint.head, study, number])

    def forget_verdicts(self, study: str, rounds: Collection[int]) -> None:
        """The aggregator has lost these reports, so they are to be sent again."""
        with self._checked(write=True) as (tables, _):
            change = "UPDATE entries SET verdict = NULL WHERE study = ? AND round = ?"
            tables.executemany(change, [(study, number) for number in rounds])

    @contextmanager
    def _checked(self, write: bool = False) -> Iterator[tuple[sqlite3.Connection, Balance]]:
        """SQLite does not notice a changed figure or a lost row, and either could be a refund."""
        with self._database.transaction(write) as tables:
            balance, checksum = _audit(tables)
            if tables.execute("SELECT checksum FROM budget").fetchall() != [(checksum,)]:
                raise StoreError(f"the ledger {self._path} is corrupt: its checksum is wrong")
            yield tables, balance
            if write:
                tables.execute("UPDATE budget SET checksum = ?", [_audit(tables)[1]])


def _entries(tables: sqlite3.Connection, study: str) -> list[Entry]:
    query = "SELECT digest, round, plan, report, verdict FROM entries WHERE study = ?"
    rows = tables.execute(f"{query} ORDER BY round", [study]).fetchall()
    if any(row[0] != _digest(row[2], row[3]) for row in rows):
        raise StoreError(f"the ledger is corrupt: a report of study {study!r} has changed")
    return [Entry(*row[1:]) for row in rows]


def _digest(plan: bytes, report: bytes) -> bytes:
    return hashlib.sha256(plan + report).digest()


def _audit(tables: sqlite3.Connection) -> tuple[Balance, str]:
    query = "SELECT max(millionths), max(delta), max(label_millionths) FROM budget"
    budget, *limits = tables.execute(query).fetchone()
    labels = tables.execute("SELECT * FROM labels ORDER BY label_set, epsilon")
    answers = {(label_set, epsilon): answer for label_set, epsilon, answer in labels}
    accounts = tables.execute("SELECT * FROM accounts ORDER BY study")
    balance = Balance(
        budget, {row[0]: Account(*row) for row in accounts}, limits[0], limits[1], answers
    )
    entries = tables.execute("SELECT study, round, digest FROM entries ORDER BY study, round")
    return balance, _checksum(balance, entries.fetchall())


def _checksum(balance: Balance, entries: list[tuple[object, ...]]) -> str:
    content = [balance.budget, balance.delta, *map(astuple, balance.accounts.values()), *entries]
    if balance.label_budget is not None or balance.label_answers:  # format 1 had neither
        content += [balance.label_budget, balance.label_answers]
    return hashlib.sha256(ascii(content).encode()).hexdigest()
