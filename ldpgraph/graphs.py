"""Graphs to start from, and what a notebook has as the simulator's input."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx

from ldp_common.errors import InputError
from simulator import files, social
from simulator.files.convert import by_name
from simulator.runs.input_graph import InputGraph, in_roster_order, over_roster

# On a graph whose nodes were declared. It is void once a node is added or removed.
_ROSTER_HASH = "roster_hash"


def read_graph(
    source: str | Path, *, header: bool | None = None, format: str | None = None
) -> nx.Graph:
    """Read a file or a named data set as `ldp-sim` does. `graph["notes"]` says what was dropped."""
    reading = files.read_graph(source, header=header, format=format)
    graph = files.to_networkx(reading.graph)
    graph.graph["notes"] = reading.notes()
    if reading.declared:
        graph.graph[_ROSTER_HASH] = _roster_hash(reading.graph.names)
    return graph


def social_graph(nodes: int, mean_degree: float | None = None, seed: int | None = None) -> nx.Graph:
    """A random graph with heavy-tailed degrees, communities and triangles."""
    generated = social.social_graph(nodes, seed, mean_degree)
    graph = files.to_networkx(generated)
    graph.graph[_ROSTER_HASH] = _roster_hash(generated.names)
    return graph


def as_input_graph(
    graph: Any,
    *,
    roster: Iterable[Hashable] | None = None,
    labels: Mapping[Hashable, Hashable] | None = None,
    label_set: Iterable[Hashable] | None = None,
) -> InputGraph:
    if not isinstance(graph, nx.Graph):
        raise InputError(f"expected a networkx graph, not {type(graph).__name__}")
    reading, named = files.from_networkx(graph), by_name(graph)
    simple = reading.graph
    declared = roster is not None or graph.graph.get(_ROSTER_HASH) == _roster_hash(simple.names)
    if roster is not None:
        named = by_name(dict.fromkeys(roster))
        simple = over_roster(simple, list(named))
    simple = in_roster_order(simple)
    name = str(graph.name) or "networkx graph"
    found = InputGraph(name, simple, None, reading.notes(), declared)
    found = replace(found, originals=[named[name] for name in simple.names])
    if labels is None:
        return found
    held = [labels.get(node) for node in found.objects]
    return found.labelled(held, None if label_set is None else list(label_set))


def _roster_hash(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(names)).encode()).hexdigest()
