"""An aggregator's folder, which only its owner can enter."""

from __future__ import annotations

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport.invites import Card
from ldp_client.transport.link import split_address
from ldp_common.database import Database
from ldp_common.errors import InputError
from ldp_common.files import write_atomically
from ldp_server.service.storage import certificates
from ldp_server.service.storage.members import check_names, insert_members
from ldp_server.service.storage.schema import SCHEMA
from ldp_server.service.storage.store import Store

CARD, STORE, LOCK = "card.json", "store.sqlite", "serve.lock"
SIGNING_KEY, AUTHORITY, SERVER = "signing.key", "authority-secret.pem", "server-secret.pem"
AUTHORITY_CERTIFICATE = "authority.pem"


class Home:
    def __init__(self, folder: Path) -> None:
        if not (folder / CARD).exists():
            raise InputError(f"{folder} is not an aggregator's folder; run `ldp-server init` first")
        self.folder, self.card = folder, Card.read(folder / CARD)
        key = (folder / SIGNING_KEY).read_bytes()
        signer = Ed25519PrivateKey.from_private_bytes(key) if len(key) == 32 else None
        if signer is None or signer.public_key().public_bytes_raw() != self.card.public_key:
            raise InputError(f"{folder / SIGNING_KEY} is not the key that {CARD} names")
        self.store = Store(folder / STORE, signer)

    @classmethod
    def create(
        cls, folder: Path, names: Sequence[str], address: str, broker: str | None = None
    ) -> Self:
        host = _check_route(address, broker)
        check_names(names)
        if len(names) < 2:
            raise InputError(f"a roster needs at least 2 names, and this one has {len(names)}")
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; an aggregator is never overwritten")
        folder.chmod(0o700)
        signer, authority = Ed25519PrivateKey.generate(), certificates.new_authority()
        trusted = certificates.public_part(authority)
        for name, content in [
            (SIGNING_KEY, signer.private_bytes_raw()),
            (AUTHORITY, authority),
            (AUTHORITY_CERTIFICATE, trusted),
            (SERVER, certificates.new_server_certificate(authority, host)),
        ]:
            write_atomically(folder / name, content, replace=False)
        SCHEMA.create(folder / STORE)
        with (
            closing(Database(folder / STORE, SCHEMA)) as database,
            database.transaction(write=True) as tables,
        ):
            insert_members(tables, names)
        card = Card(address, broker, signer.public_key().public_bytes_raw(), trusted.decode())
        write_atomically(folder / CARD, card.encode())  # last, since it marks the folder as ready
        return cls(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.store.database.close()

    def server_certificate(self) -> bytes:
        """With its private key."""
        return (self.folder / SERVER).read_bytes()

    def renew(self, address: str | None = None, broker: str | None = None) -> None:
        """A new key and certificate. Invites stay valid unless the address changes."""
        card = self.card
        card = replace(card, address=address or card.address, broker=broker or card.broker)
        host = _check_route(card.address, card.broker)
        authority = (self.folder / AUTHORITY).read_bytes()
        write_atomically(self.folder / SERVER, certificates.new_server_certificate(authority, host))
        write_atomically(self.folder / CARD, card.encode())
        self.card = card

    def is_served(self) -> bool:
        with self._lock(fcntl.LOCK_SH) as taken:
            return not taken

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Two servers on one store would each count reports that the other never saw."""
        for _ in range(10):  # `is_served` holds the lock for a moment
            with self._lock(fcntl.LOCK_EX) as taken:
                if taken:
                    yield
                    return
            time.sleep(0.05)
        raise InputError(f"{self.folder} is already being served")

    @contextmanager
    def _lock(self, kind: int) -> Iterator[bool]:
        (self.folder / LOCK).touch(mode=0o600)
        with (self.folder / LOCK).open("r+") as file:
            try:
                fcntl.flock(file, kind | fcntl.LOCK_NB)
                taken = True
            except BlockingIOError:
                taken = False
            yield taken


def _check_route(address: str, broker: str | None) -> str:
    host, _ = split_address(address)
    if host in ("0.0.0.0", "::"):
        raise InputError(
            f"devices cannot connect to {host}; give the name that they know this machine by, "
            "and use `serve --listen` to choose the interface"
        )
    if broker:
        from ldp_client.transport.broker import broker_options  # slow to load

        broker_options(broker)
    return host
