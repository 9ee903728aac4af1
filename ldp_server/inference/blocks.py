"""A degree-corrected block model. A pair (u, v) has an edge at the rate

    weights[u] * weights[v] * affinity[blocks[u], blocks[v]].

Blocks are fine, to fit dense knots; communities are sets of blocks. Hubs stand outside the
blocks, with weight 0: each is joined to a block's members with a chance of its own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.graphs.louvain import louvain
from ldp_server.inference.degrees import Degrees
from ldp_server.inference.kernels import sum_by_cell

# The values that an affinity may take, relative to what its blocks' volumes would suggest.
LEVELS = np.exp(np.arange(-7.0, 5.1, 0.4))
_INSIDE = 0.8  # the first guess at the share of a block's edges that stay in it
_SPARE_VOLUME = 1 / 12


@dataclass(eq=False)
class BlockModel:
    """Plain arrays, so that a protocol can keep the model as its state."""

    # By member: its weight, and the shape and rate of a gamma prior on it from its degree.
    weights: Floats
    weight_priors: Floats
    # By member: one draw of its block, its likeliest, and the chance that its community is right.
    blocks: Ints
    likeliest: Ints
    confidence: Floats
    # By block.
    shares: Floats
    communities: Ints
    affinity: Floats
    hub_chances: Floats
    # Learnt priors over `LEVELS`, for affinities inside blocks and between them.
    level_priors: Floats
    # How well blocks have predicted counts that they had not seen: a total and its variance.
    foresight: Floats

    @classmethod
    def from_degrees(cls, degrees: Degrees, hubs: Ints) -> BlockModel:
        """Everyone in one block."""
        nodes = len(degrees.mean)
        inside = -2 * np.log(LEVELS / _INSIDE) ** 2
        between = np.log(LEVELS) / 4 - 2 * LEVELS
        model = cls(
            weights=np.zeros(nodes),
            weight_priors=np.zeros((2, nodes)),
            blocks=np.zeros(nodes, np.int64),
            likeliest=np.zeros(nodes, np.int64),
            confidence=np.zeros(nodes),
            shares=np.ones(1),
            communities=np.zeros(1, np.int64),
            affinity=np.full((1, 1), 1 / (degrees.mean.sum() + 1)),
            hub_chances=np.zeros((0, 1)),
            level_priors=softmax([inside, between], axis=1) + 1e-4,
            foresight=np.zeros(2),
        )
        model.admit(np.arange(nodes), hubs, degrees)
        return model

    @property
    def count(self) -> int:
        return len(self.shares)

    @property
    def memberships(self) -> Ints:
        """Each member's likeliest community."""
        return self.communities[self.likeliest]

    def admit(self, members: Ints, hubs: Ints, degrees: Degrees) -> None:
        """Start these members' weights from their degrees, and make some of them hubs."""
        mean = np.maximum(degrees.mean[members], 0.3)
        rate = mean / (degrees.variance[members] + mean / 2)
        self.weights[members], self.weight_priors[:, members] = mean, (mean * rate, rate)
        self.weights[hubs] = 0
        chances = np.clip(degrees.mean[hubs] / len(self.weights), 1e-3, 0.99)
        self.hub_chances = np.vstack([self.hub_chances, np.outer(chances, np.ones(self.count))])

    def volumes(self, classes: Ints, count: int, power: int = 1) -> Floats:
        """The total weight, raised to a power, of each class in each block."""
        totals = np.zeros((count, self.count))
        sum_by_cell(
            classes, self.blocks, self.weights if power == 1 else self.weights**power, totals
        )
        return totals

    def block_volumes(self, members: Flags | slice = slice(None)) -> Floats:
        return np.bincount(self.blocks[members], self.weights[members], self.count) + 1.0

    def grouped(self, members: Flags, resolution: float) -> Ints:
        """Each block's community, by Louvain on the edges expected among these and the hubs."""
        volumes = self.block_volumes(members)
        sizes = np.bincount(self.blocks[members], minlength=self.count)
        between = np.tril(self.affinity * np.outer(volumes, volumes)) / (1 + np.eye(self.count))
        edges = np.vstack([between, self.hub_chances * sizes])
        return louvain(np.argwhere(edges), edges[edges > 0], len(edges), resolution)[: self.count]

    def rescale(self, seen: Flags) -> None:
        """Trade each block's weights against its affinities, to keep weights near degrees.

        The reports on pairs fix only their product, so the two would otherwise drift apart.
        """
        blocks, (shape, rate) = self.blocks[seen], self.weight_priors[:, seen]
        wanted = np.bincount(blocks, shape, self.count) + 1
        scale = wanted / (np.bincount(blocks, rate * self.weights[seen], self.count) + 1)
        self.weights[seen] *= scale[blocks]
        self.affinity /= np.outer(scale, scale)

    def restart(self, members: Ints, blocks: Ints, count: int) -> None:
        """Put these members in new blocks, and forget what was known of the old ones."""
        self.blocks[:], self.likeliest[:] = 0, 0
        self.blocks[members] = self.likeliest[members] = blocks
        volumes = np.bincount(blocks, self.weights[members], count)
        volumes += volumes.sum() / 100
        self.hub_chances = np.outer(self.hub_chances @ self.shares, np.ones(count))
        self.shares, self.communities = volumes / volumes.sum(), np.arange(count)
        self.affinity = (np.diag(_INSIDE / self.shares) + 1 - _INSIDE) / self.weights.sum()

    def keep(self, kept: Flags, spares: int, members: Ints, rng: np.random.Generator) -> None:
        """Replace the other blocks with a few spare ones, for communities not yet found."""
        found, count = kept.sum(), kept.sum() + spares
        renumbered = np.where(kept, np.cumsum(kept) - 1, -1)
        self.blocks, self.likeliest = renumbered[self.blocks], renumbered[self.likeliest]
        lost = (self.blocks < 0) | (self.likeliest < 0)
        self.blocks[lost] = self.likeliest[lost] = rng.integers(found, count, lost.sum())

        affinity = (np.eye(count) * _INSIDE / _SPARE_VOLUME + 0.1) / self.weights.sum()
        affinity[:found, :found] = self.affinity[np.ix_(kept, kept)]
        # Spares start unlike each other, so that each can come to stand for a hub's followers.
        unlike = rng.uniform(0.01, 0.2, (len(self.hub_chances), spares))
        self.affinity, self.hub_chances = affinity, np.hstack([self.hub_chances[:, kept], unlike])
        sizes = np.bincount(self.blocks[members], minlength=count) + 5
        self.shares, self.communities = sizes / sizes.sum(), np.arange(count)

    def check_against(self, answers: Answers) -> None:
        """Add to `foresight` how much members counted toward the community expected of them.

        Call it before learning from these counts: without communities it then averages zero.
        """
        members, scope, memberships = answers.members, answers.question.scope, self.memberships
        if len(members) <= 5:
            return
        column_communities = np.zeros(answers.counts.shape[1], int)
        column_communities[answers.question.groups[scope]] = memberships[scope]
        weights, total = self.weights[members], self.weights.sum()
        insight = np.maximum(self.confidence - 1 / (self.communities.max() + 1), 0)
        stakes = insight[members] * np.sqrt(weights * (self.weights @ (insight * scope)) / total)
        expected = (memberships[members, None] == column_communities) * stakes[:, None]
        # Counts outside the range that a member could truly have are mostly noise.
        most = np.ceil(weights * (self.weights @ scope) / total)
        counts = np.clip(answers.counts, 0, most[:, None])
        # Large groups and busy members get high counts in any graph.
        trends = np.linalg.qr(np.column_stack([np.ones(len(members)), weights]))[0]
        expected, surplus = (x - trends @ (trends.T @ x) for x in (expected, counts))
        hits = (expected * surplus).sum(axis=1) / np.sqrt(counts.var() + 0.01)
        self.foresight += hits.sum(), hits @ hits
