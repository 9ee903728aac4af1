"""The chance that a pair with a bit is an edge, given the friends that its ends seem to share.

How much shared friends matter is learnt from the bits themselves, each predicted from the
others, so in a graph without triangles they count for nothing.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.compiled import Indices, Pairs, Unsigned, Vector, kernel
from ldp_server.graphs.edges import edge_keys, rows_of
from ldp_server.protocols.cascade.observations import Core

_ROUNDS = 2
_LIKELY = 0.15  # weaker edges are not counted as friendships
_CLOSE = 0.15  # the overlap of two lists at which a pair gets a prediction of its own
_FEWEST_TO_LEARN_FROM = 200
_SAMPLE = 40_000
_BUSIEST = 500  # a friend with more friends says little about a pair, at a quadratic cost


def likely_pairs(
    core: Core, rates: Callable[[Ints], Floats], rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Every 1, and the 0s between close nodes, each with its posterior chance of being an edge.

    `rates` gives the block model's prior for any pairs of the core.
    """
    one_rates, one_keys = rates(core.ones), edge_keys(core.ones)
    pairs, chances = core.ones, _posterior(np.minimum(one_rates, 0.9), True, core.flip)
    if (1 - chances).sum() < 0.002 * len(chances):
        return pairs, chances  # the bits are as good as the truth

    edges = max(core.edge_count, 1)
    for _ in range(_ROUNDS):
        close, features = _close_pairs(pairs, chances, len(core.members))
        if len(close) < _FEWEST_TO_LEARN_FROM:
            break
        places = np.minimum(np.searchsorted(one_keys, edge_keys(close)), len(one_keys) - 1)
        one, close_rates = one_keys[places] == edge_keys(close), rates(close)
        prior = _regress(np.column_stack([features, np.log(close_rates)]), one, core.flip, rng)

        # Close pairs took more than their rates' worth of the edges, which the rest must give up.
        left = (edges - prior.sum()) / max(edges - float(close_rates.sum()), edges / 20)
        far = np.delete(np.arange(len(one_keys)), places[one])
        far_prior = np.minimum(one_rates[far] * np.clip(left, 0.03, 1.5), 0.9)
        pairs = np.concatenate([close, core.ones[far]])
        chances = np.append(
            _posterior(prior, one, core.flip), _posterior(far_prior, True, core.flip)
        )
    return pairs, chances


def _posterior(prior: Floats, one: Flags | bool, flip: float) -> Floats:
    if_edge = np.where(one, 1 - flip, flip)
    return prior * if_edge / (prior * if_edge + (1 - prior) * (1 - if_edge))


def _close_pairs(pairs: Ints, chances: Floats, size: int) -> tuple[Ints, Floats]:
    """The pairs whose likely friends overlap, and features of the overlap."""
    pairs, chances = pairs[chances > _LIKELY], chances[chances > _LIKELY]
    matrix = sp.csr_array((chances, pairs.T), shape=(size, size))
    matrix = (matrix + matrix.T).tocsr().sorted_indices()
    friends, degrees = rows_of(matrix), matrix.sum(axis=1) + 1
    # Soft friendships overlap less than sure ones, so the bar drops with the typical chance.
    bars = np.sqrt(_CLOSE * degrees * (chances @ chances) / (chances.sum() + 1e-9))
    room = 12 * len(pairs)
    close, shared = np.empty((room, 2), np.int64), np.empty(room)
    found = _find_close_pairs(friends.offsets, friends.values, matrix.data, bars, close, shared)
    close, shared = close[:found], shared[:found]

    low, high = np.sort(np.log(degrees[close]), axis=1).T
    cosine = shared / np.exp((low + high) / 2)
    return close, np.column_stack([np.ones(len(close)), np.log(shared), low, high, cosine])


def _regress(features: Floats, one: Flags, flip: float, rng: np.random.Generator) -> Floats:
    """Logistic regression on labels that were flipped at a known rate, by Fisher scoring."""
    sample = rng.integers(len(one), size=_SAMPLE) if len(one) > _SAMPLE else slice(None)
    x, y = features[sample], one[sample]
    coefficients = np.zeros(x.shape[1])
    for _ in range(10):
        chance = expit(x @ coefficients)
        seen = flip + (1 - 2 * flip) * chance
        slope = (1 - 2 * flip) * chance * (1 - chance)
        weight = slope / (seen * (1 - seen) + 1e-12)
        information = (x.T * (weight * slope)) @ x + 0.1 * np.eye(x.shape[1])
        coefficients += np.linalg.solve(information, (weight * (y - seen)) @ x - 0.1 * coefficients)
    return expit(features @ coefficients).clip(1e-6, 0.995)


@kernel
def _find_close_pairs(
    offsets: Indices,
    neighbours: Unsigned,
    chances: Vector,
    bars: Vector,
    pairs: Pairs,
    shared: Vector,
) -> int:
    """Write each pair u < v whose expected common neighbours reach `bars[u] * bars[v]`, while
    there is room, and say how many there were. Rows must ascend."""
    row, touched, found = np.zeros(len(bars)), np.empty(len(bars) + 1, np.int64), 0
    for u in range(len(bars)):
        count = 0
        for first in range(offsets[u], offsets[u + 1]):
            w = neighbours[first]
            if offsets[w + 1] - offsets[w] > _BUSIEST:
                continue
            for second in range(offsets[w + 1] - 1, offsets[w] - 1, -1):
                v = neighbours[second]
                if v <= u:
                    break
                touched[count] = v
                count += row[v] == 0
                row[v] += chances[first] * chances[second]
        for v in touched[:count]:
            if row[v] >= bars[u] * bars[v] and found < len(shared):
                pairs[found, 0], pairs[found, 1], shared[found] = u, v, row[v]
                found += 1
            row[v] = 0
    return found
