"""Questions about pairs, such that no pair is asked about twice. The guarantee rests on this.

Every question gets its scope from `unspent`, which reads the earlier questions themselves. So it
holds whatever the order of the stages, whoever answered, and whenever they did.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ldp_client.core.questions import OUTSIDE, Bits, Counts, Question
from ldp_common.arrays import Flags, Ints


def flags(members: Ints, nodes: int) -> Flags:
    chosen = np.zeros(nodes, bool)
    chosen[members] = True
    return chosen


def unspent(members: Ints, asked_so_far: Sequence[Question], nodes: int) -> Flags:
    """Those whose pair with none of `members` is in any of these questions, from either end."""
    free = np.ones(nodes, bool)
    for question in asked_so_far:
        if question.asked[members].any():
            free &= ~question.scope
        if question.scope[members].any():
            free &= ~question.asked
    return free


@dataclass(eq=False)
class PairQuestions:
    """The next round's questions about pairs. Each is cut down to the pairs that are unspent."""

    earlier: Sequence[Question]
    epsilon: int
    nodes: int
    questions: list[Question] = field(default_factory=list)

    def _unspent(self, members: Ints) -> Flags:
        return unspent(members, [*self.earlier, *self.questions], self.nodes)

    def add_counts(self, members: Ints, labels: Ints) -> None:
        """These members count their contacts under each label, among those who have one."""
        asked = flags(members, self.nodes)
        scope = np.flatnonzero((labels >= 0) & ~asked & self._unspent(members))
        if len(members) and len(scope):
            groups = np.full(self.nodes, OUTSIDE, np.int16)
            groups[scope] = (np.cumsum(np.bincount(labels[scope]) > 0) - 1)[labels[scope]]
            self.questions.append(
                Counts(epsilon=self.epsilon, asked=asked, groups=groups, sparse=True)
            )

    def add_core(self, members: Ints) -> None:
        """A bit on each pair of these members, from the end that owns it."""
        core = flags(members, self.nodes) & self._unspent(members)
        if core.sum() > 1:
            self.questions.append(Bits(epsilon=self.epsilon, asked=core, scope=core, oriented=True))

    def add_hub_bits(self, members: Flags, hubs: Ints) -> None:
        """A bit on each hub, from those of these members who have given none."""
        if len(hubs):
            asked = members & self._unspent(hubs)
            asked[hubs] = False
            if asked.any():
                scope = flags(hubs, self.nodes)
                self.questions.append(Bits(epsilon=self.epsilon, asked=asked, scope=scope))

    @property
    def asked(self) -> Flags:
        return np.logical_or.reduce(
            [np.zeros(self.nodes, bool), *(q.asked for q in self.questions)]
        )
