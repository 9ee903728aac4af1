"""Graphs to start from."""

from __future__ import annotations

from pathlib import Path

import networkx as nx

from simulator import files, social


def read_graph(
    source: str | Path, *, header: bool | None = None, format: str | None = None
) -> nx.Graph:
    """Read a file or a named data set as `ldp-sim` does. `graph["notes"]` says what was dropped."""
    reading = files.read_graph(source, header=header, format=format)
    graph = files.to_networkx(reading.graph)
    graph.graph["notes"] = reading.notes()
    return graph


def social_graph(
    nodes: int, *, mean_degree: float | None = None, seed: int | None = None
) -> nx.Graph:
    """A random graph with heavy-tailed degrees, communities and triangles."""
    return files.to_networkx(social.social_graph(nodes, seed, mean_degree))
