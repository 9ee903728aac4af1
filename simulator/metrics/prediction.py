"""Link prediction and node classification: trained on any graph, tested on the original's truth."""

from functools import partial

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_common.errors import InputError
from simulator.metrics.agreement import auroc, macro_f1
from simulator.metrics.pairs import absent_pairs, without
lazy from simulator.metrics.gcn import class_scores, embed_for_links  # PyTorch is optional

PARTS = 10  # one part tests, one validates and the rest train
BATCH = 8192  # edges an epoch


class LinkPrediction:
    """The test pairs are a tenth of the original's edges, and as many of its other pairs."""

    def __init__(self, edges: Ints, nodes: int) -> None:
        if min(len(edges), nodes * (nodes - 1) // 2 - len(edges)) < max(PARTS, len(edges) / 100):
            raise InputError(
                f"link prediction needs at least {PARTS} edges and {PARTS} unlinked pairs, "
                "in a graph that is not nearly complete: use the structural metrics"
            )
        rng = np.random.default_rng(0)
        self.nodes = nodes
        self.test_edges = rng.permutation(edges)[: len(edges) // PARTS]
        self.test_others = absent_pairs(nodes, len(self.test_edges), edges, rng)

    def auroc(self, edges: Ints) -> float:
        """Of a model that is shown `edges` and no test pair, as an edge or as a non-edge."""
        rng = np.random.default_rng(1)
        test_pairs = np.concatenate([self.test_edges, self.test_others])
        shown = rng.permutation(without(edges, test_pairs))
        # Validation uses the given graph too: whoever holds a synthetic graph has no other.
        valid_edges, training = np.split(shown, [len(shown) // (PARTS - 1)])
        taken = np.concatenate([shown, test_pairs])
        valid_others = absent_pairs(self.nodes, len(valid_edges), taken, rng)
        others = absent_pairs(self.nodes, 10 * len(training), taken, rng)
        if not len(others):  # no edges, or nothing else: there is nothing to learn
            return 0.5

        def next_batch() -> tuple[Ints, Ints]:
            return rng.choice(training, size), rng.choice(others, size)

        def quality(vectors: Floats) -> float:
            return _link_auroc(vectors, valid_edges[:BATCH], valid_others[:BATCH])

        size = min(BATCH, len(training))
        vectors = embed_for_links(training, self.nodes, next_batch, quality)
        return _link_auroc(vectors, self.test_edges, self.test_others)


class NodeClassification:
    """Splits the labelled nodes once, so that every graph is tested on the same ones."""

    def __init__(self, labels: Ints) -> None:
        known = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))
        if len(known) < PARTS:
            raise InputError(
                f"node classification needs at least {PARTS} labelled nodes, not {len(known)}"
            )
        part = len(known) // PARTS
        self.test, self.valid, self.taught = np.split(known, [part, 2 * part])
        self.labels = labels

    def f1(self, edges: Ints) -> float:
        def f1_on(nodes: Ints, scores: Floats) -> float:
            return macro_f1(self.labels[nodes], scores[nodes].argmax(axis=1))

        scores = class_scores(edges, self.labels, self.taught, partial(f1_on, self.valid))
        return f1_on(self.test, scores)


def _link_auroc(vectors: Floats, edges: Ints, others: Ints) -> float:
    def scores(pairs: Ints) -> Floats:
        return np.einsum("ij,ij->i", vectors[pairs[:, 0]], vectors[pairs[:, 1]])

    return auroc(scores(edges), scores(others))
