"""Wire a graph with given degrees and given numbers of edges between classes of nodes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components

from ldp_common.arrays import Floats, Ints, offsets_of, ranges, round_randomly
from ldp_server.graphs.edges import adjacency, degrees_of, edge_keys, simple_edges, with_keys

_PASSES = 14
_TOP_UPS = 8


def balanced(mixing: Floats, totals: Floats | Ints, iterations: int = 30) -> Floats:
    """The symmetric matrix, rescaled by rows and columns alike so that its rows have these sums."""
    scale = np.ones(len(totals))
    for _ in range(iterations):
        scale = np.sqrt(scale * totals / (mixing @ scale + 1e-100))
    return mixing * np.outer(scale, scale)


def ends_between(edges: Ints, classes: Ints, count: int) -> Ints:
    """For each pair of classes, how many ends in the first have their other end in the second."""
    cells = classes[edges[:, 0]] * count + classes[edges[:, 1]]
    once = np.bincount(cells, minlength=count * count).reshape(count, count)
    return once + once.T


def complete(
    edges: Ints,
    degrees: Ints,
    classes: Ints,
    mixing: Floats,
    rng: np.random.Generator,
    regroup: Callable[[Ints, Ints], tuple[Ints, Ints]] = lambda first, second: (first, second),
) -> Ints:
    """Add random edges until nodes have their degrees and `ends_between` is near `mixing`.

    `regroup` may match each pass's stubs differently within their classes.
    """
    count = len(mixing)
    keys = np.sort(edge_keys(edges))
    free = np.maximum(degrees - degrees_of(edges, len(degrees)), 0)
    placed = ends_between(edges, classes, count)
    for _ in range(_PASSES):
        if free.sum() < 2:
            break
        lacking = np.maximum(mixing - placed, 0) + 0.01 * mixing + 1e-9
        new = simple_edges(*regroup(*_match_stubs(free, classes, lacking, rng)))
        keys, unknown = with_keys(keys, edge_keys(new))
        free -= degrees_of(new[unknown], len(degrees))
        placed += ends_between(new[unknown], classes, count)
    ends = np.concatenate(
        [[keys >> 32, keys & 0xFFFFFFFF], _settle(free, degrees, classes, rng)], 1
    )
    return simple_edges(*ends)


def resized(edges: Ints, size: int, degrees: Ints, rng: np.random.Generator) -> Ints:
    """About `size` edges. New ones close triangles, from nodes short of `degrees` first, and
    lost ones join busy nodes, so that paths keep their lengths."""
    nodes = len(degrees)
    if size < len(edges):
        busy = degrees_of(edges, nodes)[edges].min(axis=1) - 0.999
        dropped = rng.choice(len(edges), len(edges) - size, replace=False, p=busy / busy.sum())
        return np.delete(edges, dropped, axis=0)
    for _ in range(_TOP_UPS):
        if not 0 < len(edges) < size:
            break
        matrix, present = adjacency(edges, nodes), degrees_of(edges, nodes)
        need = np.maximum(degrees - present, 0) * (present > 0) + present * 0.01
        ends = starts = rng.choice(nodes, size - len(edges), p=need / need.sum())
        for _ in range(2):
            ends = matrix.indices[matrix.indptr[ends] + rng.integers(present[ends])]
        edges = simple_edges(np.append(edges[:, 0], starts), np.append(edges[:, 1], ends))
    return edges


def join_components(edges: Ints, blocks: Ints, fixed: Ints, rng: np.random.Generator) -> Ints:
    """Swap an edge of each lesser component with one of the largest, in its block if possible.

    Random wiring strands far more nodes than social graphs do. `fixed` edges are not moved.
    """
    components = connected_components(adjacency(edges, len(blocks)), directed=False)[1]
    movable = ~np.isin(edge_keys(edges), edge_keys(fixed))
    loose = rng.permuted(edges[movable][rng.permutation(movable.sum())], axis=1)
    loose = loose[np.argsort(blocks[loose[:, 1]], kind="stable")]
    homes = components[loose[:, 0]]
    inland = homes == np.bincount(components).argmax()
    mainland = np.flatnonzero(inland)
    stranded = np.sort(np.unique(homes, return_index=True)[1])
    stranded = stranded[~inland[stranded]]
    # Each takes the next mainland edge in block order that no earlier one has taken.
    turns = np.arange(len(stranded))
    places = np.maximum.accumulate(np.searchsorted(mainland, stranded) - turns) + turns
    places = np.minimum(places, len(mainland) - len(stranded) + turns)
    stranded, partners = stranded[places >= 0], mainland[places[places >= 0]]
    loose[stranded, 1], loose[partners, 1] = loose[partners, 1], loose[stranded, 1]
    return simple_edges(*np.concatenate([edges[~movable], loose]).T)


def _settle(free: Ints, degrees: Ints, classes: Ints, rng: np.random.Generator) -> Ints:
    """Join half of the last stubs to classmates that are full, which keeps the edge count.

    Matching them with each other would tie together classes that have no edges between them.
    """
    stubs = np.repeat(np.arange(len(free)), rng.binomial(free, 0.5))
    order = np.argsort(classes, kind="stable")
    bounds = offsets_of(np.bincount(classes, degrees).astype(np.int64))
    places = rng.integers(bounds[classes[stubs]], bounds[classes[stubs] + 1])
    return np.array([stubs, order[np.searchsorted(np.cumsum(degrees[order]), places, "right")]])


def _match_stubs(
    free: Ints, classes: Ints, mixing: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Pair free stubs at random, in proportion to `mixing`. Rounding leaves a few over."""
    count = len(mixing)
    stubs = rng.permutation(np.repeat(np.arange(len(free)), free))
    stubs = stubs[np.argsort(classes[stubs].astype(np.int16), kind="stable")]
    supply = np.bincount(classes[stubs], minlength=count)
    # Scaled without limit, a class whose own stubs cannot pair would force links to any other.
    wanted = np.triu(np.minimum(balanced(mixing, supply), 3 * mixing)) / (1 + np.eye(count))
    pairs = round_randomly(wanted, rng).ravel()
    ends = np.array(np.divmod(rng.permutation(np.repeat(np.arange(count**2), pairs)), count))
    # The k-th end to want a class gets that class's k-th stub, if it has that many.
    order = np.argsort(ends.T.ravel().astype(np.int16), kind="stable")
    demand = np.bincount(ends.ravel(), minlength=count)
    turns = np.empty(ends.size, np.int64)
    turns[order] = ranges(np.zeros(count, np.int64), demand)
    turn = turns.reshape(-1, 2).T
    served = (turn < supply[ends]).all(axis=0)
    first, second = stubs[(offsets_of(supply)[ends] + turn)[:, served]]
    return first, second
