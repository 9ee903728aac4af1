"""What a fitted model can be trusted to say about the graph, in the terms of a generator."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ldp_client.arrays import Floats, Ints
from ldp_server.inference.fitting import Fit
from ldp_server.inference.shrinkage import shrunk_hub_chances

UNKNOWN = -1
_FORESIGHT = 2.7  # standard deviations
_FAINT_LINK = 0.03
_FAINT_FOLLOWING = 0.2
_UNSURE = 0.4


@dataclass(frozen=True, eq=False)
class Summary:
    """`mixing` holds the ends of edges between blocks, hubs aside, up to each block's scale."""

    degrees: Ints
    blocks: Ints
    mixing: Floats
    hub_chances: Floats
    # Each member's community, or `UNKNOWN`.
    communities: Ints


def summarise(fit: Fit, degrees: Ints) -> Summary:
    model, hubs = fit.model, fit.evidence.hubs
    if not _has_communities(fit):
        blocks = np.zeros(len(degrees), np.int64)
        chances = shrunk_hub_chances(hubs.signs, blocks, 1, fit.evidence.bits.flip)
        return Summary(degrees, blocks, np.ones((1, 1)), chances, blocks + UNKNOWN)

    volumes = model.block_volumes()
    mixing = model.affinity * np.outer(volumes, volumes)
    communities = model.grouped(model.weights > 0, 1.0)
    together = communities[:, None] == communities
    inside = mixing[together].sum() / mixing.sum()

    # Noise cannot tell a faint link from none, and a few false ones shorten every path.
    typical = fit.typical_affinity * np.outer(volumes, volumes)
    links = (together @ typical @ together) / np.outer(together @ volumes, together @ volumes)
    faint = links * volumes.sum() < min(_FAINT_LINK, 0.7 * (1 - inside))
    mixing[faint & ~together] = 0
    following = (model.hub_chances * np.bincount(model.blocks, minlength=model.count)) @ together
    followed = following >= _FAINT_FOLLOWING * following.max(axis=1, keepdims=True)
    hub_chances = np.where(followed | ~faint[following.argmax(axis=1)], model.hub_chances, 0)

    blocks = model.likeliest.copy()
    blocks[hubs.hubs] = following.argmax(axis=1)
    unsure = (model.confidence < _UNSURE) & (model.weights > 0)
    known = np.where(unsure, UNKNOWN, communities[blocks])
    return Summary(degrees, blocks, mixing, hub_chances, known)


def _has_communities(fit: Fit) -> bool:
    """Whether blocks predicted fresh counts, or bits alone pinned many members to theirs."""
    model, bits = fit.model, fit.evidence.bits
    hits, variance = model.foresight
    by_bits = (bits.neighbours.sizes > 0) & (fit.evidence.counts.columns.sizes == 0)
    pinned = model.memberships[by_bits & (model.confidence > 0.9)]
    beyond_largest = len(pinned) - np.bincount(pinned, minlength=1).max()
    return hits > _FORESIGHT * np.sqrt(variance) or beyond_largest > 0.2 * fit.seen.sum()
