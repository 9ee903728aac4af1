"""Fleets of simulated clients, one kind for each transport."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ldp_common.errors import InputError

if TYPE_CHECKING:
    from ldp_server.engine.rounds import Engine
    from simulator.fleets.cost import Cost
    from simulator.fleets.population import Population
    from simulator.parallel.cluster import Cluster

TRANSPORTS = ("grpc", "mqtt", "memory")


def run_fleet(
    transport: str,
    engine: Engine,
    population: Population,
    names: Sequence[str],
    clients_per_connection: int | None = None,
    on_progress: Callable[[Engine], None] = lambda engine: None,
    cluster: Cluster | None = None,
) -> Cost:
    """Run the study until `engine.release` is set. `names` are in roster order.

    With `cluster`, the clients run on its workers and report over gRPC. A population that wakes
    runs in memory on a simulated clock, whatever the transport.
    """
    from simulator.fleets.fleet import Fleet

    if transport not in TRANSPORTS:
        raise InputError(f"no transport is called {transport!r}; use {', '.join(TRANSPORTS)}")
    if clients_per_connection is not None and clients_per_connection < 1:
        raise InputError(f"a connection needs at least 1 client, not {clients_per_connection}")
    engine.protocol.load()  # start-up, which is not metered
    fleet = Fleet.of(engine, population, names, clients_per_connection, on_progress)
    if cluster is not None and not population.wake_seconds:
        from simulator.fleets import over_cluster

        return over_cluster.run(cluster, fleet)
    if population.wake_seconds:
        from simulator.fleets.waking import run
    elif transport == "memory":
        from simulator.fleets.memory import run
    elif transport == "grpc":
        from simulator.fleets.over_grpc import run
    else:
        from simulator.fleets.over_mqtt import run
    return run(fleet)
