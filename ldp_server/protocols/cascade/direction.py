"""Out-, in- and mutual degrees from noisy counts, for a study that runs on the undirected union."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Counts
from ldp_common.arrays import Flags, Floats, Ints, round_randomly
from ldp_server.engine.answers import Answers
from ldp_server.engine.release import Release
from ldp_server.generators.block_model import BlockModel
from ldp_server.generators.mixing import remix
from ldp_server.generators.orientation import oriented, role_mixing
from ldp_server.protocols.cascade.degrees import DegreeEvidence, estimate_degrees
from ldp_server.protocols.cascade.findings import Findings

_DEGREE_SIGNAL = 6.0  # epsilon at one end, times the mean degree
_RECIPROCITY_ERROR = 0.012
_LEAST_FOR_END, _MOST_FOR_END, _MOST_FOR_MUTUAL = 0.04, 0.25, 0.15


def end_epsilon(epsilon: int, mean_degree: float) -> int:
    """For one end's counts of its arcs out and in."""
    share = np.clip(_DEGREE_SIGNAL * UNIT / (mean_degree * epsilon), _LEAST_FOR_END, _MOST_FOR_END)
    return max(int(share * epsilon), 1)


def mutual_epsilon(epsilon: int, mean_degree: float, members: int) -> int:
    """Reciprocity from n oriented counts has the error 2 sqrt(8 / n) / (epsilon * mean degree)."""
    need = 2 * math.sqrt(8 / max(members, 1)) / (_RECIPROCITY_ERROR * mean_degree)
    return max(int(min(need * UNIT, _MOST_FOR_MUTUAL * epsilon)), 1)


def reciprocity(arcs: Answers, mutual: Answers, trusted: Flags) -> float:
    """The share of arcs whose reverse is one too. Only its owner counts a mutual pair."""
    ends, pairs = (each.counts[trusted[each.members]].sum() for each in (arcs, mutual))
    return float(np.clip(4 * pairs / max(float(ends), 1), 0, 1))


@dataclass(frozen=True, eq=False)
class UnionDegrees(Answers):
    """Counts of arcs, read as degrees in the union: out plus in, less the mutual share."""

    arcs: Answers
    mutual: Answers

    @classmethod
    def of(cls, arcs: Answers, mutual: Answers) -> UnionDegrees:
        """Its epsilon is that of one count with the noise of the two."""
        epsilon = max(int(arcs.question.epsilon / math.sqrt(2)), 1)
        question = Counts(epsilon=epsilon, asked=arcs.question.asked, groups=arcs.question.groups)
        return cls(question, arcs.members, arcs.encoded, arcs, mutual)

    @cached_property
    def counts(self) -> Ints:
        both = self.arcs.counts.sum(axis=1, keepdims=True)
        degrees = both * (1 - reciprocity(self.arcs, self.mutual, self.answered) / 2)
        # Rounding to the nearest would be biased, as most of the counts are small.
        return np.floor(degrees + np.random.default_rng(0).random(both.shape)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class ArcDegrees:
    """By member: how many contacts it only sends to, only receives from, and has both ways."""

    kinds: Floats

    @classmethod
    def of(
        cls,
        noisy: Ints,
        reported: Flags,
        members: Flags,
        epsilon: float,
        reciprocity: float,
        rng: np.random.Generator,
    ) -> ArcDegrees:
        """`noisy` has a row (out, in) for each member. Mutual contacts follow the lesser of the
        two, and their mean where that is not enough."""
        if members.sum() < 2:
            return cls(np.zeros((3, len(members))))
        noisy, reported = (noisy * reported[:, None])[members], reported[members]
        estimates = [
            estimate_degrees(DegreeEvidence(c, reported, epsilon, often_zero=True), rng)
            for c in noisy.T
        ]
        arcs = np.mean([each.mean.sum() for each in estimates])
        degrees = np.zeros((2, len(members)))
        degrees[:, members] = [each.sequence(float(arcs), rng) for each in estimates]
        lesser, mean = degrees.min(axis=0), degrees.mean(axis=0)
        ends = reciprocity * mean.sum()
        mutual = lesser * min(ends / (lesser.sum() + 1e-9), 1)
        mutual += (mean - lesser) * max(ends - lesser.sum(), 0) / ((mean - lesser).sum() + 1e-9)
        one_way = np.maximum(degrees - mutual, 0)
        one_way *= 2 * (mean - mutual) / (one_way.sum(axis=0) + 1e-9)
        return cls(np.vstack([one_way, mutual]))

    def imposed_on(self, findings: Findings, rng: np.random.Generator) -> Findings:
        """With the degrees in the union that these imply."""
        degrees = round_randomly(self.kinds.sum(axis=0), rng).clip(max=self.kinds.shape[1] - 1)
        return replace(findings, model=replace(findings.model, degrees=degrees))

    def remixed(self, edges: Ints, model: BlockModel, rng: np.random.Generator) -> Ints:
        """Two members who only send cannot be linked, which the union's model does not know."""
        return remix(edges, model, *role_mixing(edges, self.kinds), rng) if len(edges) else edges

    def directed(self, release: Release, rng: np.random.Generator) -> Release:
        return replace(release, arcs=oriented(release.edges, self.kinds, rng))
