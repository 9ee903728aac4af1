"""An aggregator's folder, which only its owner can enter."""

import fcntl
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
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
lazy from ldp_client.transport.broker import broker_options

CARD, STORE, LOCK = "card.json", "store.sqlite", "serve.lock"
SIGNING_KEY, AUTHORITY, SERVER = "signing.key", "authority-secret.pem", "server-secret.pem"
AUTHORITY_CERTIFICATE = "authority.pem"
BROKER_DOWN = "broker-down"  # exists while a running server cannot reach its broker
EXPIRY_WARNING_DAYS = 60
_LEAST_FREE_BYTES = 1 << 20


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
        _claim(folder)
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

    def expiry(self) -> datetime:
        with self._reading(SERVER) as pem:
            return certificates.expiry(pem)

    def certificate_warning(self) -> str | None:
        if (days := (self.expiry() - datetime.now(UTC)).days) >= EXPIRY_WARNING_DAYS:
            return None
        when = "has expired" if days < 0 else f"expires in {days} days"
        return f"the TLS certificate {when}; run `ldp-server renew`"

    def check_keys(self) -> None:
        """Raise `InputError`, naming the file, unless the TLS keys are those that invites trust."""
        trusted = self._authority()
        with self._reading(SERVER) as pem:
            certificates.check_key(pem)
            certificates.check_issuer(pem, trusted)
        with self._reading(AUTHORITY_CERTIFICATE) as pem:
            certificates.check_issuer(pem, trusted)

    def renew(self, address: str | None = None, broker: str | None = None) -> None:
        """A new key and certificate, which also covers the old address. Invites stay valid."""
        old = self.card
        authority = certificates.new_authority(self._authority())
        trusted = certificates.public_part(authority)
        card = Card(address or old.address, broker or old.broker, old.public_key, trusted.decode())
        hosts = [_check_route(card.address, card.broker), split_address(old.address)[0]]
        for name, content in [
            (AUTHORITY, authority),
            (AUTHORITY_CERTIFICATE, trusted),
            (SERVER, certificates.new_server_certificate(authority, *hosts)),
            (CARD, card.encode()),
        ]:
            write_atomically(self.folder / name, content)
        self.card = card

    def back_up(self, folder: Path) -> None:
        """Make `folder` a whole aggregator, as this one stands. It may be serving."""
        _claim(folder)
        self.store.database.back_up(folder / STORE)
        # The card is last, since it marks the folder as ready.
        for name in (SIGNING_KEY, AUTHORITY, AUTHORITY_CERTIFICATE, SERVER, CARD):
            write_atomically(folder / name, (self.folder / name).read_bytes())

    def mark_broker(self, is_up: bool) -> None:
        with suppress(OSError):  # the disk may be full
            if is_up:
                (self.folder / BROKER_DOWN).unlink()
            else:
                (self.folder / BROKER_DOWN).touch(0o600)

    def hindrance(self) -> str | None:
        """What every study is waiting for, if anything."""
        if not self.is_served():
            return "`ldp-server serve`, which is not running"
        if shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES:
            return "room on the disk"
        return (
            "the broker, which cannot be reached" if (self.folder / BROKER_DOWN).exists() else None
        )

    def is_served(self) -> bool:
        if not (self.folder / LOCK).exists():
            return False
        with self._lock(fcntl.LOCK_SH) as taken:
            return not taken

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Two servers on one store would each count reports that the other never saw."""
        if self.store.database.is_read_only:
            raise InputError(f"{self.folder} cannot be written, so it cannot be served")
        (self.folder / LOCK).touch(mode=0o600)
        for _ in range(10):  # `is_served` holds the lock for a moment
            with self._lock(fcntl.LOCK_EX) as taken:
                if taken:
                    yield
                    return
            time.sleep(0.05)
        raise InputError(f"{self.folder} is already being served")

    def _authority(self) -> bytes:
        with self._reading(AUTHORITY) as pem:
            certificates.check_key(pem)
            certificates.check_issuer(pem, self.card.authority.encode())
        return pem

    @contextmanager
    def _reading(self, name: str) -> Iterator[bytes]:
        try:
            yield (self.folder / name).read_bytes()
        except certificates.DAMAGE as error:
            remedy = "restore it from a backup" if name == AUTHORITY else "run `ldp-server renew`"
            raise InputError(
                f"{self.folder / name} is damaged, or does not go with {CARD}; {remedy}"
            ) from error

    @contextmanager
    def _lock(self, kind: int) -> Iterator[bool]:
        with (self.folder / LOCK).open("r+" if kind == fcntl.LOCK_EX else "r") as file:
            try:
                fcntl.flock(file, kind | fcntl.LOCK_NB)
                taken = True
            except BlockingIOError:
                taken = False
            yield taken


def _claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; an aggregator is never overwritten")
    folder.chmod(0o700)


def _check_route(address: str, broker: str | None) -> str:
    host, _ = split_address(address)
    if host in ("0.0.0.0", "::"):
        raise InputError(
            f"devices cannot connect to {host}; give the name that they know this machine by, "
            "and use `serve --listen` to choose the interface"
        )
    if broker:
        broker_options(broker)
    return host
