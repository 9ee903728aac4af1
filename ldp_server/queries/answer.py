"""What a query returns, and how a release carries it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ldp_client.core.epsilon import DELTA_UNIT, UNIT
from ldp_client.core.questions import Study
from ldp_common.arrays import Ints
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
    contradicted: int  # members who reported, and were left out as liars
    epsilon_edge_total: float  # what this and all earlier questions may have cost an edge
    delta_total: float  # the sum of their deltas, which goes with that
    trial: str | None = None  # why it is not private, and how to make it so

    @classmethod
    def of(
        cls,
        release: Release,
        epsilon_device: float,
        asked: int,
        reported: int,
        studies: Sequence[Study] = (),
    ) -> Answer:
        """`studies` are all that these members have been asked, with this one."""
        assert release.statistics is not None
        estimates = [Estimate(*row) for row in release.statistics.tolist()]
        stated, liars = release.guarantee, 0 if release.suspects is None else len(release.suspects)
        losses = stated.epsilon, epsilon_device, stated.delta
        totals = total_loss(studies) if studies else (stated.epsilon, stated.delta)
        return cls(estimates, *losses, asked, reported, liars, *totals)

    @property
    def private(self) -> bool:
        return self.trial is None

    def __getitem__(self, name: str) -> Estimate:
        return {estimate.name: estimate for estimate in self.estimates}[name]

    def as_json(self) -> dict[str, object]:
        estimates = [estimate._asdict() for estimate in self.estimates]
        fields = vars(self) | {"estimates": estimates, "private": self.private}
        return {"format_version": 1, "confidence": CONFIDENCE, **fields}

    def describe(self) -> str:
        width = max(len(estimate.name) for estimate in self.estimates)
        lines = [
            f"{name:<{width}}  {_shown(value):>11}  ({_shown(low)} to {_shown(high)})"
            for name, value, low, high in self.estimates
        ]
        lines.append(
            f"{CONFIDENCE:.0%} intervals, from {self.reported:,} of {self.asked:,} members. "
            f"Epsilon {self.epsilon_edge:g} for an edge and {self.epsilon_device:g} for a "
            f"device{with_delta(self.delta)}."
        )
        if self.epsilon_edge_total > self.epsilon_edge:
            lost = f"{self.epsilon_edge_total:g}{with_delta(self.delta_total)}"
            lines.append(f"With what was asked before, an edge has lost {lost}.")
        if self.contradicted:
            lines.append(
                f"Members left out because other reports contradict theirs: {self.contradicted:,}."
            )
        if self.reported < self.asked:
            lines.append(
                "The figures are scaled up to all members. The intervals hold only if who stayed "
                "silent has nothing to do with their contacts."
            )
        return "\n".join(lines + ["This is a trial, and is not private."] * (not self.private))


def total_loss(studies: Sequence[Study]) -> tuple[float, float]:
    """The epsilon and delta of one edge. In a directed study, an edge can be two arcs."""
    epsilon = sum(study.epsilon_edge * (1 + study.directed) for study in studies)
    return epsilon / UNIT, sum(study.delta for study in studies) / DELTA_UNIT


def with_delta(delta: float) -> str:
    return f", with delta {delta:g}" if delta else ""


def turnout(rounds: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The members asked, and those who gave every report, from the same counts for each round.

    Round 1 asks everyone, and no round asks a member who was silent in an earlier one.
    """
    return rounds[0][0], rounds[0][0] - sum(asked - reported for asked, reported in rounds)


def release_of(
    estimates: Sequence[Estimate], setting: Setting, liars: Ints | None = None
) -> Release:
    width = max(len(estimate.name) for estimate in estimates)
    columns = list(zip(Estimate._fields, [f"U{width}", "f8", "f8", "f8"], strict=True))
    guarantee = Guarantee(setting.loss, setting.delta / DELTA_UNIT)
    table = np.array(list(map(tuple, estimates)), columns)
    return Release(guarantee, np.zeros((0, 2), np.int32), suspects=liars, statistics=table)


def _shown(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
