"""A link over one gRPC connection."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import grpc

from ldp_client.codec.messages import parse
from ldp_client.errors import MalformedError
from ldp_client.exchange.link import MAX_DOWNLOAD_BYTES, LinkError, T, split_address
from ldp_client.wire.exchange_pb2 import DESCRIPTOR, Chunk, Subscription

SERVICE = DESCRIPTOR.services_by_name["Aggregator"].full_name
KEEPALIVE_MS = 120_000


@asynccontextmanager
async def connect(address: str, authority: bytes | None) -> AsyncIterator[GrpcLink]:
    """Trust only certificates that `authority` signed. Only a simulator goes without TLS."""
    is_local = split_address(address)[0] in ("localhost", "127.0.0.1", "::1")
    options = [
        # Otherwise channels to one address share one connection.
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", int(not is_local)),
        ("grpc.enable_retries", 0),
        ("grpc.enable_channelz", 0),
        # A device may wait a long time for a plan, on a path that has silently died.
        ("grpc.keepalive_time_ms", KEEPALIVE_MS),
        ("grpc.http2.max_pings_without_data", 0),
    ]
    if authority is None:
        channel = grpc.aio.insecure_channel(address, options)
    else:
        channel = grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(authority), options)
    async with channel:
        yield GrpcLink(channel)


class GrpcLink:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel: Any = channel
        self._reporting: Any = None

    async def fetch(self, wanted: bytes, read: Callable[[bytes], T]) -> T:
        documents = [document async for document in self._download("Fetch", wanted, read)]
        if not documents:
            raise LinkError("the aggregator hung up")
        return documents[0]

    def follow(
        self, subscription: Subscription, read: Callable[[bytes], T]
    ) -> AsyncGenerator[T, None]:
        return self._download("Follow", subscription.SerializeToString(), read)

    async def submit(self, submission: bytes, read: Callable[[bytes], T]) -> T:
        # One stream for the whole study costs a third as much as a call for each report.
        if self._reporting is None:
            self._reporting = self._channel.stream_stream(f"/{SERVICE}/Report")()
        with _translated_errors():
            await self._reporting.write(submission)
            receipt = await self._reporting.read()
        if not isinstance(receipt, bytes):
            raise LinkError("the aggregator hung up")
        return read(receipt)

    async def _download(
        self, method: str, request: bytes, read: Callable[[bytes], T]
    ) -> AsyncGenerator[T, None]:
        call = self._channel.unary_stream(f"/{SERVICE}/{method}")(request)
        document = bytearray()
        try:
            with _translated_errors():
                async for encoded in call:
                    chunk = parse(Chunk, encoded)
                    document += chunk.data
                    if len(document) > MAX_DOWNLOAD_BYTES:
                        raise MalformedError(f"a download is over {MAX_DOWNLOAD_BYTES:,} bytes")
                    if not chunk.more:
                        yield read(bytes(document))
                        document.clear()
        finally:
            call.cancel()


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except grpc.aio.AioRpcError as error:
        if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
            raise MalformedError(f"the aggregator refused: {error.details()!r}") from error
        raise LinkError(f"cannot reach the aggregator: {error.details()!r}") from error
    except (asyncio.InvalidStateError, grpc.aio.BaseError) as error:
        raise LinkError("the aggregator hung up") from error
