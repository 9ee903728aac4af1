"""The chance that a pair with a bit is an edge, given the friends that its ends seem to share.

How much shared friends matter is learnt from the bits themselves, each predicted from the
others, so in a graph without triangles they count for nothing.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.graphs.edges import edge_keys, rows_of
from ldp_server.inference.evidence import BitEvidence
from ldp_server.inference.kernels import find_close_pairs

_ROUNDS = 2
_LIKELY = 0.15  # weaker edges are not counted as friendships
_CLOSE = 0.15  # the overlap of two lists at which a pair gets a prediction of its own
_FEWEST_TO_LEARN_FROM = 200
_SAMPLE = 40_000


def likely_pairs(
    bits: BitEvidence, weights: Floats, blocks: Ints, affinity: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Every 1, and the 0s between close nodes, each with its posterior chance of being an edge."""

    def rates(pairs: Ints) -> Floats:
        u, v = pairs.T
        return weights[u] * weights[v] * affinity[blocks[u], blocks[v]] + 1e-7

    one_rates, one_keys = rates(bits.ones), edge_keys(bits.ones)
    pairs, chances = bits.ones, _posterior(np.minimum(one_rates, 0.9), True, bits.flip)
    if (1 - chances).sum() < 0.002 * len(chances):
        return pairs, chances  # the bits are as good as the truth

    volumes = np.zeros((len(bits.coverage), len(affinity)))
    np.add.at(volumes, (bits.cohorts, blocks), weights)
    edges = ((volumes.T @ bits.coverage @ volumes) * affinity).sum() / 2
    for _ in range(_ROUNDS):
        close, features = _close_pairs(pairs, chances, bits)
        if len(close) < _FEWEST_TO_LEARN_FROM:
            break
        places = np.minimum(np.searchsorted(one_keys, edge_keys(close)), len(one_keys) - 1)
        one, close_rates = one_keys[places] == edge_keys(close), rates(close)
        prior = _regress(np.column_stack([features, np.log(close_rates)]), one, bits.flip, rng)

        # Close pairs took more than their rates' worth of the edges, which the rest must give up.
        left = (edges - prior.sum()) / max(edges - close_rates.sum(), edges / 20)
        far = np.delete(np.arange(len(one_keys)), places[one])
        far_prior = np.minimum(one_rates[far] * np.clip(left, 0.03, 1.5), 0.9)
        pairs = np.concatenate([close, bits.ones[far]])
        chances = np.append(
            _posterior(prior, one, bits.flip), _posterior(far_prior, True, bits.flip)
        )
    return pairs, chances


def _posterior(prior: Floats, one: Flags | bool, flip: float) -> Floats:
    if_edge = np.where(one, 1 - flip, flip)
    return prior * if_edge / (prior * if_edge + (1 - prior) * (1 - if_edge))


def _close_pairs(pairs: Ints, chances: Floats, bits: BitEvidence) -> tuple[Ints, Floats]:
    """The pairs with a bit whose likely friends overlap, and features of the overlap."""
    pairs, chances = pairs[chances > _LIKELY], chances[chances > _LIKELY]
    matrix = sp.csr_array((chances, pairs.T), shape=(len(bits.cohorts),) * 2)
    matrix = (matrix + matrix.T).tocsr().sorted_indices()
    friends, degrees = rows_of(matrix), matrix.sum(axis=1) + 1
    # Soft friendships overlap less than sure ones, so the bar drops with the typical chance.
    bars = np.sqrt(_CLOSE * degrees * (chances @ chances) / (chances.sum() + 1e-9))
    room = 12 * len(pairs)
    close, shared = np.empty((room, 2), np.int64), np.empty(room)
    found = find_close_pairs(friends.offsets, friends.values, matrix.data, bars, close, shared)
    covered = np.flatnonzero(bits.covered(close[:found]))
    close, shared = close[covered], shared[covered]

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
