"""What a transport must do for a device."""

from __future__ import annotations

import random
from collections.abc import AsyncGenerator, Callable, Iterator
from typing import Protocol, TypeVar

from ldp_client.wire.exchange_pb2 import DESCRIPTOR, Subscription
from ldp_common.errors import InputError, LdpError

T = TypeVar("T")

SERVICE = DESCRIPTOR.services_by_name["Aggregator"].full_name
KEEPALIVE_SECONDS = 120
MAX_DOWNLOAD_BYTES = 250 << 20  # just under what one MQTT message holds


class LinkError(LdpError):
    """The aggregator is out of reach for now. Trying again is safe."""


class Link(Protocol):
    """Each method passes what comes back through `read`, which may raise `ForgedError`.

    A link that anyone can write to drops such a message and waits for the real one.
    """

    async def fetch(self, wanted: bytes, read: Callable[[bytes], T]) -> T: ...

    def follow(
        self, subscription: Subscription, read: Callable[[bytes], T]
    ) -> AsyncGenerator[T, None]:
        """The caller keeps `subscription.after` up to date, for a link that must ask again."""

    async def submit(self, submission: bytes, read: Callable[[bytes], T]) -> T: ...


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and host.isascii() and port.isdecimal() and 0 < int(port) < 1 << 16):
        raise InputError(f"an address must be HOST:PORT, like localhost:7443, not {address!r}")
    return host.strip("[]"), int(port)


def backoff(first: float, longest: float) -> Iterator[float]:
    """Pauses that double, with jitter so that a fleet does not come back all at once."""
    while True:
        yield first * random.uniform(1, 1.5)
        first = min(2 * first, longest)
