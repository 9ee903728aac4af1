"""Noise drawn with integers alone, from a keyed cryptographic stream.

Every draw has an address (member, layer, slot), so a member's noise does not depend on which
other members share its batch.

Tables hold 64-bit thresholds, which round toward more noise or by less than one part in 2^40.
Each mechanism first moves its parameter toward more noise by one part in 2^30, so the rounded
distribution is never less private than the stated one. docs/privacy.md has the argument.
"""

import functools
import hmac
import itertools
import math
from dataclasses import dataclass, field
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ldp_client.core.epsilon import UNIT
from ldp_common.arrays import Flags, Ints, Rows, ranges

WORD = 1 << 64
SLACK = 1 + Fraction(1, 1 << 30)
# A larger epsilon gets this one's noise, which is already next to none.
GREATEST_EPSILON = 30 * UNIT

_ONE = 1 << 192  # tables are worked out in fixed point, far finer than a word
_BASE = 256
_FAR = 1 << 50  # beyond any window or count, and short of overflow
_PREFIX_SHIFT = 52


@dataclass(frozen=True)
class RandomStream:
    """AES of an address: independent uniform words for anyone without the key."""

    key: bytes = field(repr=False)
    layer: int = 0

    def substream(self, number: int) -> RandomStream:
        """Coins independent of these and of every other stream, however deeply streams nest."""
        return RandomStream(hmac.digest(self.key, b"%d/%d" % (self.layer, number), "sha256"))

    def deeper(self) -> RandomStream:
        return RandomStream(self.key, self.layer + 1)

    def words(self, members: Ints, slots: Ints) -> Ints:
        blocks = np.empty((len(members), 2), "<u8")
        blocks[:, 0] = members | np.int64(self.layer << 32)
        blocks[:, 1] = slots
        # One block an address is counter mode with the counters written out.
        cipher = Cipher(algorithms.AES(self.key), modes.ECB()).encryptor()
        return np.frombuffer(cipher.update(blocks.reshape(-1).view(np.uint8).data), "<u8")[::2]

    def tosses(self, chance: Fraction, members: Ints, slots: Ints) -> Flags:
        """True with probability `chance`, rounded down."""
        return self.words(members, slots) < math.floor(chance * WORD)


class Geometric:
    """P(k) is proportional to ratio^k for every k >= 0: no tail is cut off.

    The base-256 digits of a geometric variable are independent, so a wide one is a low digit
    plus 256 times a narrower one. The narrowest reads a table and, on running off its end,
    starts again from there.
    """

    def __init__(self, ratio: Fraction) -> None:
        step = math.ceil(ratio * _ONE)
        survival = [_ONE]
        while len(survival) <= _BASE and survival[-1] >= _ONE >> 8:
            survival.append(-(-survival[-1] * step // _ONE))
        tail = survival[-1]
        self.higher = Geometric(Fraction(tail, _ONE)) if tail >= _ONE >> 8 else None
        if self.higher:
            survival = [(mass - tail) * _ONE // (_ONE - tail) for mass in survival[:-1]]
        # P(digit > j) in words, smallest first.
        self.thresholds = np.array([-(-mass * WORD // _ONE) for mass in survival[:0:-1]], np.uint64)
        # A word's leading bits nearly always settle its digit, which saves a search. -1 if not.
        firsts = np.arange(WORD >> _PREFIX_SHIFT, dtype=np.uint64) << _PREFIX_SHIFT
        most, least = self._search(firsts), self._search(firsts + ((1 << _PREFIX_SHIFT) - 1))
        self._digit_of_prefix = np.where(most == least, most, -1).astype(np.int16)

    def digits(self, words: Ints) -> Ints:
        """How many thresholds are above each word."""
        digits = self._digit_of_prefix.take((words >> _PREFIX_SHIFT).view(np.int64)).astype(int)
        unsettled = np.flatnonzero(digits < 0)
        digits[unsettled] = self._search(words[unsettled])
        return digits

    def sample(self, stream: RandomStream, members: Ints, slots: Ints) -> Ints:
        digits = self.digits(stream.words(members, slots))
        if self.higher:
            higher = self.higher.sample(stream.deeper(), members, slots)
            return digits + _BASE * np.minimum(higher, _FAR)
        again = np.flatnonzero(digits == len(self.thresholds))
        if len(again):
            digits[again] += self.sample(stream.deeper(), members[again], slots[again])
        return digits

    def _search(self, words: Ints) -> Ints:
        return len(self.thresholds) - self.thresholds.searchsorted(words, "right")


geometric = functools.lru_cache(maxsize=128)(Geometric)


@functools.lru_cache(maxsize=512)
def decay(epsilon: int) -> Fraction:
    """exp(-epsilon), rounded up."""
    return Fraction(Context(prec=50).exp(Decimal(f"-{min(epsilon, GREATEST_EPSILON)}e-6"))) * SLACK


def flip_chance(epsilon: int) -> Fraction:
    """How often randomised response lies: 1 / (1 + exp(epsilon)), rounded up."""
    return decay(epsilon) / (1 + decay(epsilon))


def two_sided_geometric(stream: RandomStream, epsilon: int, members: Ints, width: int) -> Ints:
    """`width` draws for each member, with P(k) proportional to exp(-epsilon |k|)."""
    address = np.repeat(members, width), np.tile(np.arange(width), len(members))
    one_side = geometric(decay(epsilon))
    noise = one_side.sample(stream.substream(0), *address) - one_side.sample(
        stream.substream(1), *address
    )
    return noise.reshape(len(members), width)


def scattered_ones(
    stream: RandomStream, chance: Fraction, members: Ints, lengths: Ints
) -> tuple[Ints, Ints]:
    """The (row, place) of each 1 in rows of given lengths, whose bits are 1 with this chance.

    Drawing the gaps between them takes time in proportion to the ones, not the places.
    """
    gap = geometric(1 - chance)
    expected = lengths * float(chance)
    draws = (expected + 2 * np.sqrt(expected)).astype(np.int64) + 1
    unfinished, reached = np.arange(len(members)), np.zeros(len(members), np.int64)
    rows, places = [], []
    for attempt in itertools.count():
        sizes = draws[unfinished]
        row = unfinished.repeat(sizes)
        gaps = gap.sample(stream, members[row], ranges(attempt * sizes, sizes))
        steps = Rows.of_sizes(np.minimum(gaps, lengths[row]) + 1, sizes)
        place = steps.running_sums() + reached[row] - 1
        inside = place < lengths[row]
        rows.append(row[inside])
        places.append(place[inside])
        reached[unfinished] = place[steps.offsets[1:] - 1] + 1
        unfinished = unfinished[reached[unfinished] < lengths[unfinished]]
        if not len(unfinished):
            break
    return np.concatenate(rows), np.concatenate(places)
