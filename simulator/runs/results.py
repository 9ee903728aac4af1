"""The record of one run, as `result.json` holds it. It is computed from the true graph."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.engine.release import Release
from ldp_server.export.release import among_joined, estimates
from ldp_server.graphs.edges import edge_keys
from simulator.fleets.population import Keys
from simulator.graph import Graph
from simulator.metrics import Evaluator, MetricsSpec, select_metrics
from simulator.runs.graph_summary import graph_summary
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.privacy import why_trial
from simulator.runs.synthesis import Synthesis, run_method
from simulator.versions import versions

type Result = dict[str, Any]

FORMAT_VERSION = 1
NOTICE = "Computed from the true graph. This file is not private: do not share it as if it were."


class Scorer:
    """Measures the true graph once, then any number of releases against it. It can be pickled."""

    def __init__(self, input_graph: InputGraph, metrics: MetricsSpec) -> None:
        self.input_graph, self.metrics = input_graph, select_metrics(metrics)
        self.evaluator = self.graph_summary = None
        if self.metrics.level != "none":
            self.evaluator = evaluator_of(input_graph, self.metrics)
            communities = self.evaluator.original.communities
            self.graph_summary = graph_summary(input_graph.graph.edges, communities)

    def score(
        self,
        settings: RunOptions,
        synthesis: Synthesis,
        references: Callable[[Scorer], Any] | None = None,
    ) -> Result:
        """A study covers those who joined it, so it is scored against the graph among them.

        `references` gives the reference lines' scores on that same graph.
        """
        joined, turnout = synthesis.joined, synthesis.figures["turnout"]
        names, release = among_joined(self.input_graph.graph.names, synthesis.release, joined)
        scorer = self if joined is None else Scorer(self.input_graph.among(joined), self.metrics)
        suspects = [] if release.suspects is None else release.suspects.tolist()
        trial = why_trial(settings, self.input_graph, turnout)
        return {
            "format_version": FORMAT_VERSION,
            "notice": NOTICE,
            "method": settings.method,
            "method_digest": settings.algorithm.digest,
            "trust": settings.algorithm.trust,
            "nodes": len(names),
            "edges": len(release.links),
            "seeded": settings.seed is not None,
            "private": trial is None,
            "why_not_private": trial,
            "delta": release.guarantee.delta,
            "epsilon_label": release.guarantee.label_epsilon or None,
            "protects": release.guarantee.neighbours.value,
            **synthesis.figures,
            "estimates": estimates(release, turnout),
            "suspects": [names[member] for member in suspects],
            **scorer._scores(settings, release),
            **({"reference_metrics": references(scorer)} if references else {}),
            "settings": settings.as_json(),
            "original": self.input_graph.description,
            "original_edges_joined": len(scorer.input_graph.graph.edges),
            "versions": versions(),
        }

    def _scores(self, settings: RunOptions, release: Release) -> Result:
        if self.evaluator is None:
            return {"metrics": {}}
        scores = self.evaluator.evaluate(
            release.edges,
            release.guarantee.epsilon,
            labels=release.labels if self.input_graph.public_labels is None else None,
            arcs=release.arcs,
            rerun=partial(self._rerun, settings),
        ).scores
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

    def _rerun(self, settings: RunOptions, edges: Ints) -> Ints:
        """The synthetic edges for another true graph on the same members, with other noise."""
        seed = None if settings.seed is None else Keys.of(settings.seed).seed("rerun")
        other = replace(self.input_graph, graph=Graph(self.input_graph.graph.names, edges))
        if (arcs := other.arcs) is not None:  # an edge that was added has no direction of its own
            stays = np.isin(edge_keys(np.sort(arcs, axis=1)), edge_keys(edges))
            added = edges[~np.isin(edge_keys(edges), edge_keys(self.input_graph.graph.edges))]
            other = replace(other, arcs=np.concatenate([arcs[stays], added]))
        plain = replace(settings, seed=seed, transport="memory", dropout=0)
        return run_method(other, plain).release.edges


def evaluator_of(truth: InputGraph, metrics: MetricsSpec) -> Evaluator:
    labels = truth.public_labels if truth.labels is None else truth.labels
    sides = None if truth.items is None else truth.items.astype(int)
    return Evaluator(
        truth.graph.edges,
        truth.graph.nodes,
        metrics,
        labels,
        names=truth.objects,
        arcs=truth.arcs,
        sides=sides,
    )
