"""A curator's mechanisms, drawn with integers alone. Each use needs its own stream of coins."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ldp_client.core.gaussian import discrete_gaussian
from ldp_client.core.noise import RandomStream, decay, two_sided_geometric
from ldp_common.arrays import Ints
from ldp_common.errors import InputError

_DRAWS_AT_ONCE = 1 << 16
_GAUSSIANS_AT_ONCE = 1 << 18  # a batch's last few rejections cost as much as thousands of draws
_DEVIATION_STEPS = 1 << 10
_TOP_WEIGHT = 1 << 30


def add_noise(counts: Ints, epsilon: int, stream: RandomStream, sensitivity: int = 1) -> Ints:
    """`epsilon`-private counts, if one edge moves them by at most `sensitivity` in all."""
    if epsilon < sensitivity:
        raise InputError("epsilon is too small to share among this method's steps")
    draw = functools.partial(two_sided_geometric, stream, epsilon // sensitivity)
    return _added(counts, draw, _DRAWS_AT_ONCE)


def add_gaussian_noise(counts: Ints, deviation: float, stream: RandomStream) -> Ints:
    """Adds discrete Gaussian noise, which has the Renyi guarantee of the continuous kind."""
    exact = Fraction(math.ceil(deviation * _DEVIATION_STEPS), _DEVIATION_STEPS)
    return _added(counts, functools.partial(discrete_gaussian, stream, exact), _GAUSSIANS_AT_ONCE)


def _added(counts: Ints, draw: Callable[[Ints, int], Ints], at_once: int) -> Ints:
    noisy = np.array(counts, np.int64, order="C")
    flat = noisy.reshape(-1)
    for row, start in enumerate(range(0, len(flat), at_once)):
        part = flat[start : start + at_once]
        part += draw(np.array([row]), len(part))[0]
    return noisy


class ExponentialChoice:
    """Picks an index with weight about `exp(epsilon * score)`, for scores from 0 to `greatest`.

    Raising one score by one changes no index's chance by more than the factor `exp(epsilon)`,
    give or take one part in 2^34 for each index. No weight is rounded down to zero.
    """

    def __init__(self, epsilon: int, greatest: int) -> None:
        weights = [_TOP_WEIGHT]
        for _ in range(greatest):
            weights.append(math.ceil(weights[-1] * decay(epsilon)))
        self._weight_behind_best = np.array(weights)

    def pick(self, scores: Ints, word: int) -> int:
        """`word` is a fresh one from `Coins.words`."""
        bounds = self._weight_behind_best[scores.max() - scores].cumsum()
        return int(bounds.searchsorted(word * int(bounds[-1]) >> 64, "right"))
