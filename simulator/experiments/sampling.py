"""Samples of a real graph that keep its clustering.

Nodes drawn at random keep almost no triangles. A fire that spreads along edges takes whole
neighbourhoods, so several are lit, and the sample whose clustering is nearest the graph's is kept.
"""

from dataclasses import replace

import numpy as np

from ldp_common.arrays import Flags, Ints, Rows
from ldp_server.graphs.edges import adjacency
from simulator.runs.input_graph import InputGraph

SPREADS = np.geomspace(0.003, 1, 40)  # one fire for each chance that it crosses an edge
PROBES = 40_000  # estimates clustering within 0.005, 19 times in 20
LEAST_GROWTH = 0.002  # of a fire in each step, so that a long path takes few steps
SHARES = (1 / 8, 1 / 4, 1 / 2, 1)  # of the graph, which a sweep samples by default


def sample_sizes(nodes: int) -> list[int]:
    return [max(2, round(nodes * share)) for share in SHARES]


def sample_of(whole: InputGraph, size: int, seed: int | None) -> InputGraph:
    """`size` of the nodes, still in roster order, with every edge among them."""
    graph, rng = whole.graph, np.random.default_rng(seed or 0)
    contacts = _contacts(graph.edges, graph.nodes)
    target = _clustering(contacts, rng)

    def clustering_of(chosen: Flags) -> float:
        return _clustering(_contacts(_among(graph.edges, chosen), size), rng)

    fires = (_burn(contacts, size, spread, rng) for spread in SPREADS)
    chosen = min(fires, key=lambda fire: abs(clustering_of(fire) - target))
    note = f"Average clustering {clustering_of(chosen):.2f}; the whole graph's is {target:.2f}."
    return replace(whole.among(chosen), notes=[note])


def _burn(contacts: Rows, size: int, spread: float, rng: np.random.Generator) -> Flags:
    burnt, sparks = np.zeros(len(contacts), bool), rng.permutation(len(contacts))
    front: Ints = sparks[:0]
    count = 0
    while count < size:
        reached = contacts.take(front).values
        front = reached[~burnt[reached] & (rng.random(len(reached)) < spread)]
        if (lacking := 1 + int(LEAST_GROWTH * count) - len(front)) > 0:
            lit, sparks = sparks[:lacking], sparks[lacking:]
            front = np.concatenate([front, lit[~burnt[lit]]])
        # In the order reached, so that a fire cut short still holds whole neighbourhoods.
        front = front[np.sort(np.unique(front, return_index=True)[1])][: size - count]
        burnt[front] = True
        count += len(front)
    return burnt


def _among(edges: Ints, chosen: Flags) -> Ints:
    return (chosen.cumsum() - 1)[edges[chosen[edges[:, 0]] & chosen[edges[:, 1]]]]


def _contacts(edges: Ints, nodes: int) -> Rows:
    matrix = adjacency(edges, nodes)
    return Rows(matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64))


def _clustering(contacts: Rows, rng: np.random.Generator) -> float:
    """How often two contacts of a random node know each other. With fewer than two, never."""
    centres = rng.integers(len(contacts), size=PROBES)
    centres = centres[contacts.sizes[centres] > 1]
    starts, degrees = contacts.offsets[centres], contacts.sizes[centres]
    first = rng.integers(degrees)
    second = (first + rng.integers(1, degrees)) % degrees
    pairs = np.sort(contacts.values[starts + first] << 32 | contacts.values[starts + second])
    known = contacts.row_of_value << 32 | contacts.values
    closed = np.searchsorted(known, pairs, "right") - np.searchsorted(known, pairs)
    return int(closed.sum()) / PROBES
