"""A member's chance of being in each block before its answers are read, as logarithms."""

import numpy as np

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.posterior import NONE, block_volumes

_TIER_WIDTH = 0.25  # in the logarithm of the degree
_LEAST_IN_TIER = 0.02  # of an even share


def log_shares(blocks: Ints, spare: Flags) -> Floats:
    """While blocks grow: their sizes, evened out so that none dies.

    The largest are held down, or one would collect everyone who has no contact in any. Spares
    compete for the same members, so the more of the blocks they are, the evener they are kept.
    """
    sizes = block_volumes(blocks, None, len(spare))
    sizes[spare] += spare.mean() * (sizes[spare].mean() - sizes[spare])
    least, greatest = CONFIG.least_share * sizes.mean(), CONFIG.greatest_share * sizes.mean()
    shares = np.minimum(sizes + least, greatest) + 1e-3
    return np.log(shares / shares.sum())


def degree_tiers(degrees: Floats) -> Ints:
    return (np.log(np.maximum(degrees, 1)) / _TIER_WIDTH).astype(int)


def log_shares_by_tier(blocks: Ints, tiers: Ints, count: int) -> Floats:
    """Once blocks have grown: a row for each tier, with their sizes in it and in those nearby.

    A dense community has few members of low degree, however large it is.
    """
    sizes = _sizes_by(tiers, blocks, count)
    levels = np.arange(len(sizes))
    sizes = np.exp(-np.abs(levels - levels[:, None])) @ sizes
    shares = sizes + _LEAST_IN_TIER * sizes.mean(axis=1, keepdims=True) + 1e-30
    return np.log(shares / shares.sum(axis=1, keepdims=True))


def log_shares_by_group(overall: Floats, blocks: Ints, groups: Ints, pull: float) -> Floats:
    """A row for each public group: `pull` of the way from the overall prior to the group's own."""
    shares = np.exp(overall)
    own = _sizes_by(groups, blocks, len(shares)) + shares
    return np.log((1 - pull) * shares + pull * own / own.sum(axis=1, keepdims=True))


def _sizes_by(rows: Ints, blocks: Ints, count: int) -> Ints:
    cells = (rows * count + blocks)[blocks != NONE]
    return np.bincount(cells, minlength=(rows.max() + 1) * count).reshape(-1, count)
