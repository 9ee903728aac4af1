"""What a fitted model can be trusted to say about the graph, in the terms of a generator."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.inference.fitting import Fit
from ldp_server.inference.shrinkage import shrunk_hub_chances

_FORESIGHT = 2.7  # standard deviations
_FAINT_LINK = 0.03  # of the edges that random mixing would give
_FAINT_FOLLOWING = 0.2  # of the hub's following in its own community


@dataclass(frozen=True, eq=False)
class Summary:
    """`mixing` holds the ends of edges between blocks, hubs aside, up to each block's scale."""

    degrees: Ints
    blocks: Ints
    mixing: Floats
    hub_chances: Floats
    # Each member's community. If none were found, all are in one.
    communities: Ints


def summarise(fit: Fit, degrees: Ints) -> Summary:
    model, hubs = fit.model, fit.evidence.hubs
    if not _has_communities(fit):
        together_in_one = np.zeros(len(degrees), np.int64)
        chances = shrunk_hub_chances(hubs.signs, together_in_one, 1, fit.evidence.bits.flip)
        return Summary(degrees, together_in_one, np.ones((1, 1)), chances, together_in_one)

    volumes = model.block_volumes()
    mixing = model.affinity * np.outer(volumes, volumes)
    communities = model.grouped(model.weights > 0, 1.0)
    together = communities[:, None] == communities
    faint = _faint_links(fit, together, outside=mixing[~together].sum() / mixing.sum())
    mixing[faint] = 0
    # An edge inside a community looks like one between two if either end is misplaced.
    mixing[~together] *= np.average(model.confidence, weights=model.weights) ** 2

    following = (model.hub_chances * np.bincount(model.blocks, minlength=model.count)) @ together
    homes = following.argmax(axis=1)
    slight = following < _FAINT_FOLLOWING * following.max(axis=1, keepdims=True)
    hub_chances = np.where(slight & faint[homes], 0, model.hub_chances)
    blocks = model.likeliest.copy()
    blocks[hubs.hubs] = homes
    return Summary(degrees, blocks, mixing, hub_chances, communities[blocks])


def _faint_links(fit: Fit, together: Flags, outside: float) -> Flags:
    """The pairs of blocks whose communities are taken to have no edges between them.

    Noise cannot tell a faint link from none, and a few false ones shorten every path. Links
    near the graph's average are kept, however faint that is.
    """
    volumes = fit.model.block_volumes()
    ends = together @ (fit.typical_affinity * np.outer(volumes, volumes)) @ together
    at_random = np.outer(together @ volumes, together @ volumes) / volumes.sum()
    return ~together & (ends < at_random * min(_FAINT_LINK, 0.7 * outside))


def _has_communities(fit: Fit) -> bool:
    """Whether blocks predicted fresh counts, or bits alone pinned many members to theirs."""
    model, bits = fit.model, fit.evidence.bits
    hits, variance = model.foresight
    by_bits = (bits.neighbours.sizes > 0) & (fit.evidence.counts.columns.sizes == 0)
    pinned = model.memberships[by_bits & (model.confidence > 0.9)]
    beyond_largest = len(pinned) - np.bincount(pinned, minlength=1).max()
    return hits > _FORESIGHT * np.sqrt(variance) or beyond_largest > 0.2 * fit.seen.sum()
