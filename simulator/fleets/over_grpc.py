"""A fleet that reports over gRPC on loopback."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from ldp_client.transport import grpc_link
from ldp_client.transport.link import Link
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.grpc_service import serve_grpc
from simulator.fleets import grpcio_link
from simulator.fleets.cost import Cost
from simulator.fleets.fleet import Fleet
from simulator.fleets.network import Endpoint, run_over

# Up to this many connections use a device's own link. More would spend their time in its library.
MOST_DEVICE_LINKS = 64


def run(fleet: Fleet) -> Cost:
    size = fleet.clients_per_connection
    is_many = size is not None and fleet.engine.study.nodes > size * MOST_DEVICE_LINKS
    return run_over(
        partial(transport, connect=grpcio_link.connect) if is_many else transport, fleet
    )


def _as_a_device(port: int) -> AbstractAsyncContextManager[Link]:
    return grpc_link.connect(f"127.0.0.1:{port}", authority=None)


@asynccontextmanager
async def transport(
    aggregator: Aggregator,
    connect: Callable[[int], AbstractAsyncContextManager[Link]] = _as_a_device,
) -> AsyncIterator[Endpoint]:
    async with serve_grpc(aggregator, "127.0.0.1:0") as port:
        yield Endpoint(port, partial(connect, port))
