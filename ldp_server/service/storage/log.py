"""The signed, hash-chained log, within one transaction. Its data is kept beside it."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.core.codec.messages import parse
from ldp_client.transport.history import head_of
from ldp_client.transport.signing import ForgedError, digest, read_signed, sign
from ldp_client.wire.exchange_pb2 import Checkpoint, LogPage, Record, Signed
from ldp_common.database import StoreError
from ldp_server.service.journal import ENDINGS

PAGE_RECORDS = 4096
PIECE_BYTES = 256 << 20  # SQLite holds at most 1 GB in one value
_ENDED = f"SELECT 1 FROM log WHERE kind IN {ENDINGS}"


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
        self._put("data", position, data)

    def keep_state(self, study: int, state: bytes) -> None:
        self._put("states", study, state)

    def page(self, after: int) -> bytes:
        query = "SELECT record FROM log WHERE position > ? ORDER BY position LIMIT ?"
        rows = self.tables.execute(query, [min(after, self.tip().records), PAGE_RECORDS])
        return LogPage(records=[record for (record,) in rows]).SerializeToString()

    def events(
        self, study: int, *kinds: int, after: int = 0, only_round: int | None = None
    ) -> Iterator[tuple[Record, bytes]]:
        """A study's records of these kinds, in order, each with its data. None is altered."""
        for position, record in self._records(study, kinds, after, only_round):
            if digest(data := self.data(position)) != record.digest:
                raise _altered(position)
            yield record, data

    def records(self, study: int, *kinds: int) -> list[Record]:
        return [record for _, record in self._records(study, kinds)]

    def times(self, study: int, kind: int, round_number: int) -> tuple[int, int]:
        """When the first and the last such record of a round were written, before its seal."""
        query = """SELECT CAST(record AS BLOB) FROM log WHERE study = ?1 AND kind = ?2
            AND round = ?3 AND position < coalesce((SELECT min(position) FROM log
            WHERE study = ?1 AND kind = ?4 AND round = ?3), 1 << 62) ORDER BY position {} LIMIT 1"""
        values = study, kind, round_number, Record.KIND_SEAL
        rows = [
            self.tables.execute(query.format(way), values).fetchone() for way in ("ASC", "DESC")
        ]
        first, last = (parse(Record, parse(Signed, row[0]).body).time if row else 0 for row in rows)
        return first, last

    def unfinished(self) -> list[int]:
        query = f"SELECT number FROM studies WHERE NOT EXISTS ({_ENDED} AND study = number)"
        return [number for (number,) in self.tables.execute(query)]

    def has_ended(self, study: int) -> bool:
        return bool(self.tables.execute(f"{_ENDED} AND study = ?", [study]).fetchone())

    def data(self, position: int) -> bytes:
        return self._get("SELECT CAST(data AS BLOB) FROM data WHERE position = ?", "data", position)

    def state(self, study: int) -> bytes:
        return self._get("SELECT CAST(state AS BLOB) FROM states WHERE study = ?", "states", study)

    def roster(self, wanted: bytes) -> bytes:
        roster = self.blob("SELECT CAST(roster AS BLOB) FROM rosters WHERE digest = ?", wanted)
        if digest(roster) != wanted:
            raise StoreError("a roster is altered; run `ldp-server verify`")
        return roster

    def blob(self, query: str, key: object) -> bytes:
        """The one value that the query selects, or no bytes."""
        row = self.tables.execute(query, [key]).fetchone()
        return row[0] if row else b""

    def _records(
        self, study: int, kinds: Sequence[int], after: int = 0, only_round: int | None = None
    ) -> Iterator[tuple[int, Record]]:
        public_key = self.signer.public_key().public_bytes_raw()
        query = f"""SELECT position, CAST(record AS BLOB) FROM log INDEXED BY log_by_study
            WHERE study = ? AND position > ? AND round = coalesce(?, round)
            AND kind IN ({", ".join("?" * len(kinds))}) ORDER BY position"""
        for position, signed in self.tables.execute(query, [study, after, only_round, *kinds]):
            try:
                record = read_signed(Record, signed, public_key)
            except ForgedError:
                raise _altered(position) from None
            if record.study != study:
                raise _altered(position)
            yield position, record

    def _put(self, table: str, key: int, value: bytes) -> None:
        whole = memoryview(value)
        self.tables.execute(f"REPLACE INTO {table} VALUES (?, ?)", [key, whole[:PIECE_BYTES]])
        self.tables.execute("DELETE FROM pieces WHERE owner = ? AND key = ?", [table, key])
        for start in range(PIECE_BYTES, len(value), PIECE_BYTES):
            row = table, key, start, whole[start : start + PIECE_BYTES]
            self.tables.execute("INSERT INTO pieces VALUES (?, ?, ?, ?)", row)

    def _get(self, first: str, table: str, key: int) -> bytes:
        query = "SELECT CAST(piece AS BLOB) FROM pieces WHERE owner = ? AND key = ? ORDER BY start"
        rest = [piece for (piece,) in self.tables.execute(query, [table, key])]
        return b"".join([self.blob(first, key), *rest])


def _altered(position: int) -> StoreError:
    return StoreError(f"record {position} is altered; run `ldp-server verify`")


def indexed_fields(record: Record) -> tuple[int, int, int, int]:
    return record.kind, record.study, record.round, record.count
