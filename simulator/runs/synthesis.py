"""Runs a method of any kind, and measures what it cost in privacy, bytes and time."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import Study
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Release
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.protocols import PROTOCOLS
from simulator.central import CENTRAL_METHODS
from simulator.fleets import run_fleet
from simulator.fleets.population import Keys, Population
from simulator.graph import Graph
from simulator.methods import METHODS
from simulator.runs.options import RunOptions

if TYPE_CHECKING:
    from simulator.parallel.cluster import Cluster

OnProgress: TypeAlias = Callable[[Engine], None]


@dataclass(frozen=True, eq=False)
class Synthesis:
    """`figures` holds the losses and the costs, under their names in `result.json`."""

    release: Release
    figures: dict[str, Any]


def check_fits(settings: RunOptions, nodes: int, labels: Ints | None = None) -> None:
    """Refuse a study that is too large for the method or for this machine."""
    if settings.method in PROTOCOLS:
        _study(settings, nodes)
    else:
        CENTRAL_METHODS[settings.method].check_fits(nodes, labels)


def synthesise(
    graph: Graph,
    settings: RunOptions,
    on_progress: OnProgress = lambda engine: None,
    labels: Ints | None = None,
    cluster: Cluster | None = None,
) -> Synthesis:
    """`graph` must be in roster order. Only a method whose guarantee covers `labels` sees them."""
    METHODS[settings.method].load()
    keys = Keys.of(settings.seed)
    if settings.method in PROTOCOLS:
        return _by_clients(graph, settings, keys, on_progress, cluster)
    return _by_curator(graph, settings, keys, labels)


def _study(settings: RunOptions, nodes: int) -> Study:
    protocol, cap = PROTOCOLS[settings.method], settings.max_download or 0
    return design_study("simulation", protocol, nodes, settings.epsilon_edge, max_download=cap)


def _by_clients(
    graph: Graph, settings: RunOptions, keys: Keys, on_progress: OnProgress, cluster: Cluster | None
) -> Synthesis:
    protocol, study = PROTOCOLS[settings.method], _study(settings, graph.nodes)
    engine = Engine(study, protocol, keys.seed("aggregator"))
    population = Population.of(
        study, graph.edges, keys, settings.dropout, protocol.max_rounds, settings.liars
    )
    cost = run_fleet(
        settings.transport,
        engine,
        population,
        graph.names,
        clients_per_connection=settings.clients_per_connection,
        on_progress=on_progress,
        cluster=cluster,
    )
    assert engine.release is not None
    costs = cost.as_json()
    figures = {
        "epsilon_edge": engine.accountant.edge_loss() / UNIT,
        "epsilon_device": engine.accountant.device_loss() / UNIT,
        "rounds": len(engine.rounds),
        "reports_missing": sum(past.waiting for past in engine.rounds),
        "synthesis_cpu_seconds": costs.pop("cpu_seconds"),
    }
    return Synthesis(engine.release, figures | costs)


def _by_curator(graph: Graph, settings: RunOptions, keys: Keys, labels: Ints | None) -> Synthesis:
    rng = np.random.default_rng(keys.seed("aggregator"))
    setting = Setting(graph.nodes, settings.epsilon_edge, rng)
    # As in the round engine: one thread, so that a seed gives one graph on any machine.
    with threadpool_limits(1):
        started = time.process_time()
        method = CENTRAL_METHODS[settings.method]
        release = method.synthesise(setting, graph.edges, RandomStream(keys.key("noise")), labels)
        seconds = time.process_time() - started
    loss = release.guarantee.epsilon if math.isfinite(release.guarantee.epsilon) else None
    figures = {
        "epsilon_edge": loss,
        "epsilon_device": loss,
        "rounds": 0,
        "synthesis_cpu_seconds": seconds,
        "upload_bytes_mean": 0,
        "download_bytes_mean": 0,
    }
    return Synthesis(release, figures)
