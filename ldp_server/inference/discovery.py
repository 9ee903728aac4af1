"""Find blocks from nothing, among members whose pairs all have a bit."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Flags, Ints
from ldp_server.graphs.louvain import louvain
from ldp_server.inference.blocks import BlockModel
from ldp_server.inference.fitting import Fit
from ldp_server.inference.pairs import likely_pairs

_FIRST_BLOCKS = 32
MOST_BLOCKS = 40
_SPARE_BLOCKS = 3
_SMALLEST_BLOCK = 5
_RESOLUTION = 8.0
_ITERATIONS = 15
_SWEEPS = 3
_SURE = 0.7
_SURE_SHARE = 0.3


def discover_blocks(fit: Fit, members: Ints) -> None:
    model, rng = fit.model, fit.rng
    count = int(np.clip(len(members) // _SMALLEST_BLOCK, 1, _FIRST_BLOCKS))
    model.restart(members, rng.integers(count, size=len(members)), count)
    fit.run(members, _ITERATIONS, _SWEEPS)
    _recut(fit, members)
    fit.run(members, _ITERATIONS, _SWEEPS)

    model.keep(_real_blocks(model, members), _SPARE_BLOCKS, members, rng)
    fit.run(members, 2 * _ITERATIONS // 3, _SWEEPS)


def _real_blocks(model: BlockModel, members: Ints) -> Flags:
    """A block that is only noise keeps changing its members, so few of them are ever sure."""
    blocks = model.likeliest[members]
    sure = np.bincount(blocks, model.confidence[members] > _SURE, model.count)
    sizes = np.bincount(blocks, minlength=model.count)
    return sure >= np.maximum(_SURE_SHARE * sizes, _SMALLEST_BLOCK)


def _recut(fit: Fit, members: Ints) -> None:
    """Restart from Louvain's cut of the likely edges.

    Moving one member at a time cannot split a block that holds two communities, or merge twins.
    """
    model, rng = fit.model, fit.rng
    pairs, chances = likely_pairs(
        fit.evidence.bits, model.weights, model.blocks, model.affinity, rng
    )
    chances = chances**2  # false ones would otherwise hold a sparse block together
    floor = 0.2  # fainter pairs are sampled up to this weight, which keeps the graph sparse
    sample = rng.random(len(chances)) * floor < chances
    among = np.searchsorted(members, pairs[sample])
    blocks = louvain(among, np.maximum(chances[sample], floor), len(members), _RESOLUTION)
    count = int(np.clip((np.bincount(blocks) >= _SMALLEST_BLOCK).sum(), 1, MOST_BLOCKS))
    blocks = np.where(blocks < count, blocks, rng.integers(count, size=len(members)))
    model.restart(members, blocks, count)
    for _ in range(3):
        fit.update_parameters(members)
