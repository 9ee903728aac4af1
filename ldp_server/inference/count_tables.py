"""What a noisy count says about its rate, tabulated.

The true count is negative binomial, since people favour some groups more than a block model
expects, and the report adds two-sided geometric noise.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import gammaln

from ldp_common.arrays import Floats, Ints

SHAPE = 3.0
_STEP = 0.125  # the logarithm of the ratio between rungs
_MEMBER_RANGE = (-2.0, 9.0)
_COLUMN_RANGE = (-12.0, 2.0)


def member_rungs(weights: Floats) -> Ints:
    return _rungs(weights, *_MEMBER_RANGE)


def column_rungs(rates: Floats) -> Ints:
    return _rungs(rates, *_COLUMN_RANGE)


def _rungs(values: Floats, low: float, high: float) -> Ints:
    logs = np.clip(np.log(values + 1e-30), low, high)
    return np.rint((logs - low) / _STEP).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class CountTables:
    """Indexed by the noisy count and the rung of the rate.

    `moments` holds the rate; the score and the information, both for the rate's logarithm;
    and the mean of the true count were it Poisson, which pulls a member's weight more firmly.
    """

    log_likelihood: Floats
    moments: Floats


@functools.lru_cache(maxsize=4)
def count_tables(epsilon: float, rows: int) -> CountTables:
    low, high = np.add(_MEMBER_RANGE, _COLUMN_RANGE)
    rate = np.exp(np.arange(low, high + _STEP, _STEP))
    true = np.arange(rows + int(min(20 / epsilon, 2000)))[:, None]
    log_prior = gammaln(true + SHAPE) - gammaln(true + 1) + true * np.log(rate / (rate + SHAPE))
    prior = np.exp(log_prior - gammaln(SHAPE) - SHAPE * np.log1p(rate / SHAPE)) + 1e-250
    decay = np.exp(-epsilon)

    def through_noise(mass: Floats) -> Floats:
        """Convolve with decay^|k|, whose inverse is tridiagonal."""
        bands = np.outer([-decay, 1 + decay**2], np.ones(len(mass)))
        bands[1, [0, -1]] = 1
        return solveh_banded(bands, mass)[:rows]

    likelihood = through_noise(prior)
    mean = through_noise(prior * true) / likelihood
    score = (mean - rate) * SHAPE / (SHAPE + rate)
    prior = np.exp(true * np.log(rate) - rate - gammaln(true + 1)) + 1e-250
    mean = through_noise(prior * true) / through_noise(prior)
    information = rate**2 / (rate + rate**2 / SHAPE + decay / (1 - decay) ** 2)
    moments = np.stack(np.broadcast_arrays(rate, score, information, mean), axis=-1)
    return CountTables(np.log(likelihood, order="C"), np.ascontiguousarray(moments))
