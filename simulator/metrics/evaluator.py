"""Scores any number of synthetic graphs against one original."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from ldp_client.arrays import Ints
from ldp_client.errors import InputError
from simulator.metrics.agreement import adjusted_rand
from simulator.metrics.structure import Profile, errors, profile

Level: TypeAlias = Literal["structure", "all"]


@dataclass(frozen=True, eq=False)
class Evaluation:
    scores: dict[str, float]  # keyed as in `METRICS`
    profile: Profile


class Evaluator:
    """Measures the original once, and can be pickled. `labels` is -1 where unknown."""

    def __init__(
        self, edges: Ints, nodes: int, level: Level = "structure", labels: Ints | None = None
    ) -> None:
        if level not in get_args(Level):
            raise InputError(f"the metrics level must be 'structure' or 'all', not {level!r}")
        self.original = profile(edges, nodes)
        self._labels = labels

    def evaluate(self, synthetic_edges: Ints, epsilon: float) -> Evaluation:
        synthetic = profile(synthetic_edges, self.original.nodes)
        scores = errors(self.original, synthetic)
        if self._labels is not None:
            known = self._labels >= 0
            scores["label_ari"] = adjusted_rand(self._labels[known], synthetic.communities[known])
        return Evaluation(scores, synthetic)
