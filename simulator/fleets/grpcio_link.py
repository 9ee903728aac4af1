"""A link through grpcio, which is too large for a device but takes half of grpclib's time."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager

import grpc

from ldp_client.transport.grpc_link import ChunkedLink
from ldp_client.transport.link import SERVICE, LinkError

OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),  # or all channels to one address share a connection
    ("grpc.enable_http_proxy", 0),
    # A client on loopback needs none of these, and thousands would each pay for them.
    ("grpc.enable_channelz", 0),
    ("grpc.enable_retries", 0),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.minimal_stack", 1),
]


@asynccontextmanager
async def connect(port: int) -> AsyncIterator[GrpcioLink]:
    async with grpc.aio.insecure_channel(f"ipv4:127.0.0.1:{port}", OPTIONS) as channel:
        try:
            yield GrpcioLink(channel)
        except grpc.aio.AioRpcError as error:
            raise LinkError(f"the aggregator answered {error.code().name}") from error


class GrpcioLink(ChunkedLink):
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel = channel
        self._reporting: grpc.aio.StreamStreamCall[bytes, bytes]
        self._reporting = channel.stream_stream(f"/{SERVICE}/Report")()

    async def submit[T](self, submission: bytes, read: Callable[[bytes], T]) -> T:
        await self._reporting.write(submission)
        if not isinstance(receipt := await self._reporting.read(), bytes):
            raise LinkError("the aggregator hung up")
        return read(receipt)

    async def chunks(self, method: str, request: bytes) -> AsyncGenerator[bytes]:
        start: grpc.aio.UnaryStreamMultiCallable[bytes, bytes]
        start = self._channel.unary_stream(f"/{SERVICE}/{method}")
        call = start(request)
        while isinstance(chunk := await call.read(), bytes):
            yield chunk
