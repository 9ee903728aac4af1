"""A fleet that hands encoded messages straight to the aggregator."""

import time
from collections.abc import Callable

from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.codec.reports import decode_reports, encode_reports
from ldp_server.engine.rounds import Engine
from simulator.fleets.cost import Cost, cost_of
from simulator.fleets.fleet import Fleet
from simulator.fleets.population import Population

BATCH_SIZE = 1 << 16


def run(fleet: Fleet) -> Cost:
    started = time.process_time()
    batch_size = fleet.clients_per_connection or BATCH_SIZE
    run_in_memory(fleet.engine, fleet.population, batch_size, fleet.on_progress)
    return cost_of(fleet, time.process_time() - started)


def run_in_memory(
    engine: Engine,
    population: Population,
    batch_size: int = BATCH_SIZE,
    on_progress: Callable[[Engine], None] = lambda engine: None,
) -> None:
    """Run the study until `engine.release` is set."""
    batches = population.batches(batch_size)
    engine.advance()
    while engine.release is None:
        plan = decode_plan(engine.rounds[-1].encoded, engine.study.nodes)
        for batch in batches:
            if not plan.asked[batch.devices.members].any():
                batch.devices.charge(plan)  # costs nothing, and keeps the accountant shared
            else:
                engine.receive(decode_reports(encode_reports(batch.answer(plan))))
                on_progress(engine)
        engine.advance()
