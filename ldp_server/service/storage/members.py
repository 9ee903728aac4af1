"""Who may take part in the next study, and the invites that carry their keys."""

import os
import re
import sqlite3
from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path

from ldp_client.transport.invites import Card, Invite
from ldp_client.transport.rosters import MAX_MEMBERS, MAX_NAME_BYTES
from ldp_client.transport.submissions import KEY_BYTES
from ldp_common.database import Database
from ldp_common.errors import InputError
from ldp_common.files import CONTROL_CHARACTER, spelling

_UNSAFE_IN_A_FILE_NAME = re.compile(r'[%/\\:*?"<>|]|^\.')


def check_names(names: Sequence[str], present: Sequence[str] = ()) -> None:
    """Whether these may join those `present`."""
    if (total := len(names) + len(present)) > MAX_MEMBERS:
        raise InputError(f"a roster holds at most {MAX_MEMBERS:,} members, not {total:,}")
    for name in names:
        if not name or name != name.strip() or CONTROL_CHARACTER.search(name):
            raise InputError(f"{name!r} is empty, has space around it or a control character")
        # No character takes more than four bytes of a file's name.
        if 4 * len(name) > MAX_NAME_BYTES and len(_file_stem(name).encode()) > MAX_NAME_BYTES:
            raise InputError(f"the name {name[:40]!r}... is longer than {MAX_NAME_BYTES} bytes")
    for name, count in Counter(map(spelling, chain(names, present))).most_common(1):
        if count > 1:
            raise InputError(f"{name!r} would be in the roster {count} times")


def add_members(database: Database, names: Sequence[str]) -> None:
    with database.transaction(write=True) as tables:
        check_names(names, [name for (name,) in tables.execute("SELECT name FROM members")])
        insert_members(tables, names)


def insert_members(tables: sqlite3.Connection, names: Sequence[str]) -> None:
    """Give each a key. The names have been checked."""
    random = BytesIO(os.urandom(KEY_BYTES * len(names)))
    rows = ((name, random.read(KEY_BYTES)) for name in sorted(names))
    tables.executemany("INSERT INTO members VALUES (?, ?)", rows)


def invites(database: Database, card: Card, names: Sequence[str] = ()) -> list[Invite]:
    """For these members, or for all."""
    with database.transaction() as tables:
        query = "SELECT name, key FROM members"
        found = (tables.execute(f"{query} WHERE name = ?", [name]) for name in names)
        keys = dict(chain.from_iterable(found) if names else tables.execute(query))
    if strangers := set(names) - keys.keys():
        raise InputError(f"{min(strangers)!r} is not a member")
    return [Invite(card, name, keys[name]) for name in names or keys]


def write_invite(invite: Invite, folder: Path) -> None:
    path, new = f"{folder}/{_file_stem(invite.member)}.invite", os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(path, new, 0o600)
    except FileExistsError:
        _remove_invite(Path(path), invite.member)
        descriptor = os.open(path, new, 0o600)
    with os.fdopen(descriptor, "wb") as file:
        file.write(invite.encode())


def _remove_invite(path: Path, member: str) -> None:
    if path.exists() and path.stat().st_size and Invite.read(path).member != member:
        raise InputError(f"{path} is another member's invite: does this folder ignore case?")
    path.unlink()


def _file_stem(name: str) -> str:
    return _UNSAFE_IN_A_FILE_NAME.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", name)
