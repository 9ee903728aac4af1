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
from ldp_common.arrays import Flags
from ldp_common.errors import InputError
from ldp_server.engine.contract import Protocol, Setting
from ldp_server.engine.release import Release
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.service.limits import installed_memory
from simulator.central.contract import CentralMethod, Labels
from simulator.fleets import run_fleet
from simulator.fleets.population import Keys, Population
from simulator.graph import Graph
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions

if TYPE_CHECKING:
    from simulator.parallel.cluster import Cluster

OnProgress: TypeAlias = Callable[[Engine], None]


@dataclass(frozen=True, eq=False)
class Synthesis:
    """`figures` holds the losses and the costs, under their names in `result.json`."""

    release: Release  # over the whole roster
    figures: dict[str, Any]
    joined: Flags | None = None  # None stands for everyone


def check_fits(settings: RunOptions, nodes: int, input_graph: InputGraph | None = None) -> None:
    """Refuse a study that is too large for the method or for this machine."""
    if settings.missed_wakes and not settings.wake_every:
        raise InputError("only clients that sleep can miss a wake: give --wake-every too")
    if isinstance(method := settings.algorithm, Protocol):
        _study(method, settings, nodes)
    else:
        method.check_fits(nodes, *_labels_of(input_graph) if input_graph else ())


def run_method(
    input_graph: InputGraph,
    settings: RunOptions,
    on_progress: OnProgress = lambda engine: None,
    cluster: Cluster | None = None,
) -> Synthesis:
    """Only a method whose guarantee covers the graph's labels sees them."""
    method, keys = settings.algorithm, Keys.of(settings.seed)
    method.load()
    if not isinstance(method, Protocol):
        return _by_curator(method, input_graph, settings, keys)
    with method.blamed():
        return _by_clients(method, input_graph.graph, settings, keys, on_progress, cluster)


def _study(protocol: Protocol, settings: RunOptions, nodes: int) -> Study:
    limits = {"max_download": settings.max_download or 0, "memory": installed_memory()}
    return design_study("simulation", protocol, nodes, settings.epsilon_edge, **limits)


def _labels_of(input_graph: InputGraph) -> tuple[Labels | None, Labels | None]:
    """The private labels and the public ones."""
    private, public = input_graph.labels, input_graph.public_labels
    return (
        None if private is None else Labels(private, len(input_graph.label_names)),
        None if public is None else Labels(public, len(input_graph.public_label_names)),
    )


def _by_clients(
    protocol: Protocol,
    graph: Graph,
    settings: RunOptions,
    keys: Keys,
    on_progress: OnProgress,
    cluster: Cluster | None,
) -> Synthesis:
    study = _study(protocol, settings, graph.nodes)
    engine = Engine(study, protocol, keys.seed("aggregator"))
    population = Population.of(
        study,
        graph.edges,
        keys,
        settings.dropout,
        protocol.max_rounds,
        settings.liars,
        settings.attack,
        settings.one_sided,
        wake_seconds=3600 * (settings.wake_every or 0),
        missed_wakes=settings.missed_wakes,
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
    joined, costs = engine.joined, cost.as_json()
    if joined.sum() < 2:
        raise InputError(f"only {joined.sum()} of the {graph.nodes:,} members joined the study")
    figures = {
        "epsilon_edge": engine.accountant.edge_loss() / UNIT,
        "epsilon_device": engine.accountant.device_loss() / UNIT,
        "rounds": len(engine.rounds),
        "reports_missing": sum(past.waiting for past in engine.rounds),
        "synthesis_cpu_seconds": costs.pop("cpu_seconds"),
    }
    return Synthesis(engine.release, figures | costs, None if joined.all() else joined)


def _by_curator(
    method: CentralMethod, input_graph: InputGraph, settings: RunOptions, keys: Keys
) -> Synthesis:
    graph, rng = input_graph.graph, np.random.default_rng(keys.seed("aggregator"))
    setting = Setting(graph.nodes, settings.epsilon_edge, rng)
    # As in the round engine: one thread, so that a seed gives one graph on any machine.
    with threadpool_limits(1):
        started = time.process_time()
        noise = RandomStream(keys.key("noise"))
        release = method.synthesise(setting, graph.edges, noise, *_labels_of(input_graph))
        seconds = time.process_time() - started
    loss = release.guarantee.epsilon if math.isfinite(release.guarantee.epsilon) else None
    figures = {
        "epsilon_edge": loss,
        "epsilon_device": loss,
        "rounds": 0,
        "turnout": 1.0,
        "visits_mean": 0,
        "study_hours": None,
        "synthesis_cpu_seconds": seconds,
        "upload_bytes_mean": 0,
        "download_bytes_mean": 0,
    }
    return Synthesis(release, figures)
