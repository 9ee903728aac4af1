"""A curator's mechanisms, drawn with integers alone. Each use needs its own stream of coins."""

from __future__ import annotations

import itertools
import math
from fractions import Fraction

import numpy as np

from ldp_client.arrays import Ints
from ldp_client.errors import InputError
from ldp_client.noise import WORD, Coins, decay, geometric, two_sided_geometric

_DRAWS_AT_ONCE = 1 << 16
_TOP_WEIGHT = 1 << 30


def add_noise(counts: Ints, epsilon: int, coins: Coins, sensitivity: int = 1) -> Ints:
    """`epsilon`-private counts, if one edge moves them by at most `sensitivity` in all."""
    if epsilon < sensitivity:
        raise InputError("epsilon is too small to share among this method's steps")
    noisy = np.array(counts, np.int64, order="C")
    flat = noisy.reshape(-1)
    for row, start in enumerate(range(0, len(flat), _DRAWS_AT_ONCE)):
        part = flat[start : start + _DRAWS_AT_ONCE]
        part += two_sided_geometric(coins, epsilon // sensitivity, np.array([row]), len(part))[0]
    return noisy


def add_gaussian_noise(counts: Ints, deviation: float, coins: Coins) -> Ints:
    """Adds discrete Gaussian noise, by rejection (Canonne, Kamath and Steinke 2020).

    It has the Renyi guarantee of the continuous kind. Only the chance of accepting a draw is a
    float, and no count enters it.
    """
    scale = math.ceil(deviation)
    one_side = geometric(Fraction(scale, scale + 1))
    likeliest = deviation**2 * math.log1p(1 / scale)
    noise, waiting = np.zeros(counts.size, np.int64), np.arange(counts.size)
    for attempt in itertools.count():
        address = np.full(len(waiting), attempt), waiting
        up, down = (one_side.sample(coins.stream(side), *address) for side in (0, 1))
        noise[waiting] = drawn = up - down
        chances = np.exp(-np.square((np.abs(drawn) - likeliest) / deviation) / 2)
        waiting = waiting[coins.stream(2).words(*address) >= chances * float(WORD)]
        if not len(waiting):
            break
    return counts + noise.reshape(counts.shape)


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
