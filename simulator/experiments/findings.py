"""What the rows say: means with intervals, winners, matching epsilons and growth rates."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from simulator.experiments.table import Row
from simulator.methods import METHODS
from simulator.metrics import METRICS

CONFIDENCE = 0.95


@dataclass(frozen=True)
class MeanInterval:
    """A mean over trials, and the variance of that mean. One trial says nothing of the spread."""

    mean: float
    variance: float = 0.0
    trials: int = 1

    @classmethod
    def of(cls, values: Sequence[float]) -> MeanInterval:
        if len(values) == 1:
            return cls(values[0])
        return cls(statistics.fmean(values), statistics.variance(values) / len(values), len(values))

    @property
    def margin(self) -> float | None:
        """Half of the width of Student's interval."""
        return None if self.trials == 1 else _margin(self.variance, self.trials - 1)

    def is_apart_from(self, other: MeanInterval) -> bool:
        """By Welch's test."""
        if self.trials == 1 or other.trials == 1:
            return False
        gap, variance = abs(self.mean - other.mean), self.variance + other.variance
        if not variance:
            return gap > 0
        freedom = 1 / sum(
            (one.variance / variance) ** 2 / (one.trials - 1) for one in (self, other)
        )
        return gap > _margin(variance, freedom)


def _margin(variance: float, freedom: float) -> float:
    from scipy.special import stdtrit  # late, as the report of one run has no intervals

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(variance)


Curve: TypeAlias = Mapping[float, MeanInterval]


def curves(rows: Iterable[Row], value: str, along: str) -> dict[str, Curve]:
    """For each method that has the column `value`, its estimates along the column `along`."""
    samples: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.get(value) is not None:
            samples[row["method"]][row[along]].append(row[value])
    return {
        method: {x: MeanInterval.of(points[x]) for x in sorted(points)}
        for method, points in samples.items()
    }


def with_trust(rows: Iterable[Row], *trusts: str) -> list[Row]:
    return [row for row in rows if row["trust"] in trusts]


def reference_levels(rows: Iterable[Row], metric: str) -> dict[str, float]:
    """A reference line spends no budget, so its trials are pooled."""
    pooled = curves(with_trust(rows, "none"), metric, "nodes")
    return {method: next(iter(curve.values())).mean for method, curve in pooled.items()}


def metrics_in(rows: Sequence[Row], *groups: str) -> list[str]:
    found = [name for name in METRICS if any(name in row for row in rows)]
    return [name for name in found if METRICS[name].group in groups]


@dataclass(frozen=True)
class Winner:
    """`close` is set if there is a rival that the trials cannot tell from it."""

    method: str
    estimate: MeanInterval
    close: bool


def winners(rows: Iterable[Row], metric: str) -> dict[float, Winner]:
    """The best method at each epsilon."""
    entrants: dict[float, dict[str, MeanInterval]] = defaultdict(dict)
    for method, curve in curves(rows, metric, "epsilon").items():
        for epsilon, estimate in curve.items():
            entrants[epsilon][method] = estimate
    found = {}
    for epsilon, field in sorted(entrants.items()):
        ranked = sorted(field.items(), key=lambda entry: _loss(metric, entry[1]))
        (method, best), rivals = ranked[0], ranked[1:]
        close = not all(best.is_apart_from(rival) for _, rival in rivals)
        found[epsilon] = Winner(method, best, close)
    return found


@dataclass(frozen=True)
class Match:
    """The epsilon that a method needs. Outside the range that was tried it is only a bound.

    `close` is set if, at its rival's own epsilon, the trials cannot tell the two apart.
    """

    epsilon: float
    relation: Literal["at most", "about", "over"]
    close: bool = False

    def __str__(self) -> str:
        digits = 2 if self.relation == "about" else 6
        return f"{self.relation} {float(f'{self.epsilon:.{digits}g}'):g}"


def matching_epsilon(curve: Curve, target: MeanInterval, metric: str) -> Match:
    """Where the curve comes to stay as good as `target`, interpolated in log epsilon."""
    epsilons = sorted(curve)
    gaps = [_loss(metric, curve[epsilon]) - _loss(metric, target) for epsilon in epsilons]
    behind = max((index for index, gap in enumerate(gaps) if gap > 0), default=None)
    if behind is None:
        return Match(epsilons[0], "at most")
    if behind == len(epsilons) - 1:
        return Match(epsilons[-1], "over")
    share = gaps[behind] / (gaps[behind] - gaps[behind + 1])
    return Match(epsilons[behind] ** (1 - share) * epsilons[behind + 1] ** share, "about")


def matches(rows: Sequence[Row], metric: str) -> dict[tuple[str, str], dict[float, Match]]:
    """For each local and central pair, what the local one needs at each central epsilon."""
    found = curves(with_trust(rows, "local", "central"), metric, "epsilon")

    def match(curve: Curve, epsilon: float, target: MeanInterval) -> Match:
        close = epsilon in curve and not curve[epsilon].is_apart_from(target)
        return replace(matching_epsilon(curve, target, metric), close=close)

    return {
        (local, central): {
            epsilon: match(found[local], epsilon, target)
            for epsilon, target in found[central].items()
        }
        for local in found
        for central in found
        if (METHODS[local].trust, METHODS[central].trust) == ("local", "central")
    }


def growth_rate(curve: Curve) -> float | None:
    """The `b` of the least-squares fit of `a * n^b` in logarithms, given two points or more."""
    points = [(math.log(n), math.log(value.mean)) for n, value in curve.items()]
    if len(points) < 2:
        return None
    return statistics.linear_regression(*zip(*points, strict=True)).slope


def _loss(metric: str, estimate: MeanInterval) -> float:
    return estimate.mean if METRICS[metric].better == "lower" else -estimate.mean
