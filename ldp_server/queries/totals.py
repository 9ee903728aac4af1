"""Totals over members, with the error that noise and silent members add.

Those who reported are taken for a random sample of those who were asked.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ldp_client.core.gaussian import epsilon_within
from ldp_client.core.questions import Counts
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.queries.answer import CONFIDENCE, Estimate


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

    @property
    def deviations(self) -> float:
        """Student's quantile, with Satterthwaite's freedom: it grows if a few hubs dominate."""
        freedom = 2 * self.variance**2 / self.doubt if self.doubt else math.inf
        return float(stdtrit(min(max(freedom, 1), 1e6), (1 + CONFIDENCE) / 2))

    def estimate(self, name: str, most: float) -> Estimate:
        """For a count from 0 to `most`. The interval is rounded outward to whole numbers."""
        reach = self.deviations * math.sqrt(self.variance)
        low, high = np.floor(self.value - reach + 0.01), np.ceil(self.value + reach - 0.01)
        return Estimate(name, *(np.clip([round(self.value), low, high], 0, most) + 0.0).tolist())


UNKNOWN = Total(0.0, math.inf)


def total_of(values: Floats | Ints, noise: float, asked: int) -> Total:
    """The sum over `asked` members, from some who each add noise of variance `noise`."""
    reported = len(values)
    if reported < min(asked, 2):
        return UNKNOWN
    total = Total(float(values.sum()), reported * noise)
    if reported < asked:
        total += sampling_error(values, noise, reported / asked)
    return total * (asked / reported)


def sampling_error(values: Floats | Ints, noise: float, share: float) -> Total:
    """How the sum of `values` varies with which `share` of the members gave them."""
    count = len(values)
    squares = np.square(values - values.mean()) * count / (count - 1)
    spread = max(squares.sum() - count * noise, 0)
    # A small sample understates its own tails, so they are taken to be at least normal.
    doubt = max(count * squares.var(), 2 * squares.sum() ** 2 / (count - 1))
    return Total(0.0, (1 - share) * spread, (1 - share) ** 2 * doubt)


def counts_question(setting: Setting, groups: Ints) -> Counts:
    """Both ends of an edge count it, so they share its budget."""
    delta = setting.delta
    epsilon = epsilon_within(setting.epsilon, delta, 2) if delta else setting.epsilon // 2
    return Counts(epsilon=epsilon, asked=groups >= 0, groups=groups, gaussian=bool(delta))
