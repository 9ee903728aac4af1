"""Triangles, and the share of two-edge paths (wedges) that they close, from a bit for each pair.

Only pairs of members who both reported are used.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ldp_common.arrays import Floats
from ldp_common.errors import InputError
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.variances import noise_variance
from ldp_server.graphs.pairs import pair_count
from ldp_server.protocols.common import bits_memory, pair_question
from ldp_server.queries.answer import Estimate, release_of
from ldp_server.queries.totals import UNKNOWN, Total, sampling_error
from ldp_server.queries.triples import sum_triples

MAX_NODES = 10_000
_STEPS = 2000


def memory(nodes: int, epsilon: int) -> float:
    if nodes > MAX_NODES:
        raise InputError(
            f"the triangles query takes at most {MAX_NODES:,} members, not {nodes:,}: its time "
            "grows with their cube"
        )
    return nodes**2 + bits_memory(pair_count(nodes), epsilon)


def step(setting: Setting, state: State, history: History) -> Outcome:
    if not history:
        return state, [pair_question(setting.nodes, setting.epsilon)]
    answers, triples = history[0][0], math.comb(setting.nodes, 3)
    triangles, clustering = UNKNOWN, Estimate("clustering", 0.0, 0.0, 1.0)
    if len(answers.members) >= 3:
        census = _Census(answers)
        triangles = census.triangles() * (triples / math.comb(census.size, 3))
        clustering = census.clustering()
    return state, release_of([triangles.estimate("triangles", triples), clustering], setting)


class _Census:
    """Triangles and wedges among those who reported. Each pair of figures is in that order."""

    def __init__(self, answers: Answers) -> None:
        self.noise = noise_variance(answers.question)
        self.size, self.share = len(answers.members), float(answers.answered.mean())
        edges, self.at_member, self.slopes = sum_triples(answers)
        self.edges = float(np.clip(edges, 0, pair_count(self.size)))
        self.counts = self.at_member.sum(1) / 3

    def triangles(self) -> Total:
        noise = Total(self.counts[0], self._noise_variance(np.array([[1.0], [0.0]]))[0])
        return noise + sampling_error(self.at_member[0], 0, self.share)

    def clustering(self) -> Estimate:
        """Fieller's interval: each ratio r at which 3 triangles - r wedges could be 0."""
        triangles, wedges = self.counts
        value = float(np.clip(3 * triangles / wedges, 0, 1)) if wedges > 0.5 else 0.0
        ratios = np.append(np.linspace(0, 1, _STEPS + 1) ** 2, value)
        weights = np.stack([np.full(len(ratios), 3.0), -ratios])
        sampling = (1 - self.share) * self.size * np.cov(self.at_member)
        variances = self._noise_variance(weights) + _quadratic(sampling, weights)
        at_value = sampling_error(weights[:, -1] @ self.at_member, 0, self.share)
        deviations = replace(at_value, variance=variances[-1]).deviations
        possible = ratios[np.square(self.counts @ weights) <= deviations**2 * variances + 1e-6]
        if not len(possible):
            return Estimate("clustering", value, 0.0, 1.0)
        # One step of the grid further each way.
        low = max(math.sqrt(possible.min()) - 1 / _STEPS, 0.0) ** 2
        high = min(math.sqrt(possible.max()) + 1 / _STEPS, 1.0) ** 2
        return Estimate("clustering", value, min(low, value), max(high, value))

    def _noise_variance(self, weights: Floats) -> Floats:
        """Of each column's weighted sum of the two counts: terms with 1, 2 and 3 noisy factors."""
        (closed, opened), strangers = weights, pair_count(self.size) - self.edges
        third = self.noise**3 * math.comb(self.size, 3) * closed**2
        second = self.edges * (closed + opened) ** 2 + strangers * opened**2
        second *= self.noise**2 * (self.size - 2)
        # The slopes are noisy themselves, which counts the other terms two and three times.
        first = self.noise * _quadratic(self.slopes, weights) - 2 * second - 3 * third
        return np.maximum(first, 0) + second + third


def _quadratic(matrix: Floats, columns: Floats) -> Floats:
    return (columns * (matrix @ columns)).sum(0)
