"""Graphs to start from, and what a notebook has as the simulator's input."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx

from ldp_common.errors import InputError
from ldp_common.files import spelling
from ldpgraph.tables import frame_as_file, from_arrays, is_file, is_frame
from simulator import files, social
from simulator.files.convert import Nodes, by_name
from simulator.files.labels import Labels, labels_in, match_labels, read_roster
from simulator.files.reading import Hints, Reading
from simulator.files.storage import Readable, name_of
from simulator.runs.input_graph import InputGraph, input_graph_of

# On a graph whose nodes were declared. It is void once a node is added or removed.
_ROSTER_HASH = "roster_hash"


def read_graph(
    source: Readable,
    *,
    header: bool | None = None,
    format: str | None = None,
    columns: Sequence[str | int] | None = None,
    encoding: str | None = None,
    two_mode: bool | None = None,
) -> nx.Graph:
    """Read a path, an open file or a data set as `ldp-sim` does. `graph["notes"]` says how."""
    if not is_file(source):
        raise InputError(f"expected a path or an open file, not {type(source).__name__}")
    reading = files.read_graph(
        source, header=header, format=format, columns=columns, encoding=encoding, two_mode=two_mode
    )
    graph = files.to_networkx(reading.graph)
    graph.graph["notes"] = reading.notes()
    if reading.sides is not None:
        sides = zip(reading.graph.names, reading.sides.tolist(), strict=True)
        nx.set_node_attributes(graph, dict(sides), "bipartite")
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
    roster: Any = None,
    labels: Any = None,
    label_set: Iterable[Hashable] | None = None,
    public_labels: Any = None,
    label_column: str | int | None = None,
    columns: Sequence[str | int] | None = None,
    two_mode: bool | None = None,
    directed: bool | None = None,
    items: Any = None,
    header: bool | None = None,
    format: str | None = None,
    encoding: str | None = None,
) -> InputGraph:
    """From a networkx graph, a DataFrame, array or list of edges, a matrix or a file.

    A `DiGraph` keeps its direction unless `directed` is False.
    With `two_mode`, a networkx graph's items are the nodes whose `bipartite` attribute is 1.
    Labels may be a dict, a Series, a table of nodes, a file or the name of a node attribute.
    Nothing tells whether a networkx graph's nodes came from its edges, so they count as declared
    only with `roster`, or if `read_graph` or `social_graph` declared exactly these nodes. The same
    goes for its sides, with `items` in place of `roster`.
    """
    if label_set is not None and labels is None:
        raise InputError("label_set declares the values of labels, which were not given")
    nodes: Nodes = {}
    items_given = items is not None
    if isinstance(graph, nx.Graph):
        if columns:
            raise InputError("columns describe a table, not a networkx graph")
        if two_mode and items is None:
            items = _second_side(graph)
        name, reading, nodes = (
            str(graph.name) or "networkx graph",
            _from_networkx(graph),
            by_name(graph),
        )
    elif is_file(graph):
        name = Path(name_of(graph)).name
        reading = files.read_graph(
            graph,
            header=header,
            format=format,
            columns=columns,
            encoding=encoding,
            two_mode=two_mode,
        )
    else:
        name = type(graph).__name__
        reading, nodes = from_arrays(graph, Hints(columns=columns, two_mode=two_mode))
    members = None if roster is None else members_of(roster, reading.graph.names, encoding)
    if directed is None:
        directed = isinstance(graph, nx.DiGraph) and items is None
    listed = None if items is None else members_of(items, reading.graph.names, encoding)
    roster, items = (None if each is None else list(each) for each in (members, listed))
    found = input_graph_of(name, reading, roster, items, directed, two_mode)
    if items is not None and not items_given:
        found = replace(found, items_declared=reading.declared)
    # With a roster, even a node's type must not depend on whether it has an edge.
    nodes = (nodes if members is None else members) | (listed or {})
    found = replace(found, originals=[nodes.get(name, name) for name in found.graph.names])
    if labels is not None:
        declared = None if label_set is None else _label_set(label_set)
        held = _labels(labels, graph, found, label_column, encoding)
        if declared is not None:
            _check_attribute(labels, graph, found)
            # A file's labels are text, whatever the set holds.
            by_text = by_name(declared)
            held = held._replace(values=[by_text.get(str(x), x) for x in held.values])
        found = found.labelled(held, declared)
    if public_labels is not None:
        _check_attribute(public_labels, graph, found)
        column = label_column if labels is None else None
        found = found.publicly_labelled(_labels(public_labels, graph, found, column, encoding))
    return found


def members_of(roster: Any, nodes: Sequence[str], encoding: str | None = None) -> Nodes:
    """From a file, a table of nodes or any collection of them."""
    if is_frame(roster) and roster.shape[1] == 1 and roster.index.dtype.kind == "i":
        roster = roster.iloc[:, 0]
    if is_file(roster) or is_frame(roster):
        file = frame_as_file(roster) if is_frame(roster) else roster
        return by_name(read_roster(file, encoding, nodes))
    try:
        return by_name(dict.fromkeys(roster.tolist() if hasattr(roster, "tolist") else roster))
    except TypeError:
        raise InputError("the roster must be a file or a collection of nodes") from None


def _from_networkx(graph: nx.Graph) -> Reading:
    reading = files.from_networkx(graph)
    stamp = graph.graph.get(_ROSTER_HASH)
    return replace(reading, declared=bool(stamp) and stamp == _roster_hash(reading.graph.names))


def _second_side(graph: nx.Graph) -> list[Hashable]:
    sides = dict(graph.nodes(data="bipartite"))
    if lacking := [node for node in sides if sides[node] not in (0, 1)]:
        raise InputError(
            f"the node {lacking[0]!r} has no `bipartite` of 0 or 1: set it, or give items="
        )
    return [node for node in sides if sides[node]]


def _label_set(labels: Any) -> list[Hashable]:
    if not isinstance(labels, Iterable):
        raise InputError(f"label_set must list the labels, and is {labels!r}")
    if isinstance(labels, Set):  # whose order can depend on how it was filled
        return sorted(labels, key=repr)
    return list(labels.split(",") if isinstance(labels, str) else labels)


def _check_attribute(labels: Any, graph: Any, found: InputGraph) -> None:
    """A graph made from edges lacks the members who have none, so a missing label would show it."""
    if not (isinstance(labels, str) and isinstance(graph, nx.Graph)):
        return
    if len(graph) < found.graph.nodes and nx.get_node_attributes(graph, labels):
        held = set(map(spelling, by_name(graph)))
        absent = [name for name in found.graph.names if spelling(name) not in held]
        raise InputError(
            f"the graph lacks {found.graph.nodes - len(graph):,} of the roster's members, such as "
            f"{min(absent, default='')!r}, so the attribute {labels!r} would show who has no edge: "
            "add them to the graph with their labels, or give the labels as a dict"
        )


def _labels(
    labels: Any, graph: Any, found: InputGraph, column: str | int | None, encoding: str | None
) -> Labels:
    if isinstance(labels, str) and isinstance(graph, nx.Graph):
        if values := nx.get_node_attributes(graph, labels):
            labels = values
        elif not Path(labels).is_file():
            raise InputError(f"no node has the attribute {labels!r}, and there is no such file")
    if is_file(labels) or is_frame(labels):
        file = frame_as_file(labels) if is_frame(labels) else labels
        return labels_in(file, found.namings, column, encoding)
    if hasattr(labels, "items"):
        entries = labels.items()
    elif isinstance(labels, Iterable) and set(found.objects) == set(range(found.graph.nodes)):
        entries = enumerate(labels.tolist() if hasattr(labels, "tolist") else labels)
    else:
        raise InputError(
            "labels must be a dict, a Series, a table, a file or an attribute's name, "
            "or a list if the nodes are numbered from 0"
        )
    label_of: dict[str, Hashable] = {}
    for node, label in entries:
        if not isinstance(label, Hashable):
            raise InputError(f"the label of {node!r} is a {type(label).__name__}, not one value")
        if str(label_of.setdefault(str(node), label)) != str(label):
            raise InputError(f"{node!r} has two different labels")
    return match_labels(label_of, found.graph.names, "key")


def _roster_hash(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(names)).encode()).hexdigest()
