"""Graphs to and from networkx."""

from __future__ import annotations

import gc
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_server.graphs.edges import degrees_of
from simulator.files.reading import Listing, Reading, simplify
from simulator.graph import Graph

if TYPE_CHECKING:
    import networkx as nx


Nodes = dict[str, Hashable]  # the caller's own objects, by name


def from_networkx(g: nx.Graph) -> Reading:
    """The simple undirected graph of `g`, with each node named `str(node)`."""
    pairs = pairs_of(g, {node: number for number, node in enumerate(g)})
    values = chain.from_iterable(row.values() for _, row in g.adjacency())
    if g.is_multigraph():
        values = chain.from_iterable(parallel.values() for parallel in values)
    return simplify(Listing(list(by_name(g)), pairs, g.is_directed(), any(values)), "networkx")


def to_networkx(graph: Graph) -> nx.Graph:
    """A graph whose nodes are the names, isolated ones included."""
    return networkx_of(graph.names, graph.edges)


def networkx_of(nodes: Sequence[Hashable], edges: Ints) -> nx.Graph:
    """Filled a node at a time, which is twice as fast as `add_edges_from` on a large graph."""
    import networkx as nx

    g, ends = nx.Graph(), np.argsort(edges.ravel(), kind="stable")
    with _no_garbage_collection():
        g.add_nodes_from(nodes)
        others = np.fromiter(nodes, object)[edges[:, ::-1].ravel()[ends]]
        attributes = np.fromiter(({} for _ in range(len(edges))), object)  # shared by both ends
        entries = zip(others.tolist(), attributes[ends // 2].tolist(), strict=True)
        for (_, row), degree in zip(g.adjacency(), degrees_of(edges, len(g)), strict=True):
            row.update(islice(entries, degree))
    return g


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Or half of the time goes on searching the new dictionaries for garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def pairs_of(g: nx.Graph, index: Mapping[Hashable, int]) -> Ints:
    """What `g.edges()` lists, with the nodes numbered by `index`."""
    if g.is_multigraph():
        ends = chain.from_iterable(g.edges())
        return np.fromiter(map(index.__getitem__, ends), np.int64).reshape(-1, 2)
    rows = dict(g.adjacency())
    first = np.fromiter(map(index.__getitem__, rows), np.int64)
    sizes = np.fromiter(map(len, rows.values()), np.int64)
    second = np.fromiter(map(index.__getitem__, chain.from_iterable(rows.values())), np.int64)
    pairs = np.column_stack([first.repeat(sizes), second])
    return pairs if g.is_directed() else pairs[pairs[:, 0] <= pairs[:, 1]]


def by_name(nodes: Iterable[Hashable]) -> Nodes:
    named: Nodes = {}
    for node in nodes:
        if (other := named.setdefault(str(node), node)) is not node:
            raise InputError(
                f"the nodes {other!r} and {node!r} would both be named {str(node)!r}; rename one"
            )
    return named
