"""The utility of a synthetic graph. Scores are computed from the true graph: none is private."""

from simulator.metrics.evaluator import Evaluation, Evaluator, Level, check_level
from simulator.metrics.structure import Profile, errors, profile
from simulator.metrics.table import METRICS, Metric

__all__ = [
    "METRICS",
    "Evaluation",
    "Evaluator",
    "Level",
    "Metric",
    "Profile",
    "check_level",
    "errors",
    "profile",
]
