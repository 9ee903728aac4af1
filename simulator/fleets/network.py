"""A fleet and its aggregator in one process, talking over real sockets."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

from ldp_client.transport.link import Link
from ldp_client.transport.session import Session, StudyFailedError, fetch_offer
from ldp_common.errors import InputError, LdpError
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.journal import Journal
from ldp_server.service.limits import raise_open_file_limit, rare_collections
from ldp_server.service.study import LiveStudy
from simulator.fleets.cost import Cost, cost_of
from simulator.fleets.fleet import Fleet
from simulator.fleets.parties import Party, parties_of
from simulator.fleets.sockets import traffic_to

# By default a connection carries at least this many clients, and there are at most this many.
SMALLEST_BATCH, MOST_CONNECTIONS = 512, 16
_CONNECTING_AT_ONCE = 64  # within any listen backlog
_SPARE_FILES = 100


@dataclass(frozen=True)
class Endpoint:
    """Where clients connect. With `broadcast`, they get every plan."""

    port: int
    connect: Callable[[], AbstractAsyncContextManager[Link]]
    broadcast: bool = False


Transport: TypeAlias = Callable[[Aggregator], AbstractAsyncContextManager[Endpoint]]


def run_over(transport: Transport, fleet: Fleet) -> Cost:
    nodes = fleet.engine.study.nodes
    size = fleet.clients_per_connection or max(SMALLEST_BATCH, -(-nodes // MOST_CONNECTIONS))
    connections, possible = -(-nodes // size), (raise_open_file_limit() - _SPARE_FILES) // 2
    if connections > possible:
        raise InputError(
            f"{connections:,} connections are more than the {possible:,} that the open-file limit "
            "allows; put more clients on each connection, or raise it with ulimit -n"
        )
    with rare_collections():
        return _complete(_run(transport, fleet, size))


def _complete(study: Coroutine[Any, Any, Cost]) -> Cost:
    """`asyncio.run`, even in a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, study).result()
    return asyncio.run(study)


async def _run(transport: Transport, fleet: Fleet, party_size: int) -> Cost:
    engine, population, charter = fleet.engine, fleet.population, fleet.charter
    study = LiveStudy(charter, engine, Journal(), None, population.absent_from, fleet.on_progress)
    aggregator = Aggregator(charter.signer)
    aggregator.studies[charter.terms.number] = study
    async with transport(aggregator) as endpoint, AsyncExitStack() as links:
        started, others = time.process_time(), traffic_to(endpoint.port)
        parties = parties_of(population, party_size)
        gate, arrived = asyncio.Semaphore(_CONNECTING_AT_ONCE), asyncio.Semaphore(0)

        async def run_experiment() -> None:
            """A plan that reaches everyone at once is answered faster than one that trickles."""
            for _ in parties:
                await arrived.acquire()
            await study.run()

        async def attend(party: Party) -> None:
            async with gate:
                link = await links.enter_async_context(endpoint.connect())
                key = charter.signer.public_key().public_bytes_raw()
                offer = await fetch_offer(link, key, engine.study.name)
            if offer is None:
                raise LdpError(f"the aggregator has no study {engine.study.name!r}")
            arrived.release()
            with suppress(StudyFailedError):
                await answer_calls(Session(link, offer, charter.member_keys), party)

        await _all([run_experiment(), *map(attend, parties)])
        cpu_seconds = time.process_time() - started
        traffic = [both for port, both in traffic_to(endpoint.port).items() if port not in others]
    if study.failure:
        raise study.failure
    wire = (sum(up for up, _ in traffic), sum(down for _, down in traffic)) if traffic else None
    return cost_of(fleet, cpu_seconds, wire, endpoint.broadcast)


async def answer_calls(session: Session, party: Party) -> None:
    async with aclosing(session.calls(party.members)) as calls:
        async for call in calls:
            for reports in party.answer(call.plan):
                await session.deliver(session.submission(call, reports))


async def _all(work: list[Coroutine[Any, Any, None]]) -> None:
    """The first error ends the rest, and is raised as itself."""
    tasks = [asyncio.create_task(job) for job in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        # On Python 3.11, aiomqtt loses a cancellation that comes just as the broker answers.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.2)
