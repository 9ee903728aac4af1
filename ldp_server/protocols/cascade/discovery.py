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
_SIZE_PENALTY = 2.0  # keeps one label from taking over


@dataclass(frozen=True, eq=False)
class Discovery:
    """By member of the core: the sampler's last draw, and its real block or `NONE`."""

    drawn: Ints
    blocks: Ints
    confidence: Floats


def core_weights(core: Core, degrees: Floats) -> Floats:
    """The members' degrees, scaled to add up to those inside the core."""
    weights = degrees[core.members]
    return weights * max(2 * core.edge_count, len(weights)) / weights.sum()


def core_affinity(core: Core, weights: Floats, blocks: Ints, least_inside: float) -> Affinity:
    count, seen = blocks.max() + 1, [core.observation(weights, blocks)]
    return estimate_affinity(seen, blocks, weights, (count, count), least_inside)


def discover_blocks(core: Core, degrees: Floats, rng: np.random.Generator) -> Discovery:
    """Blocks that belong together are merged. One that is only noise keeps changing its members,
    so few of them are ever sure, and it is dropped. So is the last block, which has no links and
    takes the members who fit no other."""
    weights, blocks = core_weights(core, degrees), _first_blocks(core, rng)
    size, count, draws = len(blocks), blocks.max() + 2, []
    work = size * count + 8 * len(core.ones)
    sweeps = int(np.clip(_MOST_WORK / work, _FEWEST_SWEEPS, CONFIG.sweeps))
    seen = [core.observation(weights, blocks)]  # its labels follow `blocks`
    for sweep in range(sweeps):
        if sweep % 2 == 0:
            # Random blocks have nothing to teach, so at first all are taken to be communities.
            evidence, inside = (seen, 0.5) if 4 * sweep >= sweeps else ([], 1.0)
            affinity = estimate_affinity(
                evidence, blocks, weights, (count, count), inside * CONFIG.new_inside
            )
            affinity.links[-1] = affinity.links[:, -1] = 0
            prior = log_shares(blocks, count, greatest=count + 1)
        # Were all to move at once, neighbours could trade blocks for ever.
        for part in np.array_split(rng.permutation(size), 3):
            blocks[part] = place(seen, part, affinity, prior, rng).drawn
        if 3 * sweep >= 2 * sweeps:
            draws.append(blocks.copy())

    affinity = estimate_affinity(seen, blocks, weights, (count, count))
    affinity.links[-1] = affinity.links[:, -1] = 0
    # Chance is judged in the whole graph: a sorted core may well be a single community.
    by_chance = degrees[core.members].sum() ** 2 / degrees.sum() / weights.sum()
    volumes, resolution = (
        block_volumes(blocks, weights, count),
        CONFIG.resolution * min(by_chance, 1),
    )
    together = affinity.communities(volumes, resolution, CONFIG.closeness)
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
