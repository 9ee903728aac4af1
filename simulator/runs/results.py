"""The record of one run, as `result.json` holds it. It is computed from the true graph."""

from __future__ import annotations

import functools
import math
import platform
from importlib.metadata import version
from typing import Any, TypeAlias, cast

from simulator.methods import METHODS
from simulator.metrics import Evaluator, Level
from simulator.runs.graph_summary import graph_summary
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import Synthesis

Result: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
NOTICE = "Computed from the true graph. This file is not private: do not share it as if it were."


class Scorer:
    """Measures the true graph once, then any number of releases against it. It can be pickled."""

    def __init__(self, input_graph: InputGraph, metrics: str) -> None:
        self.input_graph = input_graph
        self.evaluator = self.graph_summary = None
        if metrics != "none":
            edges, nodes = input_graph.graph.edges, input_graph.graph.nodes
            self.evaluator = Evaluator(edges, nodes, cast(Level, metrics), input_graph.labels)
            self.graph_summary = graph_summary(edges, self.evaluator.original.communities)

    def score(self, settings: RunOptions, synthesis: Synthesis) -> Result:
        edges, trust = synthesis.release.edges, METHODS[settings.method].trust
        result: Result = {
            "format_version": FORMAT_VERSION,
            "notice": NOTICE,
            "method": settings.method,
            "trust": trust,
            "nodes": self.input_graph.graph.nodes,
            "edges": len(edges),
            "seeded": settings.seed is not None,
            "private": settings.seed is None and trust != "none",
            "delta": synthesis.release.guarantee.delta,
            "protects": synthesis.release.guarantee.neighbours.value,
            **synthesis.figures,
            "metrics": {},
            "settings": settings.as_json(),
            "original": self.input_graph.description,
            "versions": versions(),
        }
        if self.evaluator is not None:
            scores = self.evaluator.evaluate(edges, synthesis.release.guarantee.epsilon).scores
            # JSON has no NaN, so a score that is undefined on this graph is left out.
            result["metrics"] = {k: float(v) for k, v in scores.items() if math.isfinite(v)}
            result["original_metrics"] = self.evaluator.baseline
            result["portraits"] = {
                "original": self.graph_summary,
                "synthetic": graph_summary(edges, self.evaluator.original.communities),
            }
        return result


@functools.cache
def versions() -> dict[str, str]:
    packages = ["ldpgraph", "numpy", "scipy", "numba", "networkit"]
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
