"""The aggregator over gRPC."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import lru_cache
from typing import Any

import grpc

from ldp_client.transport.link import KEEPALIVE_SECONDS, SERVICE
from ldp_client.transport.submissions import MAX_SUBMISSION_BYTES
from ldp_client.wire.exchange_pb2 import Chunk
from ldp_common.database import StoreError
from ldp_common.errors import InputError, MalformedError
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.limits import RateLimit

type Context = grpc.aio.ServicerContext[bytes, bytes]

CHUNK_BYTES = 1 << 20
GRACE_SECONDS = 1.0  # for calls in progress at shutdown
_CONNECTIONS = 1 << 17
_OPTIONS = [
    # Otherwise a second server would share the port, and take half of the devices.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_SUBMISSION_BYTES),
    ("grpc.max_concurrent_streams", 16),
    # The defaults cancel calls when a few thousand devices arrive at once.
    ("grpc.server.max_pending_requests", 2 * _CONNECTIONS),
    ("grpc.server.max_pending_requests_hard_limit", 2 * _CONNECTIONS),
    ("grpc.server_max_unrequested_time_in_server", 600),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_SECONDS * 1000 // 4),
    ("grpc.keepalive_time_ms", 5 * KEEPALIVE_SECONDS * 1000),
    ("grpc.max_connection_idle_ms", 5 * KEEPALIVE_SECONDS * 1000),
    # Probing for bandwidth would cost each small report a ping, and drop a device slow to answer.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", CHUNK_BYTES),
    ("grpc.enable_channelz", 0),
]


@asynccontextmanager
async def serve_grpc(
    aggregator: Aggregator,
    address: str,
    credentials: grpc.ServerCredentials | None = None,
    requests_per_second: float = float("inf"),
    extend: Callable[[grpc.aio.Server], None] = lambda server: None,
) -> AsyncIterator[int]:
    """Yields the port. Only a simulator goes without `credentials`."""
    server = grpc.aio.server(options=_OPTIONS)
    server.add_generic_rpc_handlers([_Service(aggregator, requests_per_second).handler()])
    extend(server)
    try:
        if credentials is None:
            port = server.add_insecure_port(address)
        else:
            port = server.add_secure_port(address, credentials)
    except RuntimeError as error:
        raise InputError(
            f"cannot listen on {address}: the port is in use, or the host is not this machine"
        ) from error
    await server.start()
    try:
        yield port
    finally:
        await server.stop(GRACE_SECONDS)
        # `stop` does not wait for the tasks of the calls that it ends, and grpcio prints a
        # traceback for each one that is still there to be cancelled when the loop closes.
        if calls := list(filter(_is_a_call, asyncio.all_tasks())):
            await asyncio.wait(calls, timeout=GRACE_SECONDS)


def _is_a_call(task: asyncio.Task[Any]) -> bool:
    return getattr(task.get_coro(), "__name__", "") == "_schedule_rpc_coro"


class _Service:
    """Messages pass through as bytes, since signatures cover them as they were sent."""

    def __init__(self, aggregator: Aggregator, requests_per_second: float) -> None:
        self._aggregator = aggregator
        self._limit_of = lru_cache(_CONNECTIONS)(lambda peer: RateLimit(requests_per_second))

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, Any] = {
            "Fetch": grpc.unary_stream_rpc_method_handler(_with_statuses(self._fetch)),
            "Follow": grpc.unary_stream_rpc_method_handler(_with_statuses(self._follow)),
            "Report": grpc.stream_stream_rpc_method_handler(self._report),
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    async def _fetch(self, request: bytes, context: Context) -> None:
        await self._limit_of(context.peer()).admit(len(request))
        await self._send(await self._aggregator.fetch(request), context)

    async def _follow(self, request: bytes, context: Context) -> None:
        await self._limit_of(context.peer()).admit(len(request))
        async with aclosing(self._aggregator.follow(request)) as envelopes:
            async for envelope in envelopes:
                await self._send(envelope, context)

    async def _report(self, submissions: AsyncIterator[bytes], context: Context) -> None:
        limit = self._limit_of(context.peer())
        async for submission in submissions:
            await limit.admit(len(submission))
            await context.write(await self._aggregator.submit(submission))

    async def _send(self, document: bytes, context: Context) -> None:
        limit = self._limit_of(context.peer())
        for start in range(0, max(len(document), 1), CHUNK_BYTES):
            end = start + CHUNK_BYTES
            chunk = Chunk(data=document[start:end], more=end < len(document)).SerializeToString()
            await limit.admit(len(chunk))
            await context.write(chunk)


def _with_statuses(method: Callable[[bytes, Context], Awaitable[None]]) -> Any:
    async def handle(request: bytes, context: Context) -> None:
        try:
            await method(request, context)
        except MalformedError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except StoreError:
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the store cannot be read just now")

    return handle
