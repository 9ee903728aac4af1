"""What a synthetic graph is worth for spreading influence, and for predicting links and labels."""

from ldp_common.arrays import Ints
from ldp_server.graphs.edges import adjacency
from simulator.metrics.agreement import classes_of
from simulator.metrics.influence import choose_seeds, spread
from simulator.metrics.prediction import PARTS, LinkPrediction, NodeClassification
from simulator.metrics.structure import Measured, Scores


class Tasks:
    """Draws the test sets once. `baseline` holds the original's own results."""

    def __init__(self, original: Measured) -> None:
        edges, nodes = original.profile.edges, original.profile.nodes
        self._links, self._matrix = LinkPrediction(edges, nodes), adjacency(edges, nodes)
        self.baseline = self._perform(original)[0]

    def __call__(self, original: Measured, synthetic: Measured) -> Scores:
        results, seeds = self._perform(synthetic)
        scores = {"seed_quality": spread(self._matrix, seeds) / self.baseline["spread"]}
        for name in results.keys() & self.baseline.keys():
            error = abs(results[name] - self.baseline[name])
            scores |= {name: results[name], f"{name}_error": error}
        return scores

    def _perform(self, graph: Measured) -> tuple[Scores, Ints]:
        edges, labels, results = graph.profile.edges, graph.labels, {}
        # Too few true labels are the user's mistake. Too few released ones only lose a score.
        if labels is not None and (graph.released_labels is None or (labels >= 0).sum() >= PARTS):
            results["node_f1"] = NodeClassification(classes_of(labels)).f1(edges)
        matrix = adjacency(edges, graph.profile.nodes)
        seeds = choose_seeds(matrix)
        results |= {"spread": spread(matrix, seeds), "link_auroc": self._links.auroc(edges)}
        return results, seeds
