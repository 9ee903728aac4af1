"""A fleet that reports over gRPC on loopback."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ldp_client.exchange.grpc_link import connect
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.grpc_service import serve_grpc
from simulator.fleets import light_grpc
from simulator.fleets.cost import Cost
from simulator.fleets.fleet import Fleet
from simulator.fleets.network import Endpoint, run_over

# grpcio and grpclib take over a millisecond for each connection and for each exchange on it.
MOST_FULL_CONNECTIONS = 64


def run(fleet: Fleet) -> Cost:
    size = fleet.clients_per_connection
    is_many = size is not None and fleet.engine.study.nodes > size * MOST_FULL_CONNECTIONS
    return run_over(light_grpc.transport if is_many else transport, fleet)


@asynccontextmanager
async def transport(aggregator: Aggregator) -> AsyncIterator[Endpoint]:
    async with serve_grpc(aggregator, "127.0.0.1:0") as port:
        yield Endpoint(port, lambda: connect(f"127.0.0.1:{port}", authority=None))
