"""Place nodes one at a time, each in a community that holds many of its earlier contacts.

This is cascade's waves with a wave for every node, which only a curator has the rounds for.
A chance lean among the first few grows into communities, at budgets too small for bits to
show any.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ldp_client.arrays import Floats, Ints
from ldp_client.epsilon import UNIT
from ldp_client.noise import Coins, decay, geometric
from ldp_server.compiled import Indices, Pairs, Vector, kernel
from ldp_server.graphs.edges import adjacency
from ldp_server.graphs.wiring import complete, ends_between

_FINENESS = 1 << 16  # scores are whole numbers, in this many parts of a contact
_RESOLUTION = 1.0
_SEPARATIONS = (0.0, 0.0, 0.3, 0.5, 0.7, 0.9)
_MARGIN = 2.0


@dataclass(frozen=True, eq=False)
class Procession:
    """The public terms: who comes when, their estimated degrees, and how many communities."""

    order: Ints
    weights: Floats
    count: int
    epsilon: int

    def place(self, edges: Ints, coins: Coins) -> Ints:
        """Each node's community, `epsilon`-privately.

        An edge enters only the choice of its later end, where it adds 1 to one score. Under
        one-sided geometric noise, a community then needs at most 1 more or 1 less noise to win,
        which changes its chance by at most the factor `exp(epsilon)`.
        """
        matrix = adjacency(edges, len(self.order))
        offsets, neighbours = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        address = np.indices((len(self.order), self.count)).reshape(2, -1)
        noise = geometric(decay(self.epsilon)).sample(coins, *address).reshape(-1, self.count)
        return _place(offsets, neighbours, self.order, self.weights, noise, _RESOLUTION)

    def unblur(
        self, ends: Ints, epsilon: int, communities: Ints, degrees: Ints, rng: np.random.Generator
    ) -> tuple[Floats, bool]:
        """The mixing that would give these noisy `ends` between placed communities, and whether
        a random graph would not have. Reads nothing private.

        Misplaced nodes blur real communities, and placement finds faint ones in any graph. So
        it is rehearsed on random graphs whose communities are ever more separate.
        """
        volumes = np.bincount(communities, degrees, self.count) + 1e-3
        neutral = np.outer(volumes, volumes) / volumes.sum()
        rehearsed = []
        for separation in _SEPARATIONS:
            mixing = separation * np.diag(volumes) + (1 - separation) * neutral
            edges = complete(np.zeros((0, 2), np.int64), degrees, communities, mixing, rng)
            placed = self.place(edges, Coins(rng.bytes(32)))
            rehearsed.append(_modularity(ends_between(edges, placed, self.count)))

        noise = math.sqrt(2) * UNIT / epsilon
        error = (
            math.hypot(2 * math.sqrt(self.count) * noise, 1.5 * math.sqrt(volumes.sum()))
            / volumes.sum()
        )
        by_chance, measured = (rehearsed[0] + rehearsed[1]) / 2, _modularity(ends)
        found = measured > by_chance + _MARGIN * error
        curve = np.maximum.accumulate([by_chance, *rehearsed[2:]])
        separation = found * float(np.interp(measured, curve, _SEPARATIONS[1:]))

        # Which communities are close: the table, drawn toward no preference where it is noise.
        between = (1 - measured) * neutral
        trust = between**2 / (between**2 + noise**2)
        between += trust * (np.maximum(ends, 0.05 * between) - between)
        np.fill_diagonal(between, 0)
        outside = (1 - separation) * (volumes.sum() - neutral.trace())
        outside = min(outside, between.sum())
        between *= outside / between.sum()
        inside = np.maximum(volumes - between.sum(axis=1), neutral.diagonal())
        return (between + np.diag(inside) if found else neutral), found


def _modularity(ends: Ints) -> float:
    shares = ends / max(ends.sum(), 1)
    return float(np.clip(shares.trace() - np.square(shares.sum(axis=0)).sum(), 0, 0.99))


@kernel
def _place(
    offsets: Indices,
    neighbours: Indices,
    order: Indices,
    weights: Vector,
    scores: Pairs,
    resolution: float,
) -> Indices:
    """Add contacts to the noise in `scores`, less those that chance would put in a community."""
    communities, shares = np.full(len(order), -1), np.zeros(scores.shape[1])
    total = weights.sum()
    for u in order:
        for v in neighbours[offsets[u] : offsets[u + 1]]:
            if communities[v] >= 0:
                scores[u, communities[v]] += 1
        by_chance = (_FINENESS * resolution * weights[u] * shares).astype(np.int64)
        communities[u] = np.argmax(_FINENESS * scores[u] - by_chance)
        shares[communities[u]] += weights[u] / total
    return communities
