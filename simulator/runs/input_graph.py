"""The true graph as a study meets it: over the roster, in the roster's order."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_common.files import read_names
from ldp_server.engine.roster import roster_order
from ldp_server.graphs.edges import simple_edges
from simulator.files import read_graph, read_labels
from simulator.files.reading import check_names
from simulator.graph import Graph
from simulator.runs.source import DEFAULT_NODES, Source
from simulator.social import social_graph


@dataclass(frozen=True, eq=False)
class InputGraph:
    name: str
    graph: Graph
    labels: Ints | None = None
    notes: Sequence[str] = ()

    @cached_property
    def description(self) -> dict[str, Any]:
        """The hashes are the same whatever the format and line order of the files."""
        names = "\n".join(self.graph.names).encode()
        return {
            "name": self.name,
            "nodes": self.graph.nodes,
            "edges": len(self.graph.edges),
            "hash": _hash(self.graph.edges, names),
            "labels_hash": None if self.labels is None else _hash(self.labels),
            "notes": list(self.notes),
        }


def load_input_graph(source: Source, seed: int | None) -> InputGraph:
    """`seed` picks the generated graph. With none it is always the same, so runs compare."""
    if source.graph is None:
        nodes = DEFAULT_NODES if source.nodes is None else source.nodes
        name, notes = "generated social graph", []
        graph = social_graph(nodes, seed or 0, source.mean_degree)
    else:
        reading = read_graph(source.graph, header=source.header, format=source.format)
        # A file's name need not be valid text, and the results must be.
        name = Path(source.graph).name.encode(errors="replace").decode()
        graph, notes = reading.graph, reading.notes()
    if source.roster is not None:
        members, places = places_in(source.roster, graph.names)
        graph = Graph(members, simple_edges(*places[graph.edges].T))
    graph = in_roster_order(graph)
    labels = None if source.labels is None else read_labels(source.labels, graph.names)
    return InputGraph(name, graph, labels, notes)


def in_roster_order(graph: Graph) -> Graph:
    order = roster_order(graph.names)
    names = [graph.names[node] for node in order.tolist()]
    return Graph(names, simple_edges(*np.argsort(order)[graph.edges].T))


def places_in(roster: Path, names: Sequence[str]) -> tuple[list[str], Ints]:
    """The roster's members, who may include isolated ones, and each name's place among them."""
    try:
        members = list(dict.fromkeys(read_names(roster)))
    except OSError as error:
        raise InputError(f"{roster}: {error.strerror}") from None
    check_names(members)
    index = {name: number for number, name in enumerate(members)}
    if strangers := [name for name in names if name not in index]:
        advice = "; it must have one name a line, and nothing else" * (strangers == list(names))
        raise InputError(
            f"{roster} lacks {len(strangers):,} of the graph's nodes, "
            f"such as {strangers[0]!r}{advice}"
        )
    return members, np.array([index[name] for name in names], np.int64)


def _hash(numbers: Ints, prefix: bytes = b"") -> str:
    digest = hashlib.sha256(prefix)
    digest.update(np.ascontiguousarray(numbers, "<i8").data)
    return f"sha256:{digest.hexdigest()}"
