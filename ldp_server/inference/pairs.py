"""The chance that a pair with a bit is an edge, given the friends that its ends seem to share.

How much shared friends matter is learnt from the bits themselves, each predicted from the
others, so in a graph without triangles they count for nothing.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from ldp_client.arrays import Flags, Floats, Ints
from ldp_server.inference.evidence import BitEvidence
from ldp_server.inference.kernels import find_close_pairs

_ROUNDS = 2
_LIKELY = 0.15  # weaker edges are not counted as friendships
_CLOSE = 0.15  # the overlap of two lists at which a pair gets a prediction of its own
_SAMPLE = 40_000


def likely_pairs(
    bits: BitEvidence, weights: Floats, blocks: Ints, affinity: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Every 1, and the 0s between close nodes, each with its posterior chance of being an edge."""
    flip, nodes = bits.flip, len(blocks)

    def rates(pairs: Ints) -> Floats:
        u, v = pairs.T
        return weights[u] * weights[v] * affinity[blocks[u], blocks[v]] + 1e-7

    def posterior(prior: Floats, one: Flags | bool) -> Floats:
        agree = np.where(one, 1 - flip, flip)
        return prior * agree / (prior * agree + (1 - prior) * (1 - agree))

    one_rates, one_keys = rates(bits.ones), bits.ones[:, 0] << 32 | bits.ones[:, 1]
    pairs, chances = bits.ones, posterior(np.minimum(one_rates, 0.9), True)
    if (1 - chances).sum() < 0.002 * len(chances):
        return pairs, chances
    for _ in range(_ROUNDS):
        close, shared, scale = _close_pairs(pairs, chances, nodes)
        covered = bits.coverage[bits.cohorts[close[:, 0]], bits.cohorts[close[:, 1]]] == 1
        close, shared = close[covered], shared[covered]
        if len(close) < 200:
            break
        keys = close[:, 0] << 32 | close[:, 1]
        places = np.minimum(np.searchsorted(one_keys, keys), len(one_keys) - 1)
        one = one_keys[places] == keys
        low, high = np.sort(np.log(scale[close]), axis=1).T
        cosine = shared / np.exp((low + high) / 2)
        features = np.column_stack(
            [np.ones(len(close)), np.log(rates(close)), np.log(shared), low, high, cosine]
        )
        prior = _regress(features, one, flip, rng)

        far = np.ones(len(one_keys), bool)
        far[places[one]] = False
        # Close pairs took more than their rates' worth of the edges, which the rest must give up.
        volumes = np.zeros((len(bits.coverage), len(affinity)))
        np.add.at(volumes, (bits.cohorts, blocks), weights)
        total = ((volumes.T @ bits.coverage @ volumes) * affinity).sum() / 2
        left = np.clip(
            (total - prior.sum()) / max(total - rates(close).sum(), 0.05 * total), 0.03, 1.5
        )
        pairs = np.concatenate([close, bits.ones[far]])
        far_prior = np.minimum(one_rates[far] * left, 0.9)
        chances = np.concatenate([posterior(prior, one), posterior(far_prior, True)])
    return pairs, chances


def _close_pairs(pairs: Ints, chances: Floats, nodes: int) -> tuple[Ints, Floats, Floats]:
    likely = chances > _LIKELY
    matrix = sp.csr_array((chances[likely], pairs[likely].T), shape=(nodes, nodes))
    matrix = (matrix + matrix.T).tocsr()
    matrix.sort_indices()
    scale = np.asarray(matrix.sum(axis=1)) + 1
    bars = np.sqrt(_CLOSE * scale * (chances[likely] ** 2).sum() / (chances[likely].sum() + 1e-9))
    room = 12 * int(likely.sum()) + 1
    close, shared = np.empty((room, 2), np.int64), np.empty(room)
    found = find_close_pairs(
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.uint32),
        matrix.data,
        bars,
        close,
        shared,
    )
    return close[:found], shared[:found], scale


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
