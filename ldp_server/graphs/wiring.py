"""Wire a graph with given degrees and given numbers of edges between classes of nodes."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from ldp_common.arrays import Floats, Ints, chunks, offsets_of, round_randomly
from ldp_server.graphs.edges import (
    degrees_of,
    edge_keys,
    edges_of_keys,
    is_among,
    simple_keys,
    union_of_keys,
)
from ldp_server.graphs.wiring_kernels import draw_stubs, list_neighbours

_PASSES = 14
_TOP_UPS = 8
_EDGES_AT_ONCE, _CELLS_AT_ONCE = 1 << 22, 1 << 17
_MAINLAND_EDGES = 500_000  # a sample that is ample for the lesser components to swap with


def balanced(
    mixing: Floats, totals: Floats | Ints, iterations: int = 30, most: float = np.inf
) -> Floats:
    """The symmetric matrix, rescaled by rows and columns alike so that its rows have these sums,
    except that no cell grows by more than the factor `most`."""
    scale = np.ones(len(totals))
    for _ in range(iterations):
        scale = np.sqrt(scale * totals / (mixing @ scale + 1e-100))
    factors = np.outer(scale, scale)
    return np.multiply(factors.clip(max=most, out=factors), mixing, out=factors)


def ends_between(edges: Ints, classes: Ints, count: int) -> Ints:
    """For each pair of classes, how many ends in the first have their other end in the second."""
    cells = np.zeros(count * count, np.int64)
    for start in range(0, len(edges), _CELLS_AT_ONCE):
        first, second = classes[edges[start : start + _CELLS_AT_ONCE].T].astype(np.int64)
        np.add.at(cells, first * count + second, 1)
    once = cells.reshape(count, count)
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
    placed = ends_between(edges, classes, count).astype(np.int32)
    # A pass fills a table over all pairs of classes, which a few more edges do not repay.
    least_gain = min(int(degrees.sum()) // 8000, count**2 // 1000)
    added = keys[:0].copy()  # the short additions, kept apart so that `keys` is seldom copied
    for _ in range(_PASSES):
        if free.sum() < 2:
            break
        offered = simple_keys(*regroup(*_match_stubs(free, classes, _lacking(mixing, placed), rng)))
        offered = offered[~(is_among(offered, keys) | is_among(offered, added))]
        for start in range(0, len(offered), _EDGES_AT_ONCE):
            new = edges_of_keys(offered[start : start + _EDGES_AT_ONCE])
            free -= degrees_of(new, len(degrees))
            placed += ends_between(new, classes, count)
        if len(offered) > len(keys):
            keys = union_of_keys(offered, keys)
        else:
            added = union_of_keys(added, offered)
        if len(offered) < least_gain:
            break
    del placed
    added = union_of_keys(added, simple_keys(*_settle(free, degrees, classes, rng)))
    keys = union_of_keys(keys, added)
    return edges_of_keys(keys)


def _lacking(mixing: Floats, placed: Ints) -> Floats:
    """The ends that are still to place, and a hundredth of all. Worked out in one table."""
    lacking = np.subtract(mixing, placed, dtype=float)
    lacking.clip(min=0, out=lacking)
    lacking *= 100
    lacking += mixing
    lacking /= 100
    lacking += 1e-9
    return lacking


def resized(edges: Ints, size: int, degrees: Ints, rng: np.random.Generator) -> Ints:
    """About `size` edges. New ones close triangles, from nodes short of `degrees` first, and
    lost ones join busy nodes, so that paths keep their lengths."""
    nodes = len(degrees)
    if size < len(edges):
        busy = degrees_of(edges, nodes)[edges].min(axis=1) - 0.999
        dropped = rng.choice(len(edges), len(edges) - size, replace=False, p=busy / busy.sum())
        return np.delete(edges, dropped, axis=0)
    if not 0 < len(edges) < (enough := size - size // 2000):
        return edges
    present, keys = degrees_of(edges, nodes), np.sort(edge_keys(edges))
    offsets, added = offsets_of(present), keys[:0].copy()
    neighbours = list_neighbours(np.ascontiguousarray(edges, np.int64), offsets)
    for _ in range(_TOP_UPS):
        short = degrees - present - degrees_of(edges_of_keys(added), nodes)
        need = np.maximum(short, 0) * (present > 0) + present * 0.01
        ends = starts = rng.choice(nodes, size - len(keys) - len(added), p=need / need.sum())
        for _ in range(2):
            ends = neighbours[offsets[ends] + rng.integers(present[ends])]
        offered = simple_keys(starts, ends)
        added = union_of_keys(added, offered[~is_among(offered, keys)])
        if len(keys) + len(added) >= enough:
            break
    del neighbours
    keys = union_of_keys(keys, added)
    return edges_of_keys(keys)


def join_components(edges: Ints, blocks: Ints, fixed: Ints, rng: np.random.Generator) -> Ints:
    """Swap an edge of each lesser component with one of the largest, in its block if possible.

    Random wiring strands far more nodes than social graphs do. `fixed` edges are not moved.
    """
    # Most edges lie inside the components of a sample, and dropping those saves much memory.
    rough = _components(edges[::8], len(blocks))
    crossing = edges[rough[edges[:, 0]] != rough[edges[:, 1]]]
    components = _components(rough[crossing], len(blocks))[rough]
    largest = np.bincount(components).argmax()
    is_stranded = (components != largest)[edges[:, 0]]
    if not is_stranded.any():
        return edges
    keys = edge_keys(edges)
    offered = is_stranded | (rng.random(len(edges), np.float32) < _MAINLAND_EDGES / len(edges))
    offered[offered] = ~is_among(keys[offered], np.sort(edge_keys(fixed)))
    loose = rng.permuted(edges[rng.permutation(np.flatnonzero(offered))], axis=1)
    loose = loose[np.argsort(blocks[loose[:, 1]], kind="stable")]
    homes = components[loose[:, 0]]
    inland = homes == largest
    mainland = np.flatnonzero(inland)
    stranded = np.sort(np.unique(homes, return_index=True)[1])
    stranded = stranded[~inland[stranded]]
    # Each takes the next mainland edge in block order that no earlier one has taken.
    turns = np.arange(len(stranded))
    places = np.maximum.accumulate(np.searchsorted(mainland, stranded) - turns) + turns
    places = np.minimum(places, len(mainland) - len(stranded) + turns)
    stranded, partners = stranded[places >= 0], mainland[places[places >= 0]]
    loose[stranded, 1], loose[partners, 1] = loose[partners, 1], loose[stranded, 1]
    keys = np.sort(keys[~offered], kind="stable")
    keys = union_of_keys(keys, simple_keys(*loose.T))
    return edges_of_keys(keys)


def _components(pairs: Ints, nodes: int) -> Ints:
    links = sp.csr_array((np.ones(len(pairs), bool), pairs.T), (nodes, nodes))
    return connected_components(links, directed=False)[1]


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
    order = np.flatnonzero(free)
    order = order[np.argsort(classes[order], kind="stable")]
    supply = np.bincount(classes, free, count).astype(np.int64)
    # Scaled without limit, a class whose own stubs cannot pair would force links to any other.
    wanted = balanced(mixing, supply, most=3)
    served = np.minimum(supply / (wanted.sum(axis=1) + 1e-100), 1)
    wanted[np.diag_indices(count)] /= 2
    # By strips, since a table over all pairs of classes can take a hundred megabytes.
    strips = []
    for rows in chunks(np.full(count, count), _CELLS_AT_ONCE):
        strip = np.triu(wanted[rows] * np.minimum.outer(served[rows], served), rows.start)
        pairs = round_randomly(strip, rng)
        firsts, seconds = pairs.nonzero()
        strips.append(np.column_stack([rows.start + firsts, seconds, pairs[firsts, seconds]]))
    cells = rng.permutation(np.concatenate(strips))
    stubs = order.astype(np.uint32).repeat(free[order])
    first, second = draw_stubs(
        stubs, offsets_of(supply), cells[:, :2].copy(), cells[:, 2].copy(), rng
    )
    return first, second
