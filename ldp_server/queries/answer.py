"""What a query returns, and how a release carries it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ldp_client.core.epsilon import DELTA_UNIT
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """The interval from `low` to `high` holds the true value with probability `CONFIDENCE`."""

    name: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Answer:
    estimates: list[Estimate]
    epsilon_edge: float
    epsilon_device: float
    delta: float
    asked: int
    reported: int

    @classmethod
    def of(cls, release: Release, epsilon_device: float, asked: int, reported: int) -> Answer:
        assert release.statistics is not None
        estimates = [Estimate(*row) for row in release.statistics.tolist()]
        stated = release.guarantee
        return cls(estimates, stated.epsilon, epsilon_device, stated.delta, asked, reported)

    def __getitem__(self, name: str) -> Estimate:
        return {estimate.name: estimate for estimate in self.estimates}[name]

    def as_json(self) -> dict[str, object]:
        estimates = [estimate._asdict() for estimate in self.estimates]
        return {"format_version": 1, "confidence": CONFIDENCE, **vars(self), "estimates": estimates}

    def describe(self) -> str:
        width = max(len(estimate.name) for estimate in self.estimates)
        lines = [
            f"{name:<{width}}  {_shown(value):>11}  ({_shown(low)} to {_shown(high)})"
            for name, value, low, high in self.estimates
        ]
        delta = f", with delta {self.delta:g}" if self.delta else ""
        lines.append(
            f"{CONFIDENCE:.0%} intervals, from {self.reported:,} of {self.asked:,} members. "
            f"Epsilon {self.epsilon_edge:g} for an edge and {self.epsilon_device:g} for a "
            f"device{delta}."
        )
        if self.reported < self.asked:
            lines.append(
                "The figures are scaled up to all members. The intervals hold only if who stayed "
                "silent has nothing to do with their contacts."
            )
        return "\n".join(lines)


def release_of(estimates: Sequence[Estimate], setting: Setting) -> Release:
    width = max(len(estimate.name) for estimate in estimates)
    columns = list(zip(Estimate._fields, [f"U{width}", "f8", "f8", "f8"], strict=True))
    guarantee = Guarantee(setting.loss, setting.delta / DELTA_UNIT)
    table = np.array(list(map(tuple, estimates)), columns)
    return Release(guarantee, np.zeros((0, 2), np.int32), statistics=table)


def _shown(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
