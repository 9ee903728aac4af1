"""Find blocks from nothing: in a core's bits by Gibbs sampling, or in counts by growing labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.louvain import louvain
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.observations import Core, Observation
from ldp_server.protocols.cascade.posterior import (
    NONE,
    Affinity,
    block_volumes,
    commonest,
    estimate_affinity,
    log_shares,
    place,
)

_MOST_WORK = 3e8  # members times blocks plus ones, over all sweeps
_FEWEST_SWEEPS = 6
_COARSENING, _MOST_COARSE_BLOCKS = 3, 30
_ENOUGH_SURE, _CLEARLY_MORE = 0.65, 1.25
_SIZE_PENALTY = 2.0  # keeps one label from taking over


@dataclass(frozen=True, eq=False)
class Discovery:
    """By member of the core: the sampler's last draw, and its real block or `NONE`."""

    drawn: Ints
    blocks: Ints
    confidence: Floats

    @property
    def sure(self) -> int:
        return int(np.sum(self.confidence > CONFIG.sure))


def core_weights(core: Core, degrees: Floats) -> Floats:
    """The members' degrees, scaled to add up to those inside the core."""
    weights = degrees[core.members]
    return weights * max(2 * core.edge_count, len(weights)) / weights.sum()


def core_affinity(core: Core, weights: Floats, blocks: Ints, least_inside: float) -> Affinity:
    count, seen = blocks.max() + 1, [core.observation(weights, blocks)]
    return estimate_affinity(seen, blocks, weights, (count, count), least_inside)


def discover_blocks(core: Core, degrees: Floats, rng: np.random.Generator) -> Discovery:
    """Small blocks find dense knots, but only noise in a large, loose community. So while many
    members are left unsure, the search starts again with fewer and larger blocks."""
    size = len(core.members)
    best = _sample_blocks(core, degrees, blocks := _first_blocks(core, rng), rng)
    count = min(blocks.max() + 1, _MOST_COARSE_BLOCKS * _COARSENING)
    while best.sure < _ENOUGH_SURE * size and (count := (count + 1) // _COARSENING) >= 2:
        coarser = _sample_blocks(core, degrees, rng.integers(count, size=size), rng)
        if coarser.sure > _CLEARLY_MORE * best.sure:
            best = coarser
    return best


def _sample_blocks(
    core: Core, degrees: Floats, blocks: Ints, rng: np.random.Generator
) -> Discovery:
    """Blocks that belong together are merged. One that is only noise keeps changing its members,
    so few of them are ever sure, and it is dropped. So is the last block, which has no links and
    takes the members who fit no other."""
    weights, blocks = core_weights(core, degrees), blocks.copy()
    size, count, draws = len(blocks), blocks.max() + 2, []
    work = size * count + 8 * len(core.ones)
    sweeps = int(np.clip(_MOST_WORK / work, _FEWEST_SWEEPS, CONFIG.sweeps))
    seen = [core.observation(weights, blocks)]  # its labels follow `blocks`
    # Chance is judged in the whole graph, since a sorted core may well be a single community.
    by_chance = min(degrees[core.members].sum() ** 2 / degrees.sum() / weights.sum(), 1)

    def fitted(evidence: list[Observation], least_inside: float) -> Affinity:
        shape, most = (count, count), by_chance / weights.sum()
        affinity = estimate_affinity(
            evidence, blocks, weights, shape, least_inside, most_background=most
        )
        affinity.links[-1] = affinity.links[:, -1] = 0
        return affinity

    for sweep in range(sweeps):
        if sweep % 2 == 0:
            # Random blocks have nothing to teach, so at first all are taken to be communities.
            evidence, inside = (seen, 0.5) if 4 * sweep >= sweeps else ([], 1.0)
            affinity = fitted(evidence, inside * CONFIG.new_inside)
            prior = log_shares(blocks, count, greatest=count + 1)
        # Were all to move at once, neighbours could trade blocks for ever.
        for part in np.array_split(rng.permutation(size), 3):
            blocks[part] = place(seen, part, affinity, prior, rng).drawn
        if 3 * sweep >= 2 * sweeps:
            draws.append(blocks.copy())

    volumes, resolution = block_volumes(blocks, weights, count), CONFIG.resolution * by_chance
    together = fitted(seen, 0).communities(volumes, resolution, CONFIG.closeness)
    likeliest, confidence = commonest(together[draws])
    sure = np.bincount(likeliest, confidence > CONFIG.sure)
    real = sure >= np.maximum(CONFIG.sure_share * np.bincount(likeliest), CONFIG.smallest_block)
    real[np.arange(len(real)) == together[-1]] = False
    found = np.where(real, np.cumsum(real) - 1, NONE)[likeliest]
    return Discovery(blocks, found, confidence * (found != NONE))


def _first_blocks(core: Core, rng: np.random.Generator) -> Ints:
    """Louvain's communities if most ones are edges, and otherwise random blocks."""
    size = len(core.members)
    if 2 * core.false_ones > core.edge_count:
        return rng.integers(max(size // CONFIG.block_size, 2), size=size)
    blocks = louvain(core.ones, np.ones(len(core.ones)), size, CONFIG.resolution)
    count = int(np.sum(np.bincount(blocks) >= CONFIG.smallest_block))
    return np.minimum(blocks, min(count, 2000))  # the smallest start as one


def grow_labels(counts: Observation, total: float, rng: np.random.Generator) -> Ints:
    """Each member takes the label that it counted most, beyond what chance would give.

    A chance excess of one community under a label then feeds itself, until the label holds a
    few whole pieces of communities.
    """
    scores = rng.random((len(counts.members), len(counts.volumes)), np.float32) / 100
    scores[counts.columns.row_of_value, counts.columns.values] += counts.values
    scores -= np.outer(_SIZE_PENALTY * counts.weights / total, counts.volumes)
    return counts.labels[scores.argmax(axis=1)]
