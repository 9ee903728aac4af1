"""What a transport must do for a device."""

import asyncio
import random
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from typing import Any, Protocol

from ldp_client.wire.exchange_pb2 import DESCRIPTOR
from ldp_common.errors import InputError, LdpError

SERVICE = DESCRIPTOR.services_by_name["Aggregator"].full_name
KEEPALIVE_SECONDS = 120
MAX_DOWNLOAD_BYTES = 250 << 20


class LinkError(LdpError):
    """The aggregator is out of reach for now. Trying again is safe."""


class Link(Protocol):
    """Each method passes what comes back through `read`, which may raise `ForgedError`.

    A link that anyone can write to drops such a message and waits for the real one.
    """

    async def fetch[T](self, wanted: bytes, read: Callable[[bytes], T]) -> T: ...

    def follow[T](
        self, visit: Callable[[], bytes], read: Callable[[bytes], T]
    ) -> AsyncGenerator[T]:
        """`visit` encodes the request afresh, for a link that must ask again."""

    async def submit[T](self, submission: bytes, read: Callable[[bytes], T]) -> T: ...


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and host.isascii() and port.isdecimal() and 0 < int(port) < 1 << 16):
        raise InputError(f"an address must be HOST:PORT, like localhost:7443, not {address!r}")
    return host.strip("[]"), int(port)


def run_with_links[T](work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, but on the kind of loop that MQTT needs, which is not Windows' default."""
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(work)


def backoff(first: float, longest: float) -> Iterator[float]:
    """Pauses that double, with jitter so that a fleet does not come back all at once."""
    while True:
        yield first * random.uniform(1, 1.5)
        first = min(2 * first, longest)
