"""The aggregator as a client of an MQTT broker. Each device's plans come on its own topic."""

import asyncio
import logging
import math
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

import aiomqtt

from ldp_client.transport.broker import FOLLOW_AGAIN_SECONDS, Topics, broker_client
from ldp_client.transport.link import LinkError, backoff
from ldp_common.errors import LdpError
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.limits import RateLimit

logger = logging.getLogger(__name__)

# Past this many at once, requests of one kind are dropped, and their devices ask again.
MAX_PENDING = {"fetch": 8192, "report": 8192, "follow": 1 << 18}
# A broker hides who is asking, so downloads share one limit.
DOWNLOADS_PER_SECOND = 5000
LARGEST_PIECE, SMALLEST_PIECE = 64 << 10, 512
_REQUEST = re.compile(r".*/(fetch|report|follow)/([0-9a-z]{1,32})/([0-9a-z]{1,32})")
_TIMEOUT_SECONDS = 120
_LEASE_SECONDS = 2.5 * FOLLOW_AGAIN_SECONDS  # a broker does not say when a device has gone
_SUSPECT_SECONDS = 2.0


@dataclass
class _Pieces:
    """MQTT 3.1.1 does not tell a broker's packet limit: a client that passes it is cut off."""

    size: int = LARGEST_PIECE
    _suspect: int = 0
    _sent_at: float = -math.inf

    def note_sent(self, size: int) -> None:
        if size >= self._suspect or time.monotonic() > self._sent_at + _SUSPECT_SECONDS:
            self._suspect, self._sent_at = size, time.monotonic()

    def note_lost(self, was_connected: bool) -> None:
        """A broker that cannot be reached again has stopped, and was not offended."""
        if not was_connected or time.monotonic() > self._sent_at + _SUSPECT_SECONDS:
            self._suspect = 0

    def note_connected(self) -> None:
        if self._suspect > SMALLEST_PIECE:
            self.size = max(self._suspect // 4, SMALLEST_PIECE)
            fields = {"sent_bytes": self._suspect, "piece_bytes": self.size}
            logger.warning("broker may limit packet size", extra={"fields": fields})
        self._suspect = 0


async def serve_mqtt(
    aggregator: Aggregator, url: str, on_change: Callable[[bool], None] = lambda is_up: None
) -> None:
    """Serve until cancelled, coming back whenever the broker does."""
    pauses, pieces = backoff(0.1, 5), _Pieces()
    while True:
        was_connected = False
        try:
            async with broker_client(url, _TIMEOUT_SECONDS, MAX_PENDING["report"]) as client:
                pauses, was_connected = backoff(0.1, 5), True
                pieces.note_connected()
                await _Service(aggregator, client, pieces).run(on_change)
        except LinkError as error:
            on_change(False)
            pieces.note_lost(was_connected)
            logger.warning("broker lost", extra={"fields": {"reason": str(error)}})
            await asyncio.sleep(next(pauses))


class _Service:
    def __init__(self, aggregator: Aggregator, client: aiomqtt.Client, pieces: _Pieces) -> None:
        self._aggregator, self._client, self._pieces = aggregator, client, pieces
        self._topics = Topics(aggregator.signer.public_key().public_bytes_raw())
        self._pending: Counter[str] = Counter()
        self._following: dict[str, asyncio.Task[None]] = {}
        self._downloads = RateLimit(DOWNLOADS_PER_SECOND)

    async def run(self, on_change: Callable[[bool], None]) -> None:
        await self._client.subscribe(self._topics.request("+", "+", "+"))
        logger.info("broker connected")
        on_change(True)
        async with asyncio.TaskGroup() as tasks:
            async for message in self._client.messages:
                request = _REQUEST.fullmatch(message.topic.value)
                if request and self._pending[request[1]] < MAX_PENDING[request[1]]:
                    tasks.create_task(self._serve(request, message.payload))

    async def _serve(self, request: re.Match[str], payload: bytes) -> None:
        method, link, label = request.groups()
        topic = self._topics.reply(link, label)
        self._pending[method] += 1
        try:
            if method == "report":
                await self._client.publish(topic, await self._aggregator.submit(payload))
            elif method == "fetch":
                await self._send(topic, await self._aggregator.fetch(payload))
            else:
                await self._follow(link, topic, payload)
        except LdpError:
            self._aggregator.refusals += 1
        finally:
            self._pending[method] -= 1

    async def _follow(self, link: str, topic: str, visit: bytes) -> None:
        """A link's new request replaces its last."""
        task = asyncio.current_task()
        assert task
        if earlier := self._following.get(link):
            earlier.cancel()
        self._following[link] = task
        try:
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(_LEASE_SECONDS) as lease,
                    aclosing(self._aggregator.follow(visit)) as envelopes,
                ):
                    async for envelope in envelopes:
                        lease.reschedule(asyncio.get_running_loop().time() + _LEASE_SECONDS)
                        await self._send(topic, envelope)
        finally:
            if self._following.get(link) is task:
                del self._following[link]

    async def _send(self, topic: str, document: bytes) -> None:
        await self._downloads.admit(len(document))
        size = self._pieces.size
        self._pieces.note_sent(min(size, len(document)))
        if len(document) <= size:
            await self._client.publish(topic, document)
            return
        for start in range(0, len(document), size):
            piece = document[start : start + size]
            await self._client.publish(f"{topic}/{start}/{len(document)}", piece)
