"""A fleet and its aggregator in one process, talking over real sockets."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing
from dataclasses import dataclass
from typing import Any

from ldp_client.transport.link import Link, run_with_links
from ldp_client.transport.session import Session
from ldp_client.transport.terms import fetch_terms
from ldp_common.errors import InputError, LdpError
from ldp_server.engine.rounds import Round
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
    """Where clients connect."""

    port: int
    connect: Callable[[], AbstractAsyncContextManager[Link]]


type Transport = Callable[[Aggregator], AbstractAsyncContextManager[Endpoint]]


class SimulatedStudy(LiveStudy):
    """It knows who has dropped out, so it waits for everyone else and for no deadline."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet.keys, fleet.engine, Journal())
        self._fleet = fleet
        self._absent: dict[int, int] = {}
        self.aggregator = Aggregator(fleet.keys.signer)
        self.aggregator.studies[fleet.keys.terms.number] = self

    def closes_at(self, current: Round) -> float:
        if (number := current.plan.round) not in self._absent:
            self._absent[number] = self._fleet.population.absent_from(current.plan)
        self._fleet.on_progress(self.engine)
        return -math.inf if current.waiting <= self._absent[number] else math.inf

    def is_about_to_step(self) -> bool:
        return False

    def is_intermittent(self) -> bool:
        return False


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
    """Run it, even in a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run_with_links, study).result()
    return run_with_links(study)


async def _run(transport: Transport, fleet: Fleet, party_size: int) -> Cost:
    engine, population, study = fleet.engine, fleet.population, SimulatedStudy(fleet)
    async with transport(study.aggregator) as endpoint, AsyncExitStack() as links:
        started, others = time.process_time(), traffic_to(endpoint.port)
        parties = parties_of(population, party_size)
        gate, arrived = asyncio.Semaphore(_CONNECTING_AT_ONCE), asyncio.Semaphore(0)

        async def run_study() -> None:
            """A plan that reaches everyone at once is answered faster than one that trickles."""
            for _ in parties:
                await arrived.acquire()
            await study.run()

        async def attend(party: Party) -> None:
            async with gate:
                link = await links.enter_async_context(endpoint.connect())
                terms = await fetch_terms(link, fleet.keys.terms.public_key, engine.study.name)
            if terms is None:
                raise LdpError(f"the aggregator has no study {engine.study.name!r}")
            arrived.release()
            await answer_plans(Session(link, terms, fleet.keys.members), party)

        await _all([run_study(), *map(attend, parties)])
        cpu_seconds = time.process_time() - started
        traffic = [both for port, both in traffic_to(endpoint.port).items() if port not in others]
    if engine.failure:
        raise engine.failure
    wire = (sum(up for up, _ in traffic), sum(down for _, down in traffic)) if traffic else None
    return cost_of(fleet, cpu_seconds, wire)


async def answer_plans(session: Session, party: Party) -> None:
    seen: set[int] = set()
    async with aclosing(session.follow(party.members.tolist(), seen)) as replies:
        async for reply in replies:
            if reply.notice and (current := session.round_in(reply)).plan.round not in seen:
                seen.add(current.plan.round)
                for reports in party.answer(current.plan):
                    await session.deliver(session.submission(current, reports))


async def _all(work: list[Coroutine[Any, Any, None]]) -> None:
    """The first error ends the rest, and is raised as itself."""
    tasks = [asyncio.create_task(job) for job in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        # Cancelled only once, aiomqtt would wait to take leave of a broker that may be gone.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.2)
