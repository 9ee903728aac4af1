"""A link over one gRPC connection. It uses grpclib, which is a fraction of grpcio's size."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from functools import lru_cache
from typing import Any

from grpclib.client import Channel, Stream
from grpclib.config import Configuration
from grpclib.const import Cardinality, Status
from grpclib.encoding.base import CodecBase
from grpclib.exceptions import GRPCError, StreamTerminatedError
from h2.exceptions import H2Error

from ldp_client.core.codec.messages import parse
from ldp_client.transport.link import (
    KEEPALIVE_SECONDS,
    MAX_DOWNLOAD_BYTES,
    SERVICE,
    LinkError,
    split_address,
)
from ldp_client.wire.exchange_pb2 import Chunk
from ldp_common.errors import InputError, MalformedError

# A device may wait a long time for a plan, on a path that has silently died.
_CONFIGURATION = Configuration(
    _keepalive_time=KEEPALIVE_SECONDS,
    _keepalive_timeout=KEEPALIVE_SECONDS / 2,
    _http2_max_pings_without_data=0,
    _http2_min_sent_ping_interval_without_data=KEEPALIVE_SECONDS / 2,
)


class _Verbatim(CodecBase):
    """Messages pass through as bytes, since signatures cover them as they were sent."""

    __content_subtype__ = "proto"

    def encode(self, message: bytes, message_type: Any) -> bytes:
        return message

    def decode(self, data: bytes, message_type: Any) -> bytes:
        return data


@asynccontextmanager
async def connect(address: str, authority: str | None) -> AsyncIterator[GrpcLink]:
    """Trust only certificates that `authority` signed. Only a simulator goes without TLS."""
    tls = None if authority is None else _trusting(authority)
    channel = Channel(*split_address(address), ssl=tls, codec=_Verbatim(), config=_CONFIGURATION)
    async with AsyncExitStack() as stack:
        reporting = channel.request(f"/{SERVICE}/Report", Cardinality.STREAM_STREAM, bytes, bytes)
        await stack.enter_async_context(reporting)
        stack.callback(channel.close)  # first, so that nothing waits on the other side
        yield GrpcLink(channel, reporting)


@lru_cache(maxsize=1)
def _trusting(authority: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    try:
        context.load_verify_locations(cadata=authority)
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise InputError("the certificate in the invite is damaged") from error
    return context


class ChunkedLink(ABC):
    """Downloads documents from the streams of `Chunk` that a subclass's library gives it."""

    @abstractmethod
    def chunks(self, method: str, request: bytes) -> AsyncGenerator[bytes]: ...

    async def fetch[T](self, wanted: bytes, read: Callable[[bytes], T]) -> T:
        documents = [document async for document in self._download("Fetch", wanted, read)]
        if not documents:
            raise LinkError("the aggregator hung up")
        return documents[0]

    def follow[T](
        self, visit: Callable[[], bytes], read: Callable[[bytes], T]
    ) -> AsyncGenerator[T]:
        return self._download("Follow", visit(), read)

    async def _download[T](
        self, method: str, request: bytes, read: Callable[[bytes], T]
    ) -> AsyncGenerator[T]:
        document = bytearray()
        async with aclosing(self.chunks(method, request)) as chunks:
            async for encoded in chunks:
                chunk = parse(Chunk, encoded)
                document += chunk.data
                if len(document) > MAX_DOWNLOAD_BYTES:
                    raise MalformedError(f"a download is over {MAX_DOWNLOAD_BYTES:,} bytes")
                if not chunk.more:
                    yield read(bytes(document))
                    document.clear()


class GrpcLink(ChunkedLink):
    def __init__(self, channel: Channel, reporting: Stream[bytes, bytes]) -> None:
        # One stream for the whole study costs a third as much as a call for each report.
        self._channel, self._reporting = channel, reporting

    async def submit[T](self, submission: bytes, read: Callable[[bytes], T]) -> T:
        with _translated_errors():
            await self._reporting.send_message(submission)
            receipt = await self._reporting.recv_message()
        if receipt is None:
            raise LinkError("the aggregator hung up")
        return read(receipt)

    async def chunks(self, method: str, request: bytes) -> AsyncGenerator[bytes]:
        call = self._channel.request(f"/{SERVICE}/{method}", Cardinality.UNARY_STREAM, bytes, bytes)
        with _translated_errors():
            async with call:
                await call.send_message(request, end=True)
                async for chunk in call:
                    yield chunk


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except GRPCError as error:
        kind = MalformedError if error.status == Status.INVALID_ARGUMENT else LinkError
        raise kind(f"the aggregator answered {error.status.name}: {error.message!r}") from error
    # grpclib asserts that a message is whole, which it is not if the connection ends within it.
    except (OSError, StreamTerminatedError, H2Error, AssertionError) as error:
        raise LinkError(f"cannot reach the aggregator: {error}") from error
