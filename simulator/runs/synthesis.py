"""Runs a method of any kind, and measures what it cost in privacy, bytes and time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from ldp_client.core.epsilon import UNIT, millionths
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import Study
from ldp_common.arrays import Flags
from ldp_common.errors import InputError
from ldp_server.engine.attributes import PLAIN, Attributes
from ldp_server.engine.contract import Protocol, Setting
from ldp_server.engine.release import Neighbours, Release
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.service.limits import installed_memory
from simulator.central.contract import CentralMethod, Labels
from simulator.fleets import run_fleet
from simulator.fleets.population import Keys, Population
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions

if TYPE_CHECKING:
    from simulator.parallel.cluster import Cluster

type OnProgress = Callable[[Engine], None]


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
    attributes = attributes_of(input_graph, settings) if input_graph else PLAIN
    if isinstance(method := settings.algorithm, Protocol):
        _study(method, settings, nodes, attributes)
    else:
        method.check_fits(nodes, *_labels_of(input_graph) if input_graph else ())


def attributes_of(input_graph: InputGraph, settings: RunOptions) -> Attributes:
    """What the method is to keep besides edges, or a refusal. A reference line keeps nothing."""
    method, names, label_epsilon = settings.algorithm, input_graph.public_label_names, 0
    if settings.label_epsilon is not None:
        if input_graph.labels is None:
            raise InputError("--label-epsilon protects the labels in --labels, which was not given")
        if method.neighbours is not Neighbours.EDGE_OR_LABEL:
            names, label_epsilon = input_graph.label_names, millionths(settings.label_epsilon)
        elif settings.epsilon_edge > millionths(settings.label_epsilon):
            raise InputError(
                f"{method.name} spends its one epsilon on a label too, and that is above the label "
                f"epsilon of {settings.label_epsilon:g}"
            )
    if method.trust == "none":
        return PLAIN
    directed = input_graph.arcs is not None
    if directed and settings.one_sided:
        raise InputError("both ends know an arc in a directed study: leave out --one-sided")
    attributes = Attributes(
        tuple(map(str, names)),
        input_graph.public_labels,
        label_epsilon,
        directed,
        input_graph.items,
    )
    method.check_keeps(attributes)
    return attributes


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
        return _by_clients(method, input_graph, settings, keys, on_progress, cluster)


def _study(protocol: Protocol, settings: RunOptions, nodes: int, attributes: Attributes) -> Study:
    limits = settings.max_download or 0, installed_memory()
    return design_study(
        "simulation", protocol, nodes, settings.epsilon_edge, 0, *limits, attributes
    )


def _labels_of(input_graph: InputGraph) -> tuple[Labels | None, Labels | None]:
    """The private labels and the public ones."""
    private, public = input_graph.labels, input_graph.public_labels
    return (
        None if private is None else Labels(private, len(input_graph.label_names)),
        None if public is None else Labels(public, len(input_graph.public_label_names)),
    )


def _by_clients(
    protocol: Protocol,
    input_graph: InputGraph,
    settings: RunOptions,
    keys: Keys,
    on_progress: OnProgress,
    cluster: Cluster | None,
) -> Synthesis:
    graph, attributes = input_graph.graph, attributes_of(input_graph, settings)
    study = _study(protocol, settings, graph.nodes, attributes)
    engine = Engine(study, protocol, keys.seed("aggregator"), attributes)
    population = Population.of(
        study,
        input_graph.links,
        keys,
        settings.dropout,
        protocol.max_rounds,
        settings.liars,
        settings.attack,
        settings.one_sided,
        wake_seconds=3600 * (settings.wake_every or 0),
        missed_wakes=settings.missed_wakes,
        labels=input_graph.labels,
        items=attributes.items,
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
    covered = engine.release.covers(joined)
    return Synthesis(engine.release, figures | costs, None if covered.all() else covered)


def _by_curator(
    method: CentralMethod, input_graph: InputGraph, settings: RunOptions, keys: Keys
) -> Synthesis:
    graph, rng = input_graph.graph, np.random.default_rng(keys.seed("aggregator"))
    attributes = attributes_of(input_graph, settings)
    setting = Setting(graph.nodes, settings.epsilon_edge, rng, attributes=attributes)
    # As in the round engine: one thread, so that a seed gives one graph on any machine.
    with threadpool_limits(1):
        started = time.process_time()
        noise = RandomStream(keys.key("noise"))
        links = input_graph.links if attributes.directed else graph.edges
        release = method.synthesise(setting, links, noise, *_labels_of(input_graph))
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
