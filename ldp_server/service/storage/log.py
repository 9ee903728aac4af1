"""The signed, hash-chained log, within one transaction. Its data is kept beside it."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport.history import head_of
from ldp_client.transport.signing import ForgedError, digest, read_signed, sign
from ldp_client.wire.exchange_pb2 import Checkpoint, LogPage, Record
from ldp_common.database import StoreError

PAGE_RECORDS = 4096


@dataclass(frozen=True)
class Log:
    tables: sqlite3.Connection
    signer: Ed25519PrivateKey

    def tip(self) -> Checkpoint:
        query = "SELECT position, record FROM log ORDER BY position DESC LIMIT 1"
        last = self.tables.execute(query).fetchone()
        return Checkpoint(records=last[0], head=head_of(last[1])) if last else Checkpoint()

    def append(self, record: Record, data: bytes = b"") -> None:
        tip = self.tip()
        record.MergeFrom(Record(previous=tip.head, time=int(time.time()), digest=digest(data)))
        position = tip.records + 1
        row = position, *indexed_fields(record), sign(self.signer, record)
        self.tables.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", row)
        self.tables.execute("REPLACE INTO data VALUES (?, ?)", [position, data])

    def page(self, after: int) -> bytes:
        query = "SELECT record FROM log WHERE position > ? ORDER BY position LIMIT ?"
        rows = self.tables.execute(query, [min(after, self.tip().records), PAGE_RECORDS])
        return LogPage(records=[record for (record,) in rows]).SerializeToString()

    def events(self, study: int, *kinds: int) -> Iterator[tuple[Record, bytes]]:
        """A study's records of these kinds, in order, each with its data. None is altered."""
        public_key = self.signer.public_key().public_bytes_raw()
        query = f"""SELECT position, CAST(record AS BLOB) FROM log
            WHERE study = ? AND kind IN ({", ".join("?" * len(kinds))}) ORDER BY position"""
        for position, signed in self.tables.execute(query, [study, *kinds]).fetchall():
            try:
                record, data = read_signed(Record, signed, public_key), self.data(position)
                if digest(data) != record.digest or record.study != study:
                    raise ForgedError
            except ForgedError:
                raise StoreError(f"record {position} is altered; run `ldp-server verify`") from None
            yield record, data

    def data(self, position: int) -> bytes:
        return self.blob("SELECT CAST(data AS BLOB) FROM data WHERE position = ?", position)

    def blob(self, query: str, key: object) -> bytes:
        """The one value that the query selects, or no bytes."""
        row = self.tables.execute(query, [key]).fetchone()
        return row[0] if row else b""


def indexed_fields(record: Record) -> tuple[int, int, int, int]:
    return record.kind, record.study, record.round, record.count
