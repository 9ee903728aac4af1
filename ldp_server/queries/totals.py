"""Totals over members, with the error that noise and silent members add.

Those who reported are taken for a random sample of those who were asked.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ldp_common.arrays import Floats, Ints
from ldp_server.queries.answer import CONFIDENCE, Estimate

type Noise = float | Floats  # a variance, for all members or for each


@dataclass(frozen=True)
class Total:
    """An unbiased estimate. `doubt` is the variance of `variance`, which is estimated too."""

    value: float
    variance: float
    doubt: float = 0.0

    def __add__(self, other: Total) -> Total:
        """The sum of independent totals."""
        return Total(
            self.value + other.value, self.variance + other.variance, self.doubt + other.doubt
        )

    def __mul__(self, factor: float) -> Total:
        return Total(self.value * factor, self.variance * factor**2, self.doubt * factor**4)

    def __truediv__(self, divisor: float) -> Total:
        return self * (1 / divisor)

    @property
    def deviations(self) -> float:
        """Student's quantile, with Satterthwaite's freedom: it grows if a few hubs dominate."""
        freedom = 2 * self.variance**2 / self.doubt if self.doubt > 0 else math.inf
        return float(stdtrit(min(max(freedom, 1), 1e6), (1 + CONFIDENCE) / 2))

    def estimate(self, name: str, most: float) -> Estimate:
        """For a count from 0 to `most`. The interval is rounded outward to whole numbers.

        An impossible value moves into the range with its whole interval, which so never collapses.
        """
        value, reach = min(max(self.value, 0), most), self.deviations * math.sqrt(self.variance)
        low, high = np.floor(value - reach + 0.01), np.ceil(value + reach - 0.01)
        return Estimate(name, *np.clip([np.round(value), low, high], 0.0, float(most)).tolist())


UNKNOWN = Total(0.0, math.inf)


def most_precise(*totals: Total) -> Total:
    return min(totals, key=lambda total: total.variance)


def total_of(values: Floats | Ints, noise: Noise, asked: int) -> Total:
    """The sum over `asked` members, from some whose values have noise of this variance."""
    return scoped_total((values, noise), (values, noise), asked, 1)


def scoped_total(
    own: tuple[Floats | Ints, Noise], whole: tuple[Floats | Ints, Noise], asked: int, covered: float
) -> Total:
    """The same, where only the `covered` share of members was in the question's scope.

    A member who is silent takes away its `own` value. One who is out of scope also takes its part
    of the others' values, and `whole` is the sum of the two.
    """
    values, noise = own
    if (reported := len(values)) < min(asked, 2):
        return UNKNOWN
    total = Total(float(values.sum()), float(np.broadcast_to(noise, reported).sum()))
    total += sampling_error(*own, reported / asked / covered) + sampling_error(*whole, covered)
    return total * (asked / reported)


def sampling_error(
    values: Floats | Ints, noise: Noise, share: float, about: float | None = None
) -> Total:
    """How the sum of `values` varies with which `share` of the members gave them."""
    if share > 1 - 1e-12:
        return Total(0.0, 0.0)
    count = len(values)
    squares = np.square(values - (values.mean() if about is None else about)) * count / (count - 1)
    # Equal values do not prove that the silent are the same, so some spread is always allowed.
    spread = max(squares.sum() - count * float(np.mean(noise)), 1 / (1 - share))
    # A small sample understates its own tails, so they are taken to be at least normal.
    doubt = max(count * squares.var(), 2 * max(squares.sum(), spread) ** 2 / (count - 1))
    return Total(0.0, (1 - share) * spread, (1 - share) ** 2 * doubt)


def ratio_estimate(
    name: str,
    parts: Floats,
    covariance: Floats,
    by_member: Floats | None = None,
    share: float = 1.0,
    least: float = 0.0,
    deviations: float = Total(0.0, 1.0).deviations,
) -> Estimate:
    """Fieller's interval, for a ratio from `least` to 1: each r at which top - r bottom could be 0.

    Where only a `share` of the members reported, `by_member` is what each adds to the two `parts`.
    """
    top, bottom = parts.tolist()
    value = min(max(top / bottom, least), 1.0) if bottom > 1e-6 else 0.0
    if by_member is not None and share < 1:
        sampling = sampling_error([1, -value] @ by_member, 0, share)
        noise = Total(0.0, float([1, -value] @ covariance @ [1, -value]))
        deviations = (sampling + noise).deviations
        covariance = covariance + (1 - share) * by_member.shape[1] * np.cov(by_member)
        covariance[0, 0] += 1
    # As for a count, an impossible ratio moves into the range with its whole interval.
    moved = np.array([value * bottom, bottom])
    (c, b), (_, a) = np.outer(moved, moved) - deviations**2 * covariance
    if not (bottom > 1e-6 and a > 0):
        return Estimate(name, value, least, 1.0)
    reach = math.sqrt(max(b * b - a * c, 0))
    low, high = min((b - reach) / a, value), max((b + reach) / a, value)
    return Estimate(name, value, float(max(low, least)), float(min(high, 1.0)))
