"""The utility and risk of a synthetic graph. Scores read the true graph, so none is private."""

from simulator.metrics.evaluator import Evaluation, Evaluator
from simulator.metrics.selection import Level, MetricsSpec, Selection, check_level, select_metrics
from simulator.metrics.structure import Profile, errors, profile
from simulator.metrics.table import METRICS, Metric

__all__ = [
    "METRICS",
    "Evaluation",
    "Evaluator",
    "Level",
    "Metric",
    "MetricsSpec",
    "Profile",
    "Selection",
    "check_level",
    "errors",
    "profile",
    "select_metrics",
]
