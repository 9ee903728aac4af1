"""The questions that a graph's attributes add to a study, and what they leave for the rest.

    round 1     the pilot; a private label
    round 2     degrees, or arcs out, in and mutual; a count toward each label
    follow-up   a second count toward public labels, unless the first showed them to be irrelevant

docs/attributes.md gives the privacy argument.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.labels import Label
from ldp_client.core.questions import Arcs, Counts, Question
from ldp_common.arrays import Flags, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Setting
from ldp_server.engine.release import Release
from ldp_server.generators.block_model import sample_graph
from ldp_server.protocols.cascade import labels
from ldp_server.protocols.cascade.budget import pilot_mean_degree
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.direction import (
    ArcDegrees,
    UnionDegrees,
    end_epsilon,
    mutual_epsilon,
    reciprocity,
)
from ldp_server.protocols.cascade.findings import Findings
from ldp_server.protocols.cascade.labels import LabelTable
from ldp_server.protocols.common import everyone, members_of

_HOMOPHILY_ERROR = 0.012  # the standard error that the counts toward labels aim at
# Private labels do little to find communities, so the questions that do must keep more.
_MOST_FOR_PUBLIC, _MOST_FOR_PRIVATE = 0.55, 0.4
_LEFT_BY_ARCS = 0.4  # so that a directed study's first rounds always leave some of epsilon
# Shares of epsilon: a first look takes between these, and a need below the first is met at once.
_SMALL_NEED, _MOST_FOR_LOOK = 0.03, 0.08
# Labels are irrelevant if their modularity is within so many standard errors of 0, each this small.
_LOOK_DEVIATIONS, _LOOK_ERROR = 1.5, 0.05


def release_of(
    setting: Setting,
    findings: Findings,
    edges: Ints,
    table: LabelTable | None,
    arcs: ArcDegrees | None,
) -> Release:
    """From `edges` that were drawn from the findings, with any labels and directions."""
    model, rng = findings.model, setting.rng
    edges = arcs.remixed(edges, model, rng) if arcs else edges
    release = replace(findings.estimates, edges=edges, guarantee=setting.guarantee)
    if table:
        release = labels.labelled(release, model, setting.attributes, table, rng)
    return arcs.directed(release, rng) if arcs else release


@dataclass(frozen=True, eq=False)
class AttributeStudy:
    """A view of a study's history. Without attributes, it adds and changes nothing."""

    setting: Setting
    history: History
    has_follow_up: bool

    def first_rounds(self, plain: list[Question]) -> list[Question]:
        """The questions of round 1 or 2, given those of a plain study."""
        attributes, nodes = self.setting.attributes, self.setting.nodes
        if not self.history and attributes.label_epsilon:
            label = Label(
                epsilon=attributes.label_epsilon,
                asked=everyone(nodes),
                groups=np.zeros(nodes, np.int16),
                choices=len(attributes.label_names),
            )
            return [*plain, label]
        if self.history and attributes.directed:
            plain = self._about_arcs(pilot_mean_degree(self.history[0][0]))
        if self.history and attributes.label_names:
            need = self._label_need(pilot_mean_degree(self.history[0][0]))
            if self._looks_first and need > _SMALL_NEED * self.setting.epsilon:
                shares = np.array([_SMALL_NEED, _MOST_FOR_LOOK])
                need = int(np.clip(need / 3, *shares * self.setting.epsilon))
            return [*plain, self._toward_labels(need)]
        return plain

    def follow_up(self) -> list[Question]:
        if not (len(self.history) == 2 and self._looks_first and self._members.sum() > 1):
            return []
        table, look = self._label_table(self._members), self.history[1][-1].question.epsilon
        modularity, error = table.modularity
        if abs(modularity) < _LOOK_DEVIATIONS * error and error < _LOOK_ERROR:
            return []
        need = self._label_need(max(table.total / self._members.sum(), 1))
        more = min(math.isqrt(max(need**2 - look**2, 0)), self._most_for_labels - look)
        return [self._toward_labels(more)] if more > look else []

    def plain(self) -> tuple[Setting, History]:
        """The study without these questions, and with the budget that they leave."""
        if not self.setting.attributes.features:
            return self.setting, self.history
        spent = sum(answers.question.epsilon for answers in self._label_counts)
        first = [answers[:1] for answers in self.history[:2]]
        if self.setting.attributes.directed and len(first) == 2:
            arcs, mutual = self.history[1][:2]
            first[1] = [union := UnionDegrees.of(arcs, mutual)]
            spent += 2 * (arcs.question.epsilon - union.question.epsilon) + mutual.question.epsilon
        rest = self.history[2 + self.has_follow_up :]
        return replace(self.setting, epsilon=self.setting.epsilon - spent), [*first, *rest]

    def label_prior(self) -> tuple[Ints, float] | None:
        """The members' groups, and how far those should guide the choice of their blocks."""
        if len(self.history) == 2 + self.has_follow_up and self._label_counts:
            table = self._label_table(self._members)
            return table.groups, table.assortativity
        return None

    def release(self, findings: Findings) -> Release:
        setting, trusted = self.setting, self._members.copy()
        if findings.estimates.suspects is not None:
            trusted[findings.estimates.suspects] = False
        table = self._label_table(trusted) if self._label_counts else None
        if arcs := self._arc_degrees(trusted):
            findings = arcs.imposed_on(findings, setting.rng)
        edges = sample_graph(findings.model, findings.clustering, setting.rng)
        return release_of(setting, findings, edges, table, arcs)

    @property
    def _members(self) -> Flags:
        return members_of(self.setting)

    @property
    def _looks_first(self) -> bool:
        """Where devices come and go, a follow-up would cost another day."""
        return self.setting.attributes.public_labels is not None and not self.setting.intermittent

    @property
    def _most_for_labels(self) -> int:
        share = _MOST_FOR_PRIVATE if self.setting.attributes.label_epsilon else _MOST_FOR_PUBLIC
        share *= _LEFT_BY_ARCS if self.setting.attributes.directed else 1
        left = 1 - CONFIG.most_for_pilot - CONFIG.most_for_degrees
        return int(min(share, 0.95 * left) * self.setting.epsilon)

    @property
    def _label_counts(self) -> list[Answers]:
        rounds = self.history[1 : 2 + self.has_follow_up]
        return [answers[-1] for answers in rounds if self.setting.attributes.label_names]

    def _about_arcs(self, mean_degree: float) -> list[Question]:
        nodes, epsilon = self.setting.nodes, self.setting.epsilon
        per_end = end_epsilon(epsilon, mean_degree)
        arcs = Arcs(epsilon=per_end, asked=everyone(nodes), groups=np.zeros(nodes, np.int16))
        for_mutual = mutual_epsilon(epsilon, mean_degree, int(self._members.sum()))
        return [arcs, replace(arcs, epsilon=for_mutual, mutual=True, oriented=True)]

    def _arc_degrees(self, trusted: Flags) -> ArcDegrees | None:
        if not self.setting.attributes.directed:
            return None
        (arcs, mutual), noisy = self.history[1][:2], np.zeros((self.setting.nodes, 2), np.int64)
        noisy[arcs.members] = arcs.counts
        share = reciprocity(arcs, mutual, trusted)
        evidence = noisy, arcs.answered & trusted, self._members, arcs.epsilon
        return ArcDegrees.of(*evidence, share, self.setting.rng)

    def _label_need(self, mean_degree: float) -> int:
        """Homophily from n oriented counts has the error sqrt(8 / n) / (epsilon * mean degree),
        over the square of the share of truthful labels."""
        signal = mean_degree * labels.truthfulness(self.setting.attributes) ** 2
        need = UNIT * math.sqrt(8 / max(int(self._members.sum()), 1)) / (_HOMOPHILY_ERROR * signal)
        return max(int(min(need, self._most_for_labels)), 1)

    def _groups(self) -> Ints:
        if not self.setting.attributes.label_epsilon:
            return labels.public_groups(self.setting.attributes)
        answers, groups = self.history[0][-1], np.zeros(self.setting.nodes, np.int64)
        groups[answers.members] = answers.counts[:, 0]
        return groups

    def _toward_labels(self, epsilon: int) -> Counts:
        asked, groups = everyone(self.setting.nodes), self._groups().astype(np.int16)
        return Counts(epsilon=epsilon, asked=asked, groups=groups, oriented=True)

    def _label_table(self, trusted: Flags) -> LabelTable:
        degrees = self.plain()[1][1][0]
        return LabelTable.of(
            self.setting.attributes, self._groups(), self._label_counts, degrees, trusted
        )
