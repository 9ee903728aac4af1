"""SQLite as the ledger and the store both use it: versioned, durable and private."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ldp_common.errors import LdpError
from ldp_common.files import write_atomically

_BUSY_SECONDS = 60


class StoreError(LdpError):
    """A database cannot be read or written. A failed write has changed nothing."""


@dataclass(frozen=True)
class Schema:
    name: str
    version: int
    tables: str
    journal_mode: str

    def create(self, path: Path, first_rows: str = "") -> None:
        """The file appears whole or not at all, and never replaces another."""
        with closing(sqlite3.connect(":memory:")) as draft:
            draft.executescript(f"{self.tables}{first_rows}; PRAGMA user_version = {self.version}")
            write_atomically(path, draft.serialize(), replace=False)


class Database:
    """One connection that threads may share. Opening never creates the file."""

    def __init__(self, path: Path, schema: Schema) -> None:
        self._label = f"the {schema.name} {path}"
        self._lock = threading.Lock()
        if not path.is_file():
            raise StoreError(f"{self._label} is missing")
        with self._translated_errors():
            self._connection = sqlite3.connect(
                f"{path.resolve().as_uri()}?mode=rw",
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
            if version != schema.version:
                cause = "is from a later release" if version > schema.version else "is corrupt"
                raise StoreError(f"{self._label} {cause}: its format is {version}")
            self._connection.execute(f"PRAGMA journal_mode = {schema.journal_mode}")
            # Anything less can lose the last commit in a power cut.
            self._connection.execute("PRAGMA synchronous = EXTRA")
            self._connection.execute("PRAGMA fullfsync = ON")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A writer excludes every other writer, in any process, from its first read."""
        with self._lock, self._translated_errors():
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield self._connection
                self._connection.commit()
            finally:
                self._connection.rollback()

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DataError as error:  # trying again cannot help
            raise LdpError(f"{self._label} cannot hold a value: {error}") from error
        except sqlite3.DatabaseError as error:
            raise StoreError(f"{self._label} cannot be used: {error}") from error
