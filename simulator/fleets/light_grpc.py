"""Both ends of the aggregator's three gRPC calls, for a fleet of many connections.

The calls and their bytes are a deployment's, and each end works with the library that a deployment
has at the other. A call that fails just ends, with no status.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import cached_property, partial

from hpack import Decoder, Encoder, NeverIndexedHeaderTuple

from ldp_client.codec.messages import parse
from ldp_client.exchange.link import SERVICE, LinkError, T
from ldp_client.wire.exchange_pb2 import Chunk, Subscription
from ldp_server.service.aggregator import Aggregator, chunks_of
from simulator.fleets.http2 import Connection, Stream
from simulator.fleets.network import Endpoint

_READ_BYTES = 1 << 18


def _encoded(headers: dict[str, str]) -> bytes:
    """None enters the header table, so the same bytes serve every connection."""
    return Encoder().encode([NeverIndexedHeaderTuple(*header) for header in headers.items()])


_GRPC = {"content-type": "application/grpc"}
_POST = {":method": "POST", ":scheme": "http", ":authority": "localhost"}
_REQUESTS = {
    method: _encoded(_POST | {":path": f"/{SERVICE}/{method}", "te": "trailers"} | _GRPC)
    for method in ("Fetch", "Follow", "Report")
}
_METHODS = {headers: method for method, headers in _REQUESTS.items()}
_RESPONSE, _TRAILERS = _encoded({":status": "200"} | _GRPC), _encoded({"grpc-status": "0"})


@asynccontextmanager
async def transport(aggregator: Aggregator) -> AsyncIterator[Endpoint]:
    buffer, peers = memoryview(bytearray(_READ_BYTES)), []

    def accept() -> Connection:
        peers.append(_Peer(aggregator, buffer))
        return peers[-1].connection

    loop = asyncio.get_running_loop()
    async with await loop.create_server(accept, "127.0.0.1", 0, backlog=1024) as server:
        port = server.sockets[0].getsockname()[1]
        try:
            yield Endpoint(port, partial(connect, port, buffer))
        finally:
            for peer in peers:
                peer.close()


@asynccontextmanager
async def connect(port: int, buffer: memoryview) -> AsyncIterator[LightLink]:
    loop = asyncio.get_running_loop()
    _, connection = await loop.create_connection(partial(Connection, buffer), "127.0.0.1", port)
    with closing(connection):
        yield LightLink(connection)


class LightLink:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._reporting = connection, connection.call(_REQUESTS["Report"])

    async def fetch(self, wanted: bytes, read: Callable[[bytes], T]) -> T:
        return read(await _document(self._ask("Fetch", wanted)))

    async def follow(
        self, subscription: Subscription, read: Callable[[bytes], T]
    ) -> AsyncGenerator[T, None]:
        stream = self._ask("Follow", subscription.SerializeToString())
        while True:
            yield read(await _document(stream))

    async def submit(self, submission: bytes, read: Callable[[bytes], T]) -> T:
        self._reporting.send(submission)
        return read(await self._reporting.receive())

    def _ask(self, method: str, request: bytes) -> Stream:
        stream = self._connection.call(_REQUESTS[method])
        stream.send(request)
        stream.end()
        return stream


async def _document(stream: Stream) -> bytes:
    chunks = [parse(Chunk, await stream.receive())]
    while chunks[-1].more:
        chunks.append(parse(Chunk, await stream.receive()))
    return b"".join([chunk.data for chunk in chunks])


class _Peer:
    """The aggregator's end of one connection."""

    def __init__(self, aggregator: Aggregator, buffer: memoryview) -> None:
        self._aggregator, self.connection = aggregator, Connection(buffer, self._on_call)
        self._calls: list[asyncio.Task[None]] = []

    def close(self) -> None:
        if self._calls:
            self.connection.close()
        for call in self._calls:
            call.cancel()

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder()

    def _on_call(self, stream: Stream, headers: bytes) -> None:
        if not (method := _METHODS.get(headers)):
            path = dict(self._decoder.decode(headers, raw=True))[b":path"]
            method = path.decode().rpartition("/")[2]
        self.connection.send_headers(stream, _RESPONSE)
        self._calls.append(asyncio.create_task(self._serve(method, stream)))

    async def _serve(self, method: str, stream: Stream) -> None:
        try:
            with suppress(LinkError):
                await self._answer(method, stream)
        finally:
            stream.end(_TRAILERS)

    async def _answer(self, method: str, stream: Stream) -> None:
        if method == "Fetch":
            _send(await self._aggregator.fetch(await stream.receive()), stream)
        elif method == "Follow":
            async for notice in self._aggregator.follow(await stream.receive()):
                _send(notice, stream)
        else:
            while True:
                stream.send(await self._aggregator.submit(await stream.receive()))


def _send(document: bytes, stream: Stream) -> None:
    for chunk in chunks_of(document):
        stream.send(chunk)
