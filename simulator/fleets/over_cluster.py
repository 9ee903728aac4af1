"""A fleet in shards on Dask workers, which report over gRPC to an aggregator in this process.

A shard's noise follows from its key, so one that starts again after its worker's death sends
the same reports, and the aggregator counts each once.
"""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from ldp_client.transport.grpc_link import connect
from ldp_client.transport.session import Session
from ldp_client.transport.submissions import MemberKeys
from ldp_client.transport.terms import StudyTerms
from ldp_common.errors import LdpError
from ldp_server.service.grpc_service import serve_grpc
from ldp_server.service.limits import rare_collections
from simulator.fleets.cost import Cost, cost_of
from simulator.fleets.fleet import Fleet
from simulator.fleets.network import SimulatedStudy, answer_plans
from simulator.fleets.parties import Party, parties_of
from simulator.fleets.population import Population
from simulator.parallel.cluster import Cluster, outcome_of
from simulator.parallel.workers import Failure

BATCH_SIZE = 1 << 16
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class _Briefing:
    address: str
    signed_terms: bytes
    public_key: bytes


def run(cluster: Cluster, fleet: Fleet) -> Cost:
    with rare_collections():
        return asyncio.run(_run(cluster, fleet))


async def _run(cluster: Cluster, fleet: Fleet) -> Cost:
    study, terms, host = SimulatedStudy(fleet), fleet.keys.terms, cluster.own_host
    async with serve_grpc(study.aggregator, f"{host}:0") as port:
        started = time.process_time()
        briefing = _Briefing(f"{host}:{port}", terms.signed, terms.public_key)
        _, shard_seconds = await asyncio.gather(study.run(), _run_shards(cluster, briefing, fleet))
        cpu_seconds = time.process_time() - started + shard_seconds
    if fleet.engine.failure:
        raise fleet.engine.failure
    return cost_of(fleet, cpu_seconds)


async def _run_shards(cluster: Cluster, briefing: _Briefing, fleet: Fleet) -> float:
    """One shard for each of the workers' threads. Gives their processor time."""
    places = cluster.places()
    shards = [
        (shard, fleet.keys.members.part(shard.first, len(shard.contacts)))
        for shard in fleet.population.shards(len(places))
    ]
    running, seconds = cluster.start_together(partial(_run_shard, briefing), shards, places), 0.0
    while running:
        await asyncio.sleep(POLL_SECONDS)
        for future in [future for future in running if future.done()]:
            running.remove(future)
            if isinstance(outcome := outcome_of(future), Failure):
                raise LdpError(f"a shard of the fleet failed: {outcome.reason}")
            seconds += outcome
    return seconds


def _run_shard(briefing: _Briefing, shard: tuple[Population, MemberKeys]) -> float:
    population, keys = shard
    terms, started = StudyTerms(briefing.signed_terms, briefing.public_key), time.process_time()

    async def attend(party: Party) -> None:
        async with connect(briefing.address, authority=None) as link:
            await answer_plans(Session(link, terms, keys), party)

    async def attend_all() -> None:
        await asyncio.gather(*map(attend, parties_of(population, BATCH_SIZE)))

    with rare_collections():
        asyncio.run(attend_all())
    return time.process_time() - started
