"""The private step of DP-SGD, where an example is an edge and the batch is the whole graph.

A model meets the edges only through a table with a few unit vectors, or heads, for each node.
The gradient is clipped and noised at that table, so the layers behind it are post-processing.
"""

from __future__ import annotations

import functools
import math
import warnings

import numpy as np
import scipy.sparse as sp
from opacus.accountants import RDPAccountant
from scipy.optimize import brentq
from scipy.special import expit

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from simulator.central.noise import add_gaussian_noise

# A pair's logit is SHARPNESS * cosine - OFFSET.
SHARPNESS, OFFSET = 6.0, 3.0
CLIP = SHARPNESS  # for each head; no gradient is over sqrt(2) times as long
_GRID = 256  # a clipped gradient is this many integer steps long
_EDGES_AT_ONCE = 1 << 14
_ORDERS = (1 + np.geomspace(0.01, 1e6, 200)).tolist()


@functools.cache
def noise_multiplier(epsilon: float, delta: float, steps: int) -> float:
    """The noise, in clipping norms, at which Opacus's Renyi accountant allows so many steps."""

    def overspent(log_multiplier: float) -> float:
        accountant = RDPAccountant()
        accountant.history = [(math.exp(log_multiplier), 1.0, steps)]
        return accountant.get_epsilon(delta, alphas=_ORDERS) - epsilon

    with warnings.catch_warnings(action="ignore"):  # that the search's ends want other orders
        return math.exp(brentq(overspent, -8, 20, xtol=1e-6) + 1e-4)


def noisy_pull(table: Floats, edges: Ints, multiplier: float, stream: RandomStream) -> Floats:
    """The gradient of the edges' log-likelihood at `table`, of shape (nodes, heads, width).

    An edge's gradient depends on that edge and the table alone. It is clipped, then rounded
    toward zero, so an edge moves the integer sum by at most `_GRID` in Euclidean norm.
    """
    clip = CLIP * math.sqrt(table.shape[1])
    total = np.zeros((len(table), table[0].size), np.int64)
    for start in range(0, len(edges), _EDGES_AT_ONCE):
        part = edges[start : start + _EDGES_AT_ONCE]
        ends = table[part]
        misses = expit(OFFSET - SHARPNESS * (ends[:, 0] * ends[:, 1]).sum(-1))
        pulls = (ends[:, ::-1] * (SHARPNESS * misses)[:, None, :, None]).reshape(len(part), -1)
        norms = np.sqrt(np.square(pulls).sum(1, keepdims=True))
        steps = (pulls * (0.9999 * _GRID / np.maximum(norms, clip))).astype(np.int64)
        ones, columns = np.ones(part.size, np.int64), np.arange(part.size + 1)
        owners = sp.csc_array((ones, part.ravel(), columns), (len(table), part.size))
        total += owners @ steps.reshape(part.size, -1)
    noisy = add_gaussian_noise(total, multiplier * _GRID, stream)
    return (noisy * (clip / _GRID)).astype(np.float32).reshape(table.shape)
