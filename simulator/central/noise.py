"""A curator's mechanisms, drawn with integers alone. Each use needs its own random stream."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ldp_client.core.epsilon import UNIT, delta_units
from ldp_client.core.gaussian import discrete_gaussian, epsilon_within
from ldp_client.core.noise import WORD, RandomStream, decay, two_sided_geometric
from ldp_common.arrays import Floats, Ints
from ldp_common.errors import InputError

_DRAWS_AT_ONCE = 1 << 16
_GAUSSIANS_AT_ONCE = 1 << 18  # a batch's last few rejections cost as much as thousands of draws
_TOP_WEIGHT = 1 << 30
_ROUNDING = 0.001  # the share of a sensitivity that rounding to a grid may add


def add_noise(counts: Ints, epsilon: int, stream: RandomStream, sensitivity: int = 1) -> Ints:
    """`epsilon`-private counts, if a neighbour moves them by at most `sensitivity` in all."""
    if epsilon < sensitivity:
        raise InputError("epsilon is too small to share among this method's steps")
    draw = functools.partial(two_sided_geometric, stream, epsilon // sensitivity)
    return _added(counts, draw, _DRAWS_AT_ONCE)


def noise_multiplier(epsilon: int, delta: float, releases: int) -> float:
    """The deviation, in sensitivities, at which so many Gaussian releases lose `epsilon` in all."""
    return UNIT / epsilon_within(epsilon, delta_units(delta), releases)


def add_gaussian_noise(
    values: Floats, sensitivity: float, multiplier: float, stream: RandomStream
) -> Floats:
    """The Gaussian mechanism, for values that move by at most `sensitivity` in Euclidean norm.

    They are rounded to a fine grid and get discrete Gaussian noise, which has the Renyi guarantee
    of the continuous kind. The noise allows for the grid, and as much again for float arithmetic.
    """
    step = _ROUNDING * sensitivity / math.sqrt(values.size)
    deviation = Fraction(math.ceil(multiplier * sensitivity * (1 + 2 * _ROUNDING) / step))
    draw = functools.partial(discrete_gaussian, stream, deviation)
    return step * _added(np.round(values / step).astype(np.int64), draw, _GAUSSIANS_AT_ONCE)


def _added(counts: Ints, draw: Callable[[Ints, int], Ints], at_once: int) -> Ints:
    noisy = np.array(counts, np.int64, order="C")
    flat = noisy.reshape(-1)
    for row, start in enumerate(range(0, len(flat), at_once)):
        part = flat[start : start + at_once]
        part += draw(np.array([row]), len(part))[0]
    return noisy


class ExponentialChoice:
    """The exponential mechanism: picks an index with weight about `exp(epsilon * score)`.

    Raising one score by one changes no index's chance by more than the factor `exp(epsilon)`,
    give or take one part in 2^34 for each index. No weight is rounded down to zero.
    """

    def __init__(self, epsilon: int) -> None:
        self._weight_behind_best = _falling_weights(epsilon)

    def pick(self, scores: Ints, word: int) -> int:
        """`word` is a fresh one from `RandomStream.words`."""
        bounds = self._weight_behind_best.take(scores.max() - scores, mode="clip").cumsum()
        return int(bounds.searchsorted(word * int(bounds[-1]) >> 64, "right"))


@functools.lru_cache(maxsize=8)
def _falling_weights(epsilon: int) -> Ints:
    """Each is exp(-epsilon) of the last, rounded up, until rounding stops the fall."""
    weights, ratio = [_TOP_WEIGHT], math.ceil(decay(epsilon) * WORD)
    while (weight := -(-weights[-1] * ratio // WORD)) < weights[-1]:
        weights.append(weight)
    return np.array(weights)
