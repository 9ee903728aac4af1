"""A link through an MQTT broker, which may lose, repeat, replay or invent any message."""

import asyncio
import itertools
import logging
import secrets
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import aiomqtt

from ldp_client.transport.broker import FOLLOW_AGAIN_SECONDS, Topics, broker_client
from ldp_client.transport.link import MAX_DOWNLOAD_BYTES, LinkError, backoff
from ldp_client.transport.signing import ForgedError

logger = logging.getLogger(__name__)

_TRIES = 5
_QUEUED_PIECES, _QUEUED_REPLIES = 4096, 32
_LARGE_REQUEST_BYTES = 1024


@asynccontextmanager
async def connect(url: str, public_key: bytes, patience: float = 1.0) -> AsyncIterator[MqttLink]:
    """A request is first repeated after `patience` seconds."""
    async with broker_client(url, 20 * patience, _QUEUED_PIECES) as client:
        link = MqttLink(client, Topics(public_key), patience)
        await client.subscribe(link.topics.reply(link.name, "#"))
        yield link


@dataclass
class _Inbox:
    """The replies to one request. One that lacks a piece is dropped, and is asked for again."""

    label: str
    whole: deque[bytes] = field(default_factory=lambda: deque(maxlen=_QUEUED_REPLIES))
    _pieces: bytearray = field(default_factory=bytearray)

    def add(self, place: list[str], payload: bytes) -> None:
        match place:
            case []:
                self.whole.append(payload)
            case [offset, total]:
                if offset == "0":
                    self._pieces.clear()
                if offset == str(len(self._pieces)) and len(self._pieces) < MAX_DOWNLOAD_BYTES:
                    self._pieces += payload
                    if total == str(len(self._pieces)):
                        self.whole.append(bytes(self._pieces))
                        self._pieces.clear()


class MqttLink:
    """Each request has a label, and its replies come on a topic that names it."""

    def __init__(self, client: aiomqtt.Client, topics: Topics, patience: float) -> None:
        self.name, self.topics = secrets.token_hex(6), topics
        self._client, self._patience = client, patience
        self._labels = map(str, itertools.count())
        self._followed = _Inbox(next(self._labels))  # fills while other requests are made

    async def fetch[T](self, wanted: bytes, read: Callable[[bytes], T]) -> T:
        return await self._request("fetch", wanted, read)

    async def submit[T](self, submission: bytes, read: Callable[[bytes], T]) -> T:
        try:
            return await self._request("report", submission, read)
        except aiomqtt.MqttError as error:
            if len(submission) < _LARGE_REQUEST_BYTES:
                raise
            raise LinkError(
                f"lost the broker while sending {len(submission):,} bytes, "
                "which may be above its limit for a packet"
            ) from error

    async def follow[T](
        self, visit: Callable[[], bytes], read: Callable[[bytes], T]
    ) -> AsyncGenerator[T]:
        """After a silence it asks again, since the broker or the aggregator may have restarted."""
        silences = backoff(2 * self._patience, FOLLOW_AGAIN_SECONDS)
        while True:
            self._followed, silence = _Inbox(next(self._labels)), next(silences)
            await self._ask("follow", self._followed.label, visit())
            with suppress(TimeoutError):
                while True:
                    yield await self._authentic(self._followed, read, silence)
                    silences = backoff(2 * self._patience, FOLLOW_AGAIN_SECONDS)
                    silence = next(silences)

    async def _request[T](self, method: str, request: bytes, read: Callable[[bytes], T]) -> T:
        inbox = _Inbox(next(self._labels))
        for silence in itertools.islice(backoff(self._patience, FOLLOW_AGAIN_SECONDS), _TRIES):
            await self._ask(method, inbox.label, request)
            with suppress(TimeoutError):
                return await self._authentic(inbox, read, silence)
        raise LinkError("the aggregator does not answer through the broker")

    async def _ask(self, method: str, label: str, request: bytes) -> None:
        await self._client.publish(self.topics.request(method, self.name, label), request)

    async def _authentic[T](self, inbox: _Inbox, read: Callable[[bytes], T], silence: float) -> T:
        """Raises `TimeoutError` after `silence` seconds with no reply and no piece of one."""
        prefix = self.topics.reply(self.name, "")
        async with asyncio.timeout(silence) as timeout:
            while True:
                while inbox.whole:
                    try:
                        return read(inbox.whole.popleft())
                    except ForgedError as error:
                        logger.warning("ignored a message from the broker: %s", error)
                message = await anext(self._client.messages)
                label, *place = message.topic.value.removeprefix(prefix).split("/")
                if target := next((i for i in (inbox, self._followed) if i.label == label), None):
                    target.add(place, message.payload)
                    if place and not timeout.expired():
                        timeout.reschedule(asyncio.get_running_loop().time() + silence)
