"""Find blocks from nothing: in a core's bits, or in counts by growing labels."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.louvain import louvain
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.observations import Core, Observation
from ldp_server.protocols.cascade.posterior import NONE, Affinity, block_volumes, estimate_affinity
from ldp_server.protocols.cascade.propagation import propagate

_ALWAYS_PROPAGATED = 1600  # members of a core
_MOST_LOUVAIN_BLOCKS = 2000
_ALWAYS_OUTSIDE = 0.1  # of a core's edges may join two blocks, even where chance gives fewer
# By a block's share of the core, in multiples of chance. A large block cannot be much denser.
_LEAST_DENSITY = (0.2, 0.5), (1.5, 1.15)
_SIZE_PENALTY = 2.0  # keeps one label from taking over


@dataclass(frozen=True, eq=False)
class Discovery:
    """By member of the core: a draw of its fine block, and its real block or `NONE`."""

    drawn: Ints
    blocks: Ints
    confidence: Floats


def core_weights(core: Core, degrees: Floats) -> Floats:
    """The members' degrees, scaled to add up to those inside the core."""
    weights = degrees[core.members]
    return weights * max(2 * core.edge_count, len(weights)) / weights.sum()


def core_affinity(
    core: Core, weights: Floats, blocks: Ints, most_background: float = math.inf
) -> Affinity:
    count, seen = blocks.max() + 1, [core.observation(weights, blocks)]
    return estimate_affinity(seen, blocks, weights, (count, count), most_background=most_background)


def discover_blocks(core: Core, degrees: Floats, rng: np.random.Generator) -> Discovery:
    """Blocks that belong together are merged. Those that few members are sure of are dropped,
    and so are those that are no denser than chance."""
    weights = core_weights(core, degrees)
    # Chance is judged in the whole graph, since a sorted core may well be a single community.
    by_chance = min(float(degrees[core.members].sum() ** 2 / degrees.sum() / weights.sum()), 1)
    beliefs, drawn = _block_beliefs(core, weights, by_chance, rng)
    count = drawn.max() + 1
    affinity = core_affinity(core, weights, drawn, by_chance / float(weights.sum()))
    volumes = block_volumes(drawn, weights, count)
    together = affinity.communities(volumes, CONFIG.resolution * by_chance, CONFIG.closeness)
    least = np.interp(volumes / weights.sum(), *_LEAST_DENSITY) * by_chance
    is_dense = affinity.links.diagonal() * weights.sum() > least
    merged = beliefs[:, :count] @ sp.csr_array((is_dense * 1.0, (np.arange(count), together)))

    likeliest, confidence = merged.argmax(axis=1), merged.max(axis=1).toarray()
    real = np.bincount(likeliest, confidence > CONFIG.sure) >= CONFIG.smallest_block
    found = np.where(real, np.cumsum(real) - 1, NONE)[likeliest]
    found[confidence < CONFIG.least_belief] = NONE
    return Discovery(drawn, found, confidence * (found != NONE))


def _block_beliefs(
    core: Core, weights: Floats, by_chance: float, rng: np.random.Generator
) -> tuple[sp.csr_array, Ints]:
    """Each member's chance of being in each block, and a draw from those.

    A large core whose 1s are mostly edges may hold thousands of blocks, and Louvain finds them.
    """
    size = len(core.members)
    if size <= _ALWAYS_PROPAGATED or 2 * core.false_ones > core.edge_count:
        beliefs = propagate(core, weights, max(by_chance, _ALWAYS_OUTSIDE), rng)
        drawn = (np.log(beliefs + 1e-30) + rng.gumbel(size=beliefs.shape)).argmax(axis=1)
        return sp.csr_array(beliefs), drawn
    blocks = louvain(core.ones, np.ones(len(core.ones)), size, CONFIG.resolution)
    count = min(int(np.sum(np.bincount(blocks) >= CONFIG.smallest_block)), _MOST_LOUVAIN_BLOCKS)
    blocks = np.minimum(blocks, count)  # the smallest count as one, which nobody is sure of
    return sp.csr_array((1.0 * (blocks < count), (np.arange(size), blocks))), blocks


def grow_labels(counts: Observation, total: float, rng: np.random.Generator) -> Ints:
    """Each member takes the label that it counted most, beyond what chance would give.

    A chance excess of one community under a label then feeds itself, until the label holds a
    few whole pieces of communities.
    """
    scores = rng.random((len(counts.members), len(counts.volumes)), np.float32) / 100
    scores[counts.columns.row_of_value, counts.columns.values] += counts.values
    scores -= np.outer(_SIZE_PENALTY * counts.weights / total, counts.volumes)
    return counts.labels[scores.argmax(axis=1)]
