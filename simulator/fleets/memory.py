"""A fleet that hands encoded messages straight to the aggregator."""

from __future__ import annotations

from collections.abc import Callable

from ldp_client.codec.plans import decode_plan
from ldp_client.codec.reports import decode_reports, encode_reports
from ldp_server.rounds import Engine
from simulator.fleets.population import Population


def run_in_memory(
    engine: Engine,
    population: Population,
    batch_size: int = 1 << 16,
    on_progress: Callable[[Engine], None] = lambda engine: None,
) -> None:
    """Run the study until `engine.release` is set."""
    batches = population.batches(batch_size)
    engine.advance()
    while engine.release is None:
        plan = decode_plan(engine.rounds[-1].encoded, engine.study.nodes)
        for batch in batches:
            if plan.asked[batch.devices.members].any():
                engine.receive(decode_reports(encode_reports(batch.answer(plan))))
                on_progress(engine)
        engine.advance()
