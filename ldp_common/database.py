"""SQLite as the ledger and the store both use it: versioned, durable and private."""

import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from ldp_common.errors import LdpError
from ldp_common.files import write_atomically

_BUSY_SECONDS = 60


class StoreError(LdpError):
    """A database cannot be read or written. A failed write has changed nothing."""


@dataclass(frozen=True)
class Schema:
    """`tables` makes format 1, and `upgrades[v]` takes the format before `v` to `v`."""

    name: str
    version: int
    tables: str
    journal_mode: str
    upgrades: Mapping[int, str] = field(default_factory=dict)

    def create(self, path: Path, first_rows: str = "") -> None:
        """The file appears whole or not at all, and never replaces another."""
        with closing(sqlite3.connect(":memory:")) as draft:
            draft.executescript(f"{self.tables}{first_rows}; PRAGMA user_version = 1")
            write_atomically(path, draft.serialize(), replace=False)


class Database:
    """One connection that threads may share. Opening upgrades the file, and never creates it.

    `writing` is entered around each write. A file that cannot be written is read from a copy,
    since SQLite needs to write beside it, and an old format must still be upgraded.
    """

    def __init__(
        self,
        path: Path,
        schema: Schema,
        writing: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._label = f"the {schema.name} {path}"
        self._lock, self._writing = threading.Lock(), writing
        if not path.is_file():
            raise StoreError(f"{self._label} is missing")
        self.is_read_only = not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        with ExitStack() as stack, self._translated_errors():
            if self.is_read_only:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                for part in (path.with_name(path.name + end) for end in ("", "-wal", "-journal")):
                    if part.exists():
                        shutil.copyfile(part, folder / part.name)
                path, self._writing = folder / path.name, nullcontext
            self._connection = sqlite3.connect(
                f"{path.resolve().as_uri()}?mode=rw",
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            stack.callback(self._connection.close)
            self._prepare(schema)
            self._resources = stack.pop_all()

    def close(self) -> None:
        with self._lock:
            self._resources.close()

    def back_up(self, path: Path) -> None:
        """Copy the database as it stands at one moment, while others may be writing."""
        path.touch(0o600, exist_ok=False)
        with self._lock, self._translated_errors(), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A writer excludes every other writer, in any process, from its first read."""
        with self._lock, self._translated_errors(), self._writing() if write else nullcontext():
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield self._connection
                self._connection.commit()
            finally:
                self._connection.rollback()

    def _prepare(self, schema: Schema) -> None:
        version = self._version()
        if not 1 <= version <= schema.version:
            cause = "is from a later release" if version > schema.version else "is corrupt"
            raise StoreError(f"{self._label} {cause}: its format is {version}")
        self._connection.execute(f"PRAGMA journal_mode = {schema.journal_mode}")
        # Anything less can lose the last commit in a power cut.
        self._connection.execute("PRAGMA synchronous = EXTRA")
        self._connection.execute("PRAGMA fullfsync = ON")
        if version < schema.version:
            with self.transaction(write=True) as tables:
                for later in range(self._version() + 1, schema.version + 1):
                    for statement in schema.upgrades[later].split(";"):
                        tables.execute(statement)
                tables.execute(f"PRAGMA user_version = {schema.version}")
        self._connection.execute(f"PRAGMA query_only = {self.is_read_only}")

    def _version(self) -> int:
        return self._connection.execute("PRAGMA user_version").fetchone()[0]

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DataError as error:  # trying again cannot help
            raise LdpError(f"{self._label} cannot hold a value: {error}") from error
        except sqlite3.DatabaseError as error:
            raise StoreError(f"{self._label} cannot be used: {error}") from error
