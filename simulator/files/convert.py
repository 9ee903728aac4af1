"""Graphs to and from networkx."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ldp_client.errors import InputError
from simulator.files.reading import Listing, Reading, simplify
from simulator.graph import Graph

if TYPE_CHECKING:
    import networkx as nx


def from_networkx(g: nx.Graph) -> Reading:
    """The simple undirected graph of `g`, with each node named `str(node)`."""
    return simplify(listing_of(g), "networkx")


def to_networkx(graph: Graph) -> nx.Graph:
    """A graph whose nodes are the names, isolated ones included."""
    import networkx as nx

    g = nx.Graph()
    g.add_nodes_from(graph.names)
    g.add_edges_from(np.array(graph.names, object)[graph.edges].tolist())
    return g


def listing_of(g: nx.Graph) -> Listing:
    named: dict[str, Hashable] = {}
    for node in g:
        if (other := named.setdefault(str(node), node)) is not node:
            raise InputError(
                f"the nodes {other!r} and {node!r} would both be named {str(node)!r}; rename one"
            )
    index = {node: number for number, node in enumerate(g)}
    ends = np.fromiter(map(index.__getitem__, chain.from_iterable(g.edges())), np.int64)
    weighted = any(values for _, _, values in g.edges(data=True))
    return Listing(list(named), ends.reshape(-1, 2), g.is_directed(), weighted)
