"""A degree-corrected block model, fitted to any observations by stochastic EM.

`place` draws members' blocks given the affinities, and `estimate_affinity` fits those given the
blocks. Most pairs of blocks have one background affinity, so the work follows the other pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.compiled import in_threads
from ldp_server.graphs.louvain import louvain
from ldp_server.protocols.cascade import likelihood
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.likelihood import log_bins
from ldp_server.protocols.cascade.observations import Observation

NONE = -1
_FIELDS_AT_ONCE = 1 << 19
_PRIOR_FIRMNESS = 4.0  # the prior on a block's own affinity has a deviation of half its mean


@dataclass(frozen=True, eq=False)
class Affinity:
    """`links[block, label]` where that is above 0, and otherwise the `background`.

    The first labels are the blocks themselves, and each further one is a hub.
    """

    links: Floats
    background: float

    @property
    def dense(self) -> Floats:
        return np.where(self.links > 0, self.links, self.background)

    def strong(self, closeness: Floats | float) -> Floats:
        """`links`, but between two blocks only if it reaches this share of their own affinities.

        With a share for each block, the greater of the two holds.
        """
        count, own = len(self.links), np.sqrt(self.links.diagonal())
        shares = np.broadcast_to(closeness, count)
        bars = np.maximum.outer(shares, shares) * np.outer(own, own)
        np.fill_diagonal(bars, 0)
        links = self.links.copy()
        links[:, :count] *= links[:, :count] >= bars
        return links

    def communities(self, volumes: Floats, resolution: float, closeness: Floats | float) -> Ints:
        """Each label's community, by Louvain on the edges expected between labels this large.

        Only `strong` links can join two labels. The edges that are left out become self-loops,
        which keeps every label's degree, and the background lowers the resolution instead.
        """
        count, ends = len(self.links), self.dense * np.outer(volumes[: len(self.links)], volumes)
        degrees = np.concatenate([ends.sum(axis=1), ends[:, count:].sum(axis=0)])
        pairs = np.argwhere(np.triu(self.strong(closeness), 1))
        edges = ends[*pairs.T] - self.background * volumes[pairs].prod(axis=1)
        loops = (degrees - np.bincount(pairs.ravel(), edges.repeat(2), len(volumes))) / 2
        chance = min(self.background * volumes.sum() ** 2 / (degrees.sum() + 1e-30), resolution / 2)
        pairs = np.vstack([pairs, np.arange(len(volumes)).repeat(2).reshape(-1, 2)])
        return louvain(pairs, np.append(edges, loops).clip(0), len(volumes), resolution - chance)


@dataclass(frozen=True, eq=False)
class Placement:
    """By member: a draw of its block, the likeliest block in its likeliest community, that
    community's probability, and the log-likelihood of its answers over that of the background."""

    drawn: Ints
    likeliest: Ints
    confidence: Floats
    evidence: Floats


def block_volumes(blocks: Ints, weights: Floats | None, count: int) -> Floats:
    return np.bincount(blocks + 1, weights, count + 1)[1:].astype(float)


def estimate_affinity(
    observations: Sequence[Observation],
    blocks: Ints,
    weights: Floats,
    shape: tuple[int, int],
    least_inside: Floats | float = 0.0,
    most_background: float = math.inf,
) -> Affinity:
    """Weighted least squares on the unbiased answers, shrunk to the background.

    An estimate z standard errors above the background keeps 1 - link_z2 / z^2 of its excess.
    Each block is taken to keep at least the share `least_inside` of its edges inside it.
    """
    count, total, link_z2 = shape[0], float(weights.sum()), CONFIG.link_z2
    sums, precision = _normal_equations(observations, blocks, total, shape)
    links, floor = np.zeros(shape), CONFIG.least_background / total
    background = max(likelihood.pooled_estimate(sums, precision, floor, link_z2), floor)
    background = min(background, most_background)
    likelihood.shrink_estimates(sums, precision, background, link_z2, links)

    # The affinity at which all of a block's edges would stay inside it, once everyone is placed.
    volumes = block_volumes(blocks, weights, count)
    shares = volumes / (volumes.sum() + 1e-9) + CONFIG.least_share / count
    closed = shares.sum() / (shares * total)
    own, prior = np.arange(count), CONFIG.inside * closed
    firmness = _PRIOR_FIRMNESS / prior**2
    inside = (sums[own, own] + firmness * prior) / (precision[own, own] + firmness)
    links[own, own] = np.maximum(np.maximum(inside, least_inside * closed), background)
    return Affinity(links, background)


def _normal_equations(
    observations: Sequence[Observation], blocks: Ints, total: float, shape: tuple[int, int]
) -> tuple[Floats, Floats]:
    """For each block and label, the sums of x y / v and of x^2 / v over cells, where x is weight
    times volume, y the unbiased answer and v its variance if edges fell at random."""
    count, sums = shape[0], np.zeros(shape)
    by_block = np.zeros((2, len(observations), count))
    by_label = np.zeros((2, len(observations), shape[1]))
    for number, seen in enumerate(observations):
        rows, channel = blocks[seen.members], seen.channel
        variance = channel.variance + 2 * seen.weights * seen.volumes.mean() / total
        factors = seen.weights / variance / (1 + seen.symmetric)
        cells = seen.columns.offsets, seen.columns.values, seen.values
        likelihood.add_cell_totals(
            sums, rows, factors, *cells, seen.labels, seen.volumes, channel.gains
        )
        by_block[0, number] = block_volumes(rows, factors * channel.zero, count)
        by_block[1, number] = block_volumes(rows, factors * seen.weights, count)
        by_label[0, number] = np.bincount(seen.labels, seen.volumes, shape[1])
        by_label[1, number] = np.bincount(seen.labels, seen.volumes**2, shape[1])
    sums += by_block[0].T @ by_label[0]
    precision = by_block[1].T @ by_label[1]
    precision += 1e-9
    for table in (sums, precision):  # an edge between two blocks may be reported from either
        likelihood.add_transpose(table)
    return sums, precision


def place(
    observations: Sequence[Observation],
    members: Ints,
    affinity: Affinity,
    prior: Floats,
    rng: np.random.Generator,
    communities: Ints | None = None,
    rows: Ints | None = None,
    handicaps: Floats | None = None,
) -> Placement:
    """The posterior over blocks of each of `members`, from the log `prior` and all its answers.

    With `rows`, the prior is a table, and each member has that row of it. A community's handicap
    is taken from its probability before the likeliest is chosen.
    """
    count, priors = prior.shape[-1], np.atleast_2d(prior).astype(np.float32)
    rows = np.zeros(len(members), int) if rows is None else rows
    step = max(_FIELDS_AT_ONCE // count, 1)
    communities = np.arange(count) if communities is None else communities
    handicaps = np.zeros(communities.max() + 1) if handicaps is None else handicaps
    drawn, likeliest = np.empty((2, len(members)), np.int64)
    summary, uniforms = np.empty((len(members), 2)), rng.random(len(members))

    def place_part(number: int, terms: list[tuple[Any, ...]]) -> None:
        part = slice(number * step, (number + 1) * step)
        fields = priors[rows[part]]
        for arguments in terms:
            likelihood.add_likelihoods(fields, *arguments)
        results = drawn[part], likeliest[part], summary[part]
        likelihood.draw_blocks(fields, communities, handicaps, uniforms[part], *results)

    parts = _terms(observations, members, affinity, step)
    in_threads(place_part, range(len(parts)), parts)
    return Placement(drawn, likeliest, *summary.T)


def _terms(
    observations: Sequence[Observation], members: Ints, affinity: Affinity, step: int
) -> list[list[tuple[Any, ...]]]:
    """For each `step` members, the arguments of `add_likelihoods` for each observation."""
    labels, blocks = np.divmod(np.flatnonzero((affinity.links > 0).T), len(affinity.links))
    links = (
        np.searchsorted(labels, np.arange(affinity.links.shape[1] + 1)),
        blocks.astype(np.uint32),
        log_bins(affinity.links[blocks, labels]),
        int(log_bins(affinity.background)),
    )
    places = np.full(members.max(initial=0) + 2, NONE)
    places[members] = np.arange(len(members))
    terms: list[list[tuple[Any, ...]]] = [[] for _ in range(0, len(members), step)]
    for seen in observations:
        where = places.take(seen.members, mode="clip")
        if not len(rows := np.flatnonzero(where != NONE)):
            continue
        weight_bins, volume_bins = log_bins(seen.weights), log_bins(seen.volumes)
        wanted = np.arange(weight_bins[rows].min(), weight_bins[rows].max() + 1, dtype=np.uint32)
        kinds, repeats = np.unique(seen.labels << 16 | volume_bins, return_counts=True)
        zeros = np.zeros((len(wanted), len(affinity.links)), np.float32)
        model = *links, seen.channel.log_likelihood
        likelihood.zero_likelihoods(
            wanted, kinds >> 16, (kinds & 0xFFFF).astype(np.uint32), repeats, *model, zeros
        )
        cells = seen.columns.offsets, seen.columns.values, seen.values
        shared = weight_bins, zeros, int(wanted[0]), *cells, seen.labels, volume_bins, *model
        rows = rows[np.argsort(where[rows] // step, kind="stable")]
        parts, firsts = np.unique(where[rows] // step, return_index=True)
        for part, some in zip(parts, np.split(rows, firsts[1:]), strict=True):
            terms[part].append((where[some] % step, some, *shared))
    return terms
