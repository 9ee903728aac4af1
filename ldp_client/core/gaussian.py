"""Discrete Gaussian noise, drawn exactly with fair dice, and what it costs as (epsilon, delta).

The sampler is Karney's (2016, algorithm D). The coin of chance exp(-p), and the conversion from
concentrated privacy, are those of Canonne, Kamath and Steinke (2020).
"""

import bisect
import functools
import itertools
import math
from decimal import Context, Decimal, localcontext
from fractions import Fraction

import numpy as np

from ldp_client.core.epsilon import DELTA_UNIT, UNIT
from ldp_client.core.noise import GREATEST_EPSILON, WORD, RandomStream
from ldp_common.arrays import Flags, Ints


def deviation_at(epsilon: int) -> Fraction:
    """The noise whose concentrated loss, epsilon^2 / 2, is that of a pure answer at `epsilon`."""
    return Fraction(UNIT, min(epsilon, GREATEST_EPSILON))


def discrete_gaussian(stream: RandomStream, deviation: Fraction, members: Ints, width: int) -> Ints:
    """`width` draws for each member, with P(k) proportional to exp(-(k / deviation)^2 / 2)."""
    dice = _Dice(stream, np.repeat(members, width), np.tile(np.arange(width), len(members)))
    top, bottom = deviation.as_integer_ratio()
    noise, waiting = np.zeros(len(members) * width, np.int64), np.arange(len(members) * width)
    while len(waiting):
        # The size is (whole + part / top) deviations. `whole` has weight exp(-whole / 2).
        whole, rising = np.zeros(len(waiting), np.int64), np.arange(len(waiting))
        while len(rising := rising[dice.decay(waiting[rising], 2)]):
            whole[rising] += 1
        throw = dice.throw(waiting, 2 * math.ceil(deviation))
        size, negative = -(-whole * top // bottom) + (throw >> 1), throw & 1 == 1
        part = size * bottom - whole * top
        kept = (part < top) & ~(negative & (size == 0))
        # These coins bring the weight to exp(-(whole + part / top)^2 / 2).
        once = np.ones_like(whole)
        for times, divisor, power in [(whole * (whole - 1), 2, 0), (whole, 1, 1), (once, 2, 2)]:
            for done in itertools.count():
                if not len(due := np.flatnonzero(kept & (times > done))):
                    break
                kept[due] = dice.decay(waiting[due], divisor, *[(part[due], top)] * power)
        noise[waiting] = np.where(negative, -size, size)
        waiting = waiting[~kept]
    return noise.reshape(len(members), width)


class _Dice:
    """A die for each address. It counts its own throws, so it depends on no other."""

    def __init__(self, stream: RandomStream, members: Ints, slots: Ints) -> None:
        self._stream, self._members, self._slots = stream, members, slots

    def throw(self, which: Ints, sides: int) -> Ints:
        slots = self._slots[which]
        self._slots[which] = slots + (1 << 32)
        values = (self._stream.words(self._members[which], slots) >> 2).view(np.int64)
        values //= WORD // 4 // sides
        if len(unfair := np.flatnonzero(values >= sides)):
            values[unfair] = self.throw(which[unfair], sides)
        return values

    def decay(self, which: Ints, divisor: int, *shares: tuple[Ints, int]) -> Flags:
        """True with chance exp(-p), where p is the product of `shares`, over `divisor`."""
        result, going = np.zeros(len(which), bool), np.arange(len(which))
        for step in itertools.count(1):
            if not len(going):
                break
            result[going] = step % 2
            if divisor * step > 1:
                going = going[self.throw(which[going], divisor * step) == 0]
            for wins, sides in shares:
                going = going[self.throw(which[going], sides) < wins[going]]
        return result


def loss_of(squares: int, delta: int) -> int:
    """The epsilon, at `delta`, of answers whose own epsilons' squares add up to `squares`.

    Each Renyi order gives a valid bound. The least is rounded up to whole millionths.
    """
    with localcontext(Context(prec=40)):
        rho = Decimal(squares) / (2 * UNIT**2)
        least = min(order * rho + offset for order, offset in _orders(delta))
        return max(math.floor(least * UNIT + Decimal("1e-9")), 0) + 1 if squares else 0


@functools.lru_cache(maxsize=16)
def epsilon_within(loss: int, delta: int, answers: int) -> int:
    """The greatest epsilon at which so many answers together lose at most (`loss`, `delta`)."""
    choices = range(1, GREATEST_EPSILON + 1)
    return bisect.bisect_right(choices, loss, key=lambda each: loss_of(answers * each**2, delta))


@functools.lru_cache(maxsize=16)
def _orders(delta: int) -> list[tuple[Decimal, Decimal]]:
    surprise = (Decimal(DELTA_UNIT) / delta).ln()
    orders = [1 + Decimal("1.1") ** power for power in range(-48, 130)]
    return [(a, (1 - 1 / a).ln() + (surprise - a.ln()) / (a - 1)) for a in orders]
