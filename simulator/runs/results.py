"""The record of one run, as `result.json` holds it. It is computed from the true graph."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np

from ldp_common.arrays import Flags
from ldp_server.engine.release import Release
from ldp_server.export.release import among_joined, estimates
from simulator.graph import Graph
from simulator.metrics import Evaluator, Level
from simulator.runs.graph_summary import graph_summary
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.privacy import why_trial
from simulator.runs.synthesis import Synthesis
from simulator.versions import versions

Result: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
NOTICE = "Computed from the true graph. This file is not private: do not share it as if it were."


class Scorer:
    """Measures the true graph once, then any number of releases against it. It can be pickled."""

    def __init__(self, input_graph: InputGraph, metrics: str) -> None:
        self.input_graph, self.metrics = input_graph, metrics
        self.evaluator = self.graph_summary = None
        if metrics != "none":
            edges, nodes = input_graph.graph.edges, input_graph.graph.nodes
            self.evaluator = Evaluator(edges, nodes, cast(Level, metrics), input_graph.labels)
            self.graph_summary = graph_summary(edges, self.evaluator.original.communities)

    def score(self, settings: RunOptions, synthesis: Synthesis) -> Result:
        """A study covers those who joined it, so it is scored against the graph among them."""
        joined, turnout = synthesis.joined, synthesis.figures["turnout"]
        names, release = among_joined(self.input_graph.graph.names, synthesis.release, joined)
        scorer = self if joined is None else Scorer(_among(self.input_graph, joined), self.metrics)
        suspects = [] if release.suspects is None else release.suspects.tolist()
        trial = why_trial(settings, self.input_graph, turnout)
        return {
            "format_version": FORMAT_VERSION,
            "notice": NOTICE,
            "method": settings.method,
            "method_digest": settings.algorithm.digest,
            "trust": settings.algorithm.trust,
            "nodes": len(names),
            "edges": len(release.edges),
            "seeded": settings.seed is not None,
            "private": trial is None,
            "why_not_private": trial,
            "delta": release.guarantee.delta,
            "protects": release.guarantee.neighbours.value,
            **synthesis.figures,
            "estimates": estimates(release, turnout),
            "suspects": [names[member] for member in suspects],
            **scorer._scores(release),
            "settings": settings.as_json(),
            "original": self.input_graph.description,
            "original_edges_joined": len(scorer.input_graph.graph.edges),
            "versions": versions(),
        }

    def _scores(self, release: Release) -> Result:
        if self.evaluator is None:
            return {"metrics": {}}
        scores = self.evaluator.evaluate(release.edges, release.guarantee.epsilon).scores
        return {
            # JSON has no NaN, so a score that is undefined on this graph is left out.
            "metrics": {
                name: float(score) for name, score in scores.items() if math.isfinite(score)
            },
            "original_metrics": self.evaluator.baseline,
            "portraits": {
                "original": self.graph_summary,
                "synthetic": graph_summary(release.edges, self.evaluator.original.communities),
            },
        }


def _among(whole: InputGraph, kept: Flags) -> InputGraph:
    edges = (np.cumsum(kept) - 1)[whole.graph.edges[kept[whole.graph.edges].all(axis=1)]]
    return replace(
        whole,
        graph=Graph([whole.graph.names[member] for member in np.flatnonzero(kept)], edges),
        labels=None if whole.labels is None else whole.labels[kept],
        public_labels=None if whole.public_labels is None else whole.public_labels[kept],
        originals=None,
    )
