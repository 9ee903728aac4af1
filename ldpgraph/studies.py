"""The simulator's pipeline, from a networkx graph to a networkx graph."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import networkx as nx
import numpy as np

from ldp_common.errors import InputError
from ldp_server.engine.downloads import byte_count
from ldp_server.engine.release import Release
from ldp_server.graphs.edges import simple_edges
from simulator.files.convert import by_name, from_networkx, networkx_of, pairs_of
from simulator.methods import METHODS
from simulator.metrics import Evaluator, Level
from simulator.runs import synthesis
from simulator.runs.input_graph import InputGraph, in_roster_order
from simulator.runs.options import RunOptions
from simulator.runs.results import Result, Scorer

_GUARANTEE = ("method", "epsilon_edge", "epsilon_device", "delta", "private")


@dataclass(frozen=True, eq=False)
class Simulation:
    """`graph` is the release. `result` is what `result.json` holds, and is not private."""

    graph: nx.Graph
    result: Result


def synthesise(
    graph: nx.Graph,
    epsilon: float = RunOptions.epsilon,
    method: str = RunOptions.method,
    **options: Any,
) -> nx.Graph:
    """A synthetic graph on the same nodes. `options` are those of `simulate`."""
    return simulate(graph, epsilon, method, metrics="none", **options).graph


def simulate(
    graph: nx.Graph,
    epsilon: float = RunOptions.epsilon,
    method: str = RunOptions.method,
    *,
    seed: int | None = None,
    accounting: str = RunOptions.accounting,
    group_size: int = RunOptions.group_size,
    dropout: float = RunOptions.dropout,
    liars: float = RunOptions.liars,
    max_download: int | str | None = None,
    transport: str = "memory",
    clients_per_connection: int | None = None,
    metrics: str = RunOptions.metrics,
    labels: Mapping[Hashable, Hashable] | None = None,
) -> Simulation:
    """Do what `ldp-sim run` does. The nodes are the public roster; a seeded run is not private."""
    settings = RunOptions(
        method=method,
        epsilon=epsilon,
        seed=seed,
        accounting=accounting,
        group_size=group_size,
        dropout=dropout,
        liars=liars,
        max_download=None if max_download is None else byte_count(max_download),
        transport=transport,
        clients_per_connection=clients_per_connection,
        metrics=metrics,
    )
    input_graph, nodes = subject_of(graph, labels)
    synthesis.check_fits(settings, len(nodes), input_graph.labels)
    scorer = Scorer(input_graph, metrics)
    outcome = synthesis.synthesise(input_graph.graph, settings, labels=input_graph.labels)
    result = scorer.score(settings, outcome)
    synthetic = graph_of(outcome.release, nodes, _classes(labels or {}))
    synthetic.graph.update({key: result[key] for key in _GUARANTEE})
    return Simulation(synthetic, result)


def evaluate(
    original: nx.Graph,
    synthetic: nx.Graph,
    metrics: Level = "structure",
    labels: Mapping[Hashable, Hashable] | None = None,
) -> dict[str, float]:
    """Score any graph against the original. Nodes that it lacks count as isolated."""
    _check_graph(synthetic)
    input_graph, nodes = subject_of(original, labels)
    index = {node: number for number, node in enumerate(nodes)}
    if strangers := [node for node in synthetic if node not in index]:
        raise InputError(f"the synthetic graph's node {strangers[0]!r} is not in the original")
    evaluator = Evaluator(input_graph.graph.edges, len(nodes), metrics, input_graph.labels)
    epsilon = synthetic.graph.get("epsilon_edge") or math.inf
    return evaluator.evaluate(simple_edges(*pairs_of(synthetic, index).T), epsilon).scores


def methods() -> list[dict[str, Any]]:
    """What `ldp-sim methods --json` prints."""
    return [method.as_json() for method in METHODS.values()]


def subject_of(
    graph: nx.Graph, labels: Mapping[Hashable, Hashable] | None
) -> tuple[InputGraph, list[Hashable]]:
    """The subject, and the caller's own node objects in roster order."""
    _check_graph(graph)
    reading = from_networkx(graph)
    ordered, named = in_roster_order(reading.graph), by_name(graph)
    nodes = [named[name] for name in ordered.names]
    classes = None
    if labels is not None:
        rank = {label: number for number, label in enumerate(_classes(labels))}
        classes = np.array([rank[labels[node]] if node in labels else -1 for node in nodes])
    return InputGraph(str(graph.name) or "networkx graph", ordered, classes, reading.notes()), nodes


def _check_graph(graph: object) -> None:
    if not isinstance(graph, nx.Graph):
        advice = "; read_graph reads one from a file" * isinstance(graph, str | PathLike)
        raise InputError(f"expected a networkx graph, not {type(graph).__name__}{advice}")


def _classes(labels: Mapping[Hashable, Hashable]) -> list[Hashable]:
    """In an order that does not depend on who has which."""
    return sorted(set(labels.values()), key=repr)


def graph_of(release: Release, nodes: list[Hashable], classes: Sequence[Hashable] = ()) -> nx.Graph:
    # Nothing is copied from the original: its attributes, and even its order, are private.
    graph = networkx_of(nodes, release.edges)
    for name, values in [("community", release.communities), ("degree", release.degrees)]:
        if values is not None:
            nx.set_node_attributes(graph, dict(zip(nodes, values.tolist(), strict=True)), name)
    if release.labels is not None:
        drawn = zip(nodes, release.labels.tolist(), strict=True)
        nx.set_node_attributes(graph, {node: classes[n] for node, n in drawn if n >= 0}, "label")
    return graph
