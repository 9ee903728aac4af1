"""Rewire as little of a graph as gives it a table of edges between classes, keeping its degrees."""

from functools import partial

import numpy as np

from ldp_common.arrays import Floats, Ints, ranges, round_randomly
from ldp_server.generators.block_model import BlockModel
from ldp_server.graphs.edges import degrees_of, edge_keys
from ldp_server.graphs.triangles import local_clustering, raise_clustering
from ldp_server.graphs.wiring import balanced, complete, ends_between, join_components

_PASSES, _TOLERANCE = 4, 0.004
_MOST_INSIDE = 0.9  # or stubs that can only repeat edges inside their block would never be matched
_DEGREE_OCTAVES = 2  # swaps stay within this many, so that they keep assortativity


def remix(
    edges: Ints, model: BlockModel, classes: Ints, ends: Floats, rng: np.random.Generator
) -> Ints:
    """A graph drawn from `model`, changed so that `ends_between` its `classes` is near `ends`.

    Edges leave the cells that have too many, the likely pairs last. Their stubs are matched again
    into the cells that have too few, inside a block as often as before. Swaps that keep both
    tables then restore the clustering.
    """
    nodes, blocks, likely = len(classes), model.blocks, model.pairs[model.chances > 0.5]
    degrees, clustering = degrees_of(edges, nodes), local_clustering(edges, nodes)
    goal = np.trace(ends)
    for _ in range(_PASSES):
        dropped = _surplus(edges, classes, ends, likely, rng)
        inside = np.equal(*blocks[edges[dropped]].T).sum() / max(len(dropped), 1)
        regroup = partial(_within_blocks, classes, blocks, min(inside, _MOST_INSIDE), rng)
        edges = complete(np.delete(edges, dropped, axis=0), degrees, classes, ends, rng, regroup)
        reached = ends_between(edges, classes, len(ends))
        if abs(lack := goal - np.trace(reached)) <= _TOLERANCE * ends.sum():
            break
        # A small class can be asked for more edges than it has pairs, so others make up for it.
        aim = np.clip(np.trace(ends) + lack / 2, 0, ends.sum())
        ends = with_trace(reached + 0.01 * ends, ends.sum(axis=1), aim)
    both = classes * (blocks.max() + 1) + blocks
    tiers = np.log2(degrees + 1).astype(int) // _DEGREE_OCTAVES
    edges = raise_clustering(edges, both * (tiers.max() + 1) + tiers, clustering, rng, model.hints)
    return join_components(edges, both, likely, rng)


def with_trace(table: Floats, volumes: Floats, inside: float) -> Floats:
    """Proportional fitting to these row sums, and to this total on the diagonal."""
    diagonal, apart = np.eye(len(table), dtype=bool), volumes.sum() - inside
    for _ in range(30):
        trace = np.trace(table)
        scales = (inside + 1e-3) / (trace + 1e-9), (apart + 1e-3) / (table.sum() - trace + 1e-9)
        table = balanced(table * np.where(diagonal, *scales) + 1e-12, volumes + 1e-9, 3)
    return table


def _surplus(
    edges: Ints, classes: Ints, ends: Floats, likely: Ints, rng: np.random.Generator
) -> Ints:
    """Which edges to drop, so that no cell has more than `ends`."""
    count, (first, second) = len(ends), classes[edges].T
    surplus = np.maximum(ends_between(edges, classes, count) - ends, 0) / (1 + np.eye(count))
    cells = np.minimum(first, second) * count + np.maximum(first, second)
    is_likely = np.isin(edge_keys(edges), edge_keys(likely))
    order = np.argsort(2 * cells + is_likely + rng.random(len(cells)))
    return order[_ranks(cells[order]) < round_randomly(surplus, rng).ravel()[cells[order]]]


def _within_blocks(
    classes: Ints, blocks: Ints, share: float, rng: np.random.Generator, first: Ints, second: Ints
) -> tuple[Ints, Ints]:
    """Match a `share` of these stubs again, within their blocks if possible. No cell changes."""
    chosen = np.flatnonzero(rng.random(len(first)) < share)
    ends = np.array([first, second])
    cells = classes[first[chosen]] * (classes.max() + 1) + classes[second[chosen]]
    keys = cells * (blocks.max() + 1) + blocks[ends[:, chosen]]
    orders = np.argsort(keys, axis=1, kind="stable")
    keys = np.take_along_axis(keys, orders, 1)
    for side, (own, other) in enumerate([keys, keys[::-1]]):
        partners = np.searchsorted(other, own, "right") - np.searchsorted(other, own)
        unmatched = _ranks(own) >= partners
        order = orders[side][np.argsort(2 * cells[orders[side]] + unmatched, kind="stable")]
        ends[side, chosen] = ends[side, chosen[order]]
    return ends[0], ends[1]


def _ranks(ascending: Ints) -> Ints:
    """Each value's place among those equal to it."""
    sizes = np.unique(ascending, return_counts=True)[1]
    return ranges(np.zeros_like(sizes), sizes)
