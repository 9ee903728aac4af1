"""How much one connection may ask, and what this machine can hold."""

import asyncio
import contextlib
import gc
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import psutil

BYTES_A_REQUEST = 64 << 10


@dataclass
class RateLimit:
    """A token bucket that slows its caller down. Every 64 KiB counts as one more request."""

    per_second: float
    burst_seconds: float = 2.0
    _paid_until: float = field(default=0.0, init=False)

    async def admit(self, size: int) -> None:
        now, cost = time.monotonic(), (1 + size / BYTES_A_REQUEST) / self.per_second
        self._paid_until = max(self._paid_until, now) + cost
        if (early := self._paid_until - now - self.burst_seconds) > 0:
            await asyncio.sleep(early)


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """By default, looking for garbage among thousands of connections takes a sixth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(250_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def installed_memory() -> int:
    return psutil.virtual_memory().total


def raise_open_file_limit() -> int:
    """Returns how many files and sockets this process may now hold."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, and refuses a soft one above its real one.
    for wanted in (hard, 1 << 16, 10_240):
        if wanted > soft:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return wanted
    return soft
