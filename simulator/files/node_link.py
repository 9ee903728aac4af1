"""JSON: node-link data as networkx, D3 and Cytoscape.js write it, or a bare list of edges."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ldp_common.errors import InputError
from simulator.files.reading import Hints, Listing, declared_pairs, pairs_of_names, unique_or_none
from simulator.files.storage import Document, parsing

_ID_KEYS = "id", "key", "name"
_END_KEYS = ("source", "target"), ("from", "to")


def read_node_link(document: Document, hints: Hints) -> Listing:
    with parsing("JSON"):
        graph = json.loads(document.text)
    if isinstance(graph, list):
        graph = {"edges": graph}
    for wrapper in "elements", "graph":
        if isinstance(graph, dict) and "nodes" not in graph and "edges" not in graph:
            graph = graph.get(wrapper, graph)
    links = graph.get("edges", graph.get("links")) if isinstance(graph, dict) else None
    if not isinstance(links, list) or not isinstance(graph.get("nodes", []), list):
        raise InputError("JSON must be node-link data, with lists of `nodes` and `edges`")
    links = list(map(_fields, links))
    ends = [end for number, link in enumerate(links, 1) for end in _ends(link, number)]
    directed = graph.get("directed") if isinstance(graph.get("directed"), bool) else None
    weighted = any(len(link) > 2 for link in links)
    if "nodes" not in graph:
        return Listing(*pairs_of_names(map(_name, ends)), directed, weighted)
    nodes = [_fields(node) if isinstance(node, dict) else {"id": node} for node in graph["nodes"]]
    key = next((key for key in _ID_KEYS if all(key in node for node in nodes)), None)
    ids = [_name(node[key]) if key else str(number) for number, node in enumerate(nodes)]
    named = list(map(_name, ends))
    by_place = all(type(end) is int and 0 <= end < len(ids) for end in ends)
    if by_place and not set(named) <= set(ids):  # as in older D3
        named = np.array(ids, object)[ends].tolist()
    labels = [str(node.get("label", node.get("name", ""))) for node in nodes]
    pairs, aliases = declared_pairs(named, ids), unique_or_none(labels)
    return Listing(ids, pairs, directed, weighted, declared=True, aliases=aliases)


def _fields(item: Any) -> Any:
    """Cytoscape.js keeps an element's fields under `data`."""
    inner = item.get("data") if isinstance(item, dict) else None
    return inner | item if isinstance(inner, dict) else item


def _ends(link: Any, number: int) -> list[Any]:
    ends = []
    if isinstance(link, list) and len(link) in (2, 3):
        ends = link[:2]
    elif isinstance(link, dict):
        ends = next(([link[a], link[b]] for a, b in _END_KEYS if a in link and b in link), [])
    if not ends or None in ends or any(isinstance(end, dict) for end in ends):
        raise InputError(f"edge {number:,} needs a `source` and a `target`")
    return ends


def _name(value: Any) -> str:
    return str(tuple(value) if isinstance(value, list) else value)
