"""The true graph as a study meets it: over the roster, in the roster's order."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_common.files import read_names
from ldp_server.engine.roster import roster_order
from ldp_server.graphs.edges import simple_edges
from simulator.files import read_graph
from simulator.files.labels import label_texts, numbered
from simulator.files.reading import check_names
from simulator.graph import Graph
from simulator.runs.source import DEFAULT_NODES, Source
from simulator.social import social_graph

TRIAL_ADVICE = "The members were taken from the edges. For a release, list them with --roster."


@dataclass(frozen=True, eq=False)
class InputGraph:
    """A label is an index into its names, or -1 for none.

    Only what was declared is public. Members or label names that were taken from private rows
    make a run a trial.
    """

    name: str
    graph: Graph
    labels: Ints | None = None
    notes: Sequence[str] = ()
    declared: bool = False
    label_names: Sequence[Hashable] = ()
    labels_declared: bool = False
    public_labels: Ints | None = None
    public_label_names: Sequence[Hashable] = ()
    originals: Sequence[Hashable] | None = None

    @property
    def objects(self) -> Sequence[Hashable]:
        """The nodes as the caller gave them, in roster order."""
        return self.graph.names if self.originals is None else self.originals

    def labelled(
        self, labels: Sequence[Hashable], label_set: Sequence[Hashable] | None
    ) -> InputGraph:
        """With these labels, one for each node."""
        if label_set is not None and (len(set(label_set)) < len(label_set) or "" in label_set):
            raise InputError("the label set has an empty or repeated label")
        numbers, names = numbered(labels, label_set)
        declared = label_set is not None
        return replace(self, labels=numbers, label_names=names, labels_declared=declared)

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
        name, notes, declared = "generated social graph", [], True
        graph = social_graph(nodes, seed or 0, source.mean_degree)
    else:
        reading = read_graph(source.graph, header=source.header, format=source.format)
        # A file's name need not be valid text, and the results must be.
        name = Path(source.graph).name.encode(errors="replace").decode()
        graph, notes, declared = reading.graph, reading.notes(), reading.declared
    if source.roster is not None:
        graph, declared = over_roster(graph, read_roster(source.roster), source.roster), True
    loaded = InputGraph(name, in_roster_order(graph), notes=notes, declared=declared)
    if source.labels is not None:
        loaded = loaded.labelled(label_texts(source.labels, loaded.graph.names), source.label_set)
    if source.public_labels is not None:
        numbers, names = numbered(label_texts(source.public_labels, loaded.graph.names), None)
        loaded = replace(loaded, public_labels=numbers, public_label_names=names)
    return loaded


def in_roster_order(graph: Graph) -> Graph:
    order = roster_order(graph.names)
    names = [graph.names[node] for node in order.tolist()]
    return Graph(names, simple_edges(*np.argsort(order)[graph.edges].T))


def read_roster(path: Path) -> list[str]:
    try:
        return list(dict.fromkeys(read_names(path)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def over_roster(graph: Graph, members: Sequence[str], roster: object = "the roster") -> Graph:
    """The graph with the members as its nodes. They may include isolated ones."""
    return Graph(members, simple_edges(*places_in(members, graph.names, roster)[graph.edges].T))


def places_in(members: Sequence[str], names: Sequence[str], roster: object = "the roster") -> Ints:
    """Each name's place among the members. `roster` is what an error calls them."""
    check_names(members)
    index = {name: number for number, name in enumerate(members)}
    if strangers := [name for name in names if name not in index]:
        raise InputError(
            f"{roster} lacks {len(strangers):,} of the graph's nodes, such as {strangers[0]!r}"
        )
    return np.array([index[name] for name in names], np.int64)


def _hash(numbers: Ints, prefix: bytes = b"") -> str:
    digest = hashlib.sha256(prefix)
    digest.update(np.ascontiguousarray(numbers, "<i8").data)
    return f"sha256:{digest.hexdigest()}"
