"""A fleet that reports through an MQTT broker, embedded unless one is given."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from ldp_client.transport.broker import broker_options
from ldp_client.transport.link import LinkError
from ldp_client.transport.mqtt_link import connect
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.mqtt_service import serve_mqtt
from simulator.fleets.broker import embedded_broker
from simulator.fleets.cost import Cost
from simulator.fleets.fleet import Fleet
from simulator.fleets.network import Endpoint, run_over

# The clients share one processor, so a slow answer is seldom a lost one.
_PATIENCE_SECONDS = 30.0


def run(fleet: Fleet, broker: str | None = None) -> Cost:
    return run_over(partial(transport, broker=broker), fleet)


@asynccontextmanager
async def transport(aggregator: Aggregator, broker: str | None) -> AsyncIterator[Endpoint]:
    async with AsyncExitStack() as stack:
        url = broker or await stack.enter_async_context(embedded_broker())
        port, connected = broker_options(url)["port"], asyncio.Event()
        service = asyncio.create_task(
            serve_mqtt(aggregator, url, lambda up: connected.set() if up else None)
        )
        stack.push_async_callback(asyncio.wait, [service])
        stack.callback(service.cancel)
        try:
            await asyncio.wait_for(connected.wait(), _PATIENCE_SECONDS)
        except TimeoutError:
            raise LinkError("cannot reach the broker") from None
        key = aggregator.signer.public_key().public_bytes_raw()
        yield Endpoint(port, partial(connect, url, key, _PATIENCE_SECONDS))
