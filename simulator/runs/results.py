"""The record of one run, as `result.json` holds it. It is computed from the true graph."""

from __future__ import annotations

import functools
import math
import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, TypeAlias, cast

from simulator.methods import METHODS
from simulator.metrics import Evaluator, Level
from simulator.runs.portraits import portrait
from simulator.runs.settings import Settings
from simulator.runs.subject import Subject
from simulator.runs.synthesis import Synthesis

Result: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
NOTICE = "Computed from the true graph. This file is not private: do not share it as if it were."


class Assessor:
    """Measures the true graph once, then any number of releases against it. It can be pickled."""

    def __init__(self, subject: Subject, metrics: str) -> None:
        self.subject = subject
        self.evaluator = self.portrait = None
        if metrics != "none":
            edges, nodes = subject.graph.edges, subject.graph.nodes
            self.evaluator = Evaluator(edges, nodes, cast(Level, metrics), subject.labels)
            self.portrait = portrait(edges, self.evaluator.original.communities)

    def assess(self, settings: Settings, synthesis: Synthesis) -> Result:
        edges, trust = synthesis.release.edges, METHODS[settings.method].trust
        result: Result = {
            "format_version": FORMAT_VERSION,
            "notice": NOTICE,
            "method": settings.method,
            "trust": trust,
            "nodes": self.subject.graph.nodes,
            "edges": len(edges),
            "seeded": settings.seed is not None,
            "private": settings.seed is None and trust != "none",
            "delta": synthesis.release.guarantee.delta,
            "protects": synthesis.release.guarantee.neighbours.value,
            **synthesis.figures,
            "metrics": {},
            "settings": asdict(settings),
            "original": self.subject.description,
            "versions": versions(),
        }
        if self.evaluator is not None:
            scores = self.evaluator.evaluate(edges, synthesis.release.guarantee.epsilon).scores
            # JSON has no NaN, so a score that is undefined on this graph is left out.
            result["metrics"] = {k: float(v) for k, v in scores.items() if math.isfinite(v)}
            result["original_metrics"] = self.evaluator.baseline
            result["portraits"] = {
                "original": self.portrait,
                "synthetic": portrait(edges, self.evaluator.original.communities),
            }
        return result


@functools.cache
def versions() -> dict[str, str]:
    packages = ["ldpgraph", "numpy", "scipy", "numba", "networkit"]
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
