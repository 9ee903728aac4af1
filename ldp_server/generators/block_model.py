"""Draw a graph with given degrees, mixing between blocks, hubs, likely pairs and clustering."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import degrees_of, edge_keys, is_among, simple_edges, with_edges
from ldp_server.graphs.rings import rewire_on_rings
from ldp_server.graphs.triangles import Hints, raise_clustering
from ldp_server.graphs.wiring import balanced, complete, join_components, resized
from ldp_server.graphs.wiring_kernels import take_while_free

_IMPLAUSIBLE = -5.0  # log-odds below which a hub goes short rather than take the edge
_SUREST_RATE = 5.0
_NEARLY_ALL = 0.998
_MOST_EDGES_TO_SWAP = 1_000_000  # swaps heed the bits, but cost ten times as much as rings
_TIER_LEEWAY = 0.4  # how far the ends between two tiers are expected to lie from neutral mixing


@dataclass(frozen=True, eq=False)
class Hubs:
    """`log_odds[i, u]` is for an edge between `members[i]` and the member `u`."""

    members: Ints
    log_odds: Floats

    @classmethod
    def of(cls, members: Ints, chances: Floats, blocks: Ints, degrees: Ints) -> Hubs:
        """From each hub's chance of an edge to a member of each block. Within a block, edges
        come at rates that follow the members' degrees."""
        appeal = degrees + 0.1
        appeal /= (np.bincount(blocks, appeal) / np.maximum(np.bincount(blocks), 1))[blocks]
        rates = -np.log1p(-chances.clip(1e-7, 0.99)).astype(np.float32)[:, blocks]
        rates *= appeal
        log_odds = np.log(np.expm1(rates.clip(max=_SUREST_RATE)))
        log_odds[:, members] = -1
        return cls(members, log_odds)


@dataclass(frozen=True, eq=False)
class Tiers:
    """Each member's tier of degree, and a noisy count of the ends of edges between tiers. Where
    its variance is infinite, nothing was counted."""

    tiers: Ints
    ends: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class BlockModel:
    """`mixing` holds the ends of edges between blocks, hubs aside, up to each block's scale.
    Each of `pairs` is an edge with its own chance."""

    degrees: Ints
    blocks: Ints
    mixing: Floats
    hubs: Hubs
    tiers: Tiers | None = None
    pairs: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    chances: Floats = field(default_factory=lambda: np.zeros(0))
    hints: Hints | None = None


def sample_graph(
    model: BlockModel, clustering: Callable[[Ints], Floats], rng: np.random.Generator
) -> Ints:
    """`clustering` is given a first draft, and says how clustered each node should become."""
    hubs, hub_edges = model.hubs.members, _hub_edges(model, rng)
    degrees = model.degrees - degrees_of(hub_edges, len(model.degrees))
    degrees[hubs] = 0
    classes, mixing = _classes(model, degrees)

    # Surer pairs go first, so that they still find free stubs.
    uniforms, chances = rng.random(len(model.chances)), model.chances
    drawn = np.flatnonzero(uniforms < chances)
    queue = model.pairs[drawn[np.argsort(uniforms[drawn] / chances[drawn] - chances[drawn])]]
    likely = queue[take_while_free(queue, degrees.copy())]
    edges = complete(likely, degrees, classes, mixing, rng)
    class_count = len(mixing)
    del mixing  # a hundred megabytes in the largest studies
    if len(hub_edges):
        edges = with_edges(edges, *hub_edges.T)

    certain = np.concatenate([model.pairs[chances > 0.99], hub_edges])
    if len(certain) < 0.98 * len(edges):
        if len(edges) < _NEARLY_ALL * (wanted := int(model.degrees.sum()) // 2):
            edges = resized(edges, wanted, model.degrees, rng)  # dense blocks leave stubs over
        if len(edges) > _MOST_EDGES_TO_SWAP:
            fixed = is_among(edge_keys(edges), np.sort(edge_keys(np.vstack([likely, hub_edges]))))
            edges = rewire_on_rings(edges, model.blocks, clustering(edges), fixed, rng)
        else:
            classes[hubs] = class_count + np.arange(len(hubs))
            edges = raise_clustering(edges, classes, clustering(edges), rng, model.hints)
    return join_components(edges, model.blocks, certain, rng)


def _hub_edges(model: BlockModel, rng: np.random.Generator) -> Ints:
    """Each hub takes as many members as its degree: those whose odds, with noise, are highest."""
    free, edges = model.degrees.copy(), [np.zeros((2, 0), np.int64)]
    hubs = model.hubs.members
    for hub, log_odds in zip(hubs, model.hubs.log_odds, strict=True):
        odds = log_odds + rng.logistic(size=len(free))
        # A hub that is short of members must not make up with hubs, which shorten every path.
        odds[hubs] = np.where(odds[hubs] > 0, np.inf, -np.inf)
        wanted, free[hub] = free[hub], 0
        plausible = np.flatnonzero((odds > _IMPLAUSIBLE) & (free > 0))
        taken = plausible[np.argsort(-odds[plausible])[:wanted]]
        free[taken] -= 1
        edges.append(np.array([taken, np.full(len(taken), hub)]))
    return simple_edges(*np.concatenate(edges, axis=1))


def _classes(model: BlockModel, degrees: Ints) -> tuple[Ints, Floats]:
    """A class for each tier of each block, and ends between classes that add up both to the ends
    between blocks and to those between tiers, by proportional fitting."""
    count, tiers = len(model.mixing), model.tiers
    block_volumes = np.bincount(model.blocks, degrees, count) + 1e-9
    between_blocks = balanced(model.mixing + 1e-12, block_volumes)
    if tiers is None:
        return model.blocks.copy(), between_blocks

    classes = model.blocks * len(tiers.ends) + tiers.tiers
    volumes = np.bincount(classes, degrees, count * len(tiers.ends)) + 1e-9
    within = volumes.reshape(count, -1) / block_volumes[:, None]
    mixing = np.einsum("rs,ri,sj->risj", between_blocks, within, within)
    neutral = mixing.sum(axis=(0, 2))
    leeway = (_TIER_LEEWAY * neutral) ** 2 + 1e-9
    between_tiers = neutral + (tiers.ends - neutral) * leeway / (leeway + tiers.variance)
    between_tiers = np.maximum(between_tiers, neutral / 20)
    for _ in range(12):
        excess = (mixing.sum(axis=(0, 2)) + 1e-9) / (between_tiers + 1e-9)
        mixing /= np.where(np.isfinite(tiers.variance), excess, 1)[:, None, :]
        mixing *= (between_blocks / (mixing.sum(axis=(1, 3)) + 1e-100))[:, None, :, None]
        mixing = balanced(mixing.reshape(len(volumes), -1), volumes, 3).reshape(mixing.shape)
    return classes, mixing.reshape(len(volumes), -1)
