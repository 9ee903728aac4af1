"""Graphs to and from networkx."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
lazy import networkx as nx

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from simulator.files.reading import Listing, Reading, simplify
from simulator.graph import Graph

Nodes = dict[str, Hashable]  # the caller's own objects, by name


def from_networkx(g: nx.Graph) -> Reading:
    """The simple undirected graph of `g`, with each node named `str(node)`."""
    pairs = pairs_of(g, {node: number for number, node in enumerate(g)})
    weighted = any(values for *_, values in g.edges(data=True))
    return simplify(Listing(list(by_name(g)), pairs, g.is_directed(), weighted), "networkx")


def to_networkx(graph: Graph) -> nx.Graph:
    """A graph whose nodes are the names, isolated ones included."""
    return networkx_of(graph.names, graph.edges)


def networkx_of(nodes: Sequence[Hashable], edges: Ints) -> nx.Graph:
    g = nx.Graph()
    g.add_nodes_from(nodes)
    g.add_edges_from(zip(*np.fromiter(nodes, object)[edges.T].tolist(), strict=True))
    return g


def pairs_of(g: nx.Graph, index: Mapping[Hashable, int]) -> Ints:
    """What `g.edges()` lists, with the nodes numbered by `index`."""
    ends = chain.from_iterable(g.edges())
    return np.fromiter(map(index.__getitem__, ends), np.int64).reshape(-1, 2)


def by_name(nodes: Iterable[Hashable]) -> Nodes:
    named: Nodes = {}
    for node in nodes:
        if (other := named.setdefault(str(node), node)) is not node:
            raise InputError(
                f"the nodes {other!r} and {node!r} would both be named {str(node)!r}; rename one"
            )
    return named
