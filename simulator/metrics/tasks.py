"""What a synthetic graph is worth for tasks on the original, and what it gives away."""

from __future__ import annotations

from ldp_common.arrays import Ints
from ldp_server.graphs.edges import adjacency
from simulator.metrics.influence import choose_seeds, spread
from simulator.metrics.prediction import LinkPrediction, NodeClassification
from simulator.metrics.risk import EdgeGuessing
from simulator.metrics.structure import Profile


class Tasks:
    """Draws the test sets once. `baseline` holds the original's own results."""

    def __init__(self, edges: Ints, original: Profile, labels: Ints | None) -> None:
        self._links = LinkPrediction(edges, original.nodes)
        self._classes = None if labels is None else NodeClassification(labels)
        self._guessing = EdgeGuessing(edges, original)
        self._matrix = adjacency(edges, original.nodes)
        self.baseline = self._perform(edges)[0]

    def scores(self, edges: Ints, synthetic: Profile, epsilon: float) -> dict[str, float]:
        results, seeds = self._perform(edges)
        scores = {"seed_quality": spread(self._matrix, seeds) / self.baseline["spread"]}
        for name, result in results.items():
            scores |= {name: result, f"{name}_error": abs(result - self.baseline[name])}
        return scores | self._guessing.scores(edges, synthetic, epsilon)

    def _perform(self, edges: Ints) -> tuple[dict[str, float], Ints]:
        matrix = adjacency(edges, self._matrix.shape[0])
        seeds = choose_seeds(matrix)
        results = {"spread": spread(matrix, seeds), "link_auroc": self._links.auroc(edges)}
        if self._classes:
            results["node_f1"] = self._classes.f1(edges)
        return results, seeds
