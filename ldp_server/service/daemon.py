"""A deployed aggregator: its store, its transports and its monitoring, started and stopped."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ldp_client.transport.broker import broker_options
from ldp_client.transport.link import SERVICE, split_address
from ldp_server.service.grpc_service import serve_grpc
from ldp_server.service.limits import raise_open_file_limit, rare_collections
from ldp_server.service.monitoring import serve_metrics
from ldp_server.service.mqtt_service import serve_mqtt
from ldp_server.service.storage.aggregator import StoredAggregator
from ldp_server.service.storage.certificates import public_part
from ldp_server.service.storage.home import Home

logger = logging.getLogger(__name__)

REQUESTS_PER_SECOND = 200.0


@dataclass(frozen=True)
class ServerOptions:
    """`listen` and `broker` default to those of the card. The rate is for each connection."""

    listen: str | None = None
    broker: str | None = None
    metrics: str | None = None
    requests_per_second: float = REQUESTS_PER_SECOND


async def serve(home: Home, settings: ServerOptions) -> None:
    """Serve until told to stop by SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(home, settings):
        await stop.wait()
    logger.info("stopped")


@asynccontextmanager
async def serving(home: Home, settings: ServerOptions) -> AsyncIterator[StoredAggregator]:
    address, broker = settings.listen or home.card.address, settings.broker or home.card.broker
    split_address(address)
    home.check_keys()
    aggregator, checks = StoredAggregator(home.store), health.aio.HealthServicer()

    def add_standard_services(server: grpc.aio.Server) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        names = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)

    def note_broker(is_up: bool) -> None:
        aggregator.broker_is_down = not is_up
        home.mark_broker(is_up)

    open_files = raise_open_file_limit()
    async with AsyncExitStack() as stack:
        stack.enter_context(home.serving())
        stack.enter_context(rare_collections())
        await stack.enter_async_context(aggregator.running())
        if settings.metrics:
            stack.enter_context(serve_metrics(aggregator, settings.metrics, home.expiry))
        await stack.enter_async_context(_in_a_task(_warn_of_expiry(home)))
        note_broker(is_up=not broker)
        if broker:
            broker_options(broker)
            await stack.enter_async_context(_in_a_task(serve_mqtt(aggregator, broker, note_broker)))
        rate = settings.requests_per_second
        await stack.enter_async_context(
            serve_grpc(aggregator, address, _credentials(home), rate, add_standard_services)
        )
        await checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        stack.push_async_callback(checks.enter_graceful_shutdown)
        logger.info("serving", extra={"fields": {"address": address, "open_files": open_files}})
        yield aggregator


@asynccontextmanager
async def _in_a_task(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        # Cancelled only once, aiomqtt would wait to take leave of a broker that may be gone.
        while task.cancel():
            await asyncio.wait([task], timeout=0.2)


async def _warn_of_expiry(home: Home) -> None:
    while True:
        if warning := home.certificate_warning():
            logger.warning("certificate expiring", extra={"fields": {"reason": warning}})
        await asyncio.sleep(86_400)


def _credentials(home: Home) -> grpc.ServerCredentials:
    """gRPC asks before each handshake, so a renewed certificate needs no restart."""
    loaded = b""

    def renewed() -> Any:
        nonlocal loaded
        if (pem := home.server_certificate()) == loaded:
            return None
        loaded = pem
        return grpc.ssl_server_certificate_configuration([(pem, public_part(pem))])

    return grpc.dynamic_ssl_server_credentials(renewed(), renewed)
