"""Statistics of an experiment's rows: means with intervals, winners and matching epsilons."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

lazy from scipy.special import stdtrit

from simulator.experiments.rows import CELL, FIGURES, Row, score_names
from simulator.metrics import METRICS

CONFIDENCE = 0.95
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class MeanInterval:
    """A mean over trials, the variance of that mean, and the range that the value can take."""

    mean: float
    variance: float = 0.0
    trials: int = 1
    bounds: tuple[float, float] = UNBOUNDED

    @classmethod
    def of(cls, values: Sequence[float], bounds: tuple[float, float] = UNBOUNDED) -> MeanInterval:
        variance = statistics.variance(values) / len(values) if len(values) > 1 else 0
        return cls(statistics.fmean(values), variance, len(values), bounds)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's interval, cut to the bounds.

        One trial, or a few that happen to agree, say nothing of the spread, and give none.
        """
        if not self.variance:
            return None
        margin, (least, most) = _margin(self.variance, self.trials - 1), self.bounds
        low, high = max(self.mean - margin, least), min(self.mean + margin, most)
        return (low, high) if low < high else None

    def is_apart_from(self, other: MeanInterval) -> bool:
        """By Welch's test or, where neither varies, by the exact permutation test."""
        if self.trials == 1 or other.trials == 1:
            return False
        gap, variance = abs(self.mean - other.mean), self.variance + other.variance
        if not variance:
            orders = math.comb(self.trials + other.trials, self.trials)
            return gap > 0 and orders > 2 / (1 - CONFIDENCE)
        freedom = 1 / sum(
            (one.variance / variance) ** 2 / (one.trials - 1) for one in (self, other)
        )
        return gap > _margin(variance, freedom)


def _margin(variance: float, freedom: float) -> float:
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(variance)


def estimate_of(rows: Iterable[Row], column: str) -> MeanInterval | None:
    values = [row[column] for row in rows if row.get(column) is not None]
    if column == "modularity_kept":  # it passes 1 only by beating Louvain on the true graph
        bounds = (-0.5, 1 if max(values, default=0) <= 1 else math.inf)
    elif column in METRICS:
        bounds = METRICS[column].bounds
    else:
        bounds = (0, 1 if column == "turnout" else math.inf) if column in FIGURES else UNBOUNDED
    return MeanInterval.of(values, bounds) if values else None


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    """The rows that agree in `columns`, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(row.get, columns))].append(row)
    return groups


def summary_of(rows: Sequence[Row]) -> list[Row]:
    """One row for each cell of the grid, with the mean and interval of each score and cost."""
    finished = [row for row in rows if row["status"] == "ok"]
    columns = [*score_names(rows), *(name for name in FIGURES if any(name in r for r in rows))]
    summary = []
    for cell, trials in grouped(finished, *CELL).items():
        row = dict(zip(CELL, cell, strict=True)) | {"trials": len(trials)}
        for column in columns:
            estimate = estimate_of(trials, column)
            low, high = (estimate and estimate.interval) or (None, None)
            row |= {column: estimate and estimate.mean}
            row |= {f"{column}_low": low, f"{column}_high": high}
        summary.append(row)
    return summary


type Curve = Mapping[float, MeanInterval]


def curves(rows: Iterable[Row], value: str, along: str) -> dict[str, Curve]:
    """For each method that has the column `value`, its estimates along the column `along`."""
    found: dict[str, dict[float, MeanInterval]] = defaultdict(dict)
    for (method, x), trials in grouped(rows, "method", along).items():
        if estimate := estimate_of(trials, value):
            found[method][x] = estimate
    return {method: dict(sorted(curve.items())) for method, curve in found.items()}


def with_trust(rows: Iterable[Row], *trusts: str) -> list[Row]:
    return [row for row in rows if row["trust"] in trusts]


def reference_levels(rows: Iterable[Row], metric: str) -> dict[str, float]:
    """A reference line spends no budget, so its trials are pooled."""
    pooled = curves(with_trust(rows, "none"), metric, "nodes")
    return {method: next(iter(curve.values())).mean for method, curve in pooled.items()}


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
    local, central = (curves(with_trust(rows, t), metric, "epsilon") for t in ("local", "central"))

    def match(curve: Curve, epsilon: float, target: MeanInterval) -> Match:
        close = epsilon in curve and not curve[epsilon].is_apart_from(target)
        return replace(matching_epsilon(curve, target, metric), close=close)

    return {
        (name, rival): {epsilon: match(curve, epsilon, target) for epsilon, target in goal.items()}
        for name, curve in local.items()
        for rival, goal in central.items()
    }


def _loss(metric: str, estimate: MeanInterval) -> float:
    return estimate.mean if METRICS[metric].better == "lower" else -estimate.mean
