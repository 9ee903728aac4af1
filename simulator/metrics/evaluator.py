"""Scores any number of synthetic graphs against one original."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, TypeAlias, get_args

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from simulator.metrics.agreement import adjusted_rand
from simulator.metrics.structure import Profile, errors, profile
from simulator.metrics.table import METRICS

Level: TypeAlias = Literal["structure", "all"]

MOST_TASK_NODES = 500_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    scores: dict[str, float]  # keyed and ordered as in `METRICS`
    profile: Profile


def check_level(level: str, nodes: int) -> None:
    """Refuse at once a level that cannot be measured here, so that no study is run in vain."""
    if level not in get_args(Level):
        raise InputError(f"the metrics level must be 'structure' or 'all', not {level!r}")
    if level == "all" and nodes > MOST_TASK_NODES:
        raise InputError(
            f"the task metrics take at most {MOST_TASK_NODES:,} nodes, not {nodes:,}: "
            "use the structural metrics"
        )
    if level == "all" and not find_spec("torch"):
        raise InputError(
            "the task metrics need PyTorch (the extra `learn`): install it with `pip install torch`"
        )


class Evaluator:
    """Measures the original once, and can be pickled. `labels` is -1 where unknown.

    `original` is the original's profile, and `baseline` its own result on each task.
    """

    def __init__(
        self, edges: Ints, nodes: int, level: Level = "structure", labels: Ints | None = None
    ) -> None:
        check_level(level, nodes)
        self._labels = None if labels is None else _classes(labels, nodes)
        self.original = profile(edges, nodes)
        self.baseline = self._label_scores(self.original)
        self._tasks = None
        if level == "all":
            from simulator.metrics.tasks import Tasks  # late, as it loads Numba

            self._tasks = Tasks(edges, self.original, self._labels)
            self.baseline |= self._tasks.baseline

    def evaluate(self, synthetic_edges: Ints, epsilon: float) -> Evaluation:
        """`epsilon` is the whole loss for one edge: infinite for a method with no privacy."""
        if not epsilon >= 0:
            raise InputError(f"epsilon must be zero or more, not {epsilon}")
        synthetic = profile(synthetic_edges, self.original.nodes)
        scores = errors(self.original, synthetic) | self._label_scores(synthetic)
        if self._tasks:
            scores |= self._tasks.scores(synthetic_edges, synthetic, epsilon)
        return Evaluation({name: scores[name] for name in METRICS if name in scores}, synthetic)

    def _label_scores(self, graph: Profile) -> dict[str, float]:
        if self._labels is None:
            return {}
        known = self._labels >= 0
        return {"label_ari": adjusted_rand(self._labels[known], graph.communities[known])}


def _classes(labels: Ints, nodes: int) -> Ints:
    """The labels renumbered from 0 without gaps."""
    if len(labels) != nodes:
        raise InputError(f"there are {len(labels):,} labels for {nodes:,} nodes")
    classes, known = np.full(nodes, -1), labels >= 0
    classes[known] = np.unique(labels[known], return_inverse=True)[1]
    if classes.max(initial=0) < 1:
        raise InputError("the labels must put nodes in at least two classes")
    return classes
