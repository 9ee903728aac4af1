"""A link through an MQTT broker, which may lose, repeat, replay or invent any message."""

from __future__ import annotations

import asyncio
import itertools
import logging
import secrets
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import aiomqtt

from ldp_client.transport.broker import Topics, broker_client
from ldp_client.transport.link import LinkError, T, backoff
from ldp_client.transport.signing import ForgedError
from ldp_client.wire.exchange_pb2 import Subscription, Wanted

logger = logging.getLogger(__name__)

_TRIES = 5
_LONGEST_SILENCE = 60.0
_QUEUED = 32
_NOTICE = "notice"


@asynccontextmanager
async def connect(url: str, public_key: bytes, patience: float = 1.0) -> AsyncIterator[MqttLink]:
    """A request is first repeated after `patience` seconds."""
    async with broker_client(url, 20 * patience, _QUEUED) as client:
        link = MqttLink(client, Topics(public_key), patience)
        await client.subscribe(link.topics.reply(link.name, "+"))
        yield link


class MqttLink:
    """A message's last topic level is its label, which says what it answers."""

    def __init__(self, client: aiomqtt.Client, topics: Topics, patience: float) -> None:
        self.name, self.topics = secrets.token_hex(6), topics
        self._client, self._patience = client, patience
        self._labels = map(str, itertools.count())
        self._notices: deque[bytes] = deque(maxlen=_QUEUED)

    async def fetch(self, wanted: bytes, read: Callable[[bytes], T]) -> T:
        return await self._request("fetch", wanted, read)

    async def submit(self, submission: bytes, read: Callable[[bytes], T]) -> T:
        return await self._request("report", submission, read)

    async def follow(
        self, subscription: Subscription, read: Callable[[bytes], T]
    ) -> AsyncGenerator[T, None]:
        await self._client.subscribe(self.topics.notice(subscription.study))
        while True:
            for silence in backoff(2 * self._patience, _LONGEST_SILENCE):
                with suppress(TimeoutError):
                    notice = await asyncio.wait_for(self._authentic(_NOTICE, read), silence)
                    break
                # The broker may have dropped the notice, or lost it in a restart.
                wanted = Wanted(notice={"study": subscription.study, "after": subscription.after})
                await self._ask("fetch", _NOTICE, wanted.SerializeToString())
            yield notice

    async def _request(self, method: str, request: bytes, read: Callable[[bytes], T]) -> T:
        label = next(self._labels)
        for silence in itertools.islice(backoff(self._patience, _LONGEST_SILENCE), _TRIES):
            await self._ask(method, label, request)
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._authentic(label, read), silence)
        raise LinkError("the aggregator does not answer through the broker")

    async def _ask(self, method: str, label: str, request: bytes) -> None:
        await self._client.publish(self.topics.request(method, self.name, label), request)

    async def _authentic(self, label: str, read: Callable[[bytes], T]) -> T:
        while True:
            try:
                return read(await self._next(label))
            except ForgedError as error:
                logger.warning("ignored a message from the broker: %s", error)

    async def _next(self, label: str) -> bytes:
        while not (label == _NOTICE and self._notices):
            message = await anext(self._client.messages)
            arrived = message.topic.value.rpartition("/")[2]
            if arrived == _NOTICE:
                self._notices.extend(filter(None, [message.payload]))
            elif arrived == label:
                return message.payload
        return self._notices.popleft()
