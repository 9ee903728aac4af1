"""The aggregator as a client of an MQTT broker. It publishes each plan once, for everyone."""

from __future__ import annotations

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Callable

import aiomqtt
import numpy as np

from ldp_client.transport.broker import Topics, broker_client
from ldp_client.transport.link import LinkError, backoff
from ldp_common.errors import LdpError
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.limits import RateLimit
from ldp_server.service.study import LiveStudy

logger = logging.getLogger(__name__)

# Past this many at once, requests of one kind are dropped, and their devices ask again.
MAX_PENDING = 8192
# A broker hides who is asking, so downloads share one limit.
DOWNLOADS_PER_SECOND = 5000
_REQUEST = re.compile(r".*/(fetch|report)/([0-9a-z]{1,32})/([0-9a-z]{1,32})")
_TIMEOUT_SECONDS = 120
_WATCH_SECONDS = 0.1


async def serve_mqtt(
    aggregator: Aggregator, url: str, on_connect: Callable[[], None] = lambda: None
) -> None:
    """Serve until cancelled, coming back whenever the broker does."""
    pauses = backoff(0.1, 5)
    while True:
        try:
            async with broker_client(url, _TIMEOUT_SECONDS, MAX_PENDING) as client:
                pauses = backoff(0.1, 5)
                await _Service(aggregator, client).run(on_connect)
        except LinkError as error:
            logger.warning("broker lost", extra={"fields": {"reason": str(error)}})
            await asyncio.sleep(next(pauses))


class _Service:
    def __init__(self, aggregator: Aggregator, client: aiomqtt.Client) -> None:
        self._aggregator, self._client = aggregator, client
        self._topics = Topics(aggregator.signer.public_key().public_bytes_raw())
        self._tasks = asyncio.TaskGroup()
        self._pending: Counter[str] = Counter()
        self._downloads = RateLimit(DOWNLOADS_PER_SECOND)

    async def run(self, on_connect: Callable[[], None]) -> None:
        await self._client.subscribe(self._topics.request("+", "+", "+"))
        logger.info("broker connected")
        on_connect()
        async with self._tasks:
            self._tasks.create_task(self._announce_studies())
            async for message in self._client.messages:
                request = _REQUEST.fullmatch(message.topic.value)
                if request and self._pending[request[1]] < MAX_PENDING:
                    self._pending[request[1]] += 1
                    self._tasks.create_task(self._reply(request, message.payload))

    async def _reply(self, request: re.Match[str], payload: bytes) -> None:
        method, link, label = request.groups()
        try:
            if method == "report":
                reply = await self._aggregator.submit(payload)
            else:
                reply = await self._aggregator.fetch(payload)
                await self._downloads.admit(len(reply))
            await self._client.publish(self._topics.reply(link, label), reply)
        except LdpError:
            self._aggregator.refusals += 1
        finally:
            self._pending[method] -= 1

    async def _announce_studies(self) -> None:
        announced: set[int] = set()
        while True:
            for number in self._aggregator.studies.keys() - announced:
                announced.add(number)
                self._tasks.create_task(self._announce(self._aggregator.studies[number]))
            await asyncio.sleep(_WATCH_SECONDS)

    async def _announce(self, study: LiveStudy) -> None:
        topic = self._topics.notice(study.charter.terms.number)
        async for notice in study.notices(np.zeros(0, np.int64), after=0):
            await self._client.publish(topic, notice, retain=True)
