"""Place nodes one at a time, each in a community that holds many of its earlier contacts.

This is cascade's waves with a wave for every node, which only a curator has the rounds for.
A chance lean among the first few grows into communities, at budgets too small for bits to
show any.
"""

from dataclasses import dataclass

import numpy as np

from ldp_client.core.noise import RandomStream, decay, geometric
from ldp_common.arrays import Floats, Ints
from ldp_server.compiled import Indices, Pairs, Unsigned, Vector, kernel
from ldp_server.graphs.edges import adjacency, rows_of

_FINENESS = 1 << 16  # scores are whole numbers, in this many parts of a contact


@dataclass(frozen=True, eq=False)
class SequentialAssignment:
    """The public terms: who comes when, their estimated degrees, and how many communities."""

    order: Ints
    weights: Floats
    count: int
    epsilon: int

    def place(self, edges: Ints, stream: RandomStream) -> Ints:
        """Each node's community, `epsilon`-privately.

        An edge enters only the choice of its later end, where it adds 1 to one score. Under
        one-sided geometric noise, a community then needs at most 1 more or 1 less noise to win,
        which changes its chance by at most the factor `exp(epsilon)`.
        """
        lists = rows_of(adjacency(edges, len(self.order)))
        address = np.indices((len(self.order), self.count)).reshape(2, -1)
        noise = geometric(decay(self.epsilon)).sample(stream, *address).reshape(-1, self.count)
        return _place(lists.offsets, lists.values, self.order, self.weights, noise)


@kernel
def _place(
    offsets: Indices, neighbours: Unsigned, order: Indices, weights: Vector, scores: Pairs
) -> Indices:
    """Add contacts to the noise in `scores`, less those that chance would put in a community."""
    communities, shares = np.full(len(order), -1), np.zeros(scores.shape[1])
    total = weights.sum()
    for u in order:
        for v in neighbours[offsets[u] : offsets[u + 1]]:
            if communities[v] >= 0:
                scores[u, communities[v]] += 1
        by_chance = (_FINENESS * weights[u] * shares).astype(np.int64)
        communities[u] = np.argmax(_FINENESS * scores[u] - by_chance)
        shares[communities[u]] += weights[u] / total
    return communities
