"""What a study's questions have cost each pair, in exact integers.

Members that have been asked and listed alike form a class, so the work is per class and not
per pair. Losses add over overlapping scopes and not over disjoint ones. In a study with a
delta it is their squares that add, as in zero-concentrated privacy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ldp_client.core.gaussian import loss_of
from ldp_client.core.labels import Label
from ldp_client.core.noise import GREATEST_EPSILON
from ldp_client.core.questions import Counts, Plan, Question, refine_by_all
from ldp_common.arrays import Flags, Ints
from ldp_common.errors import MalformedError

MAX_CLASSES = 2048  # the tables grow with the square of this


@dataclass(frozen=True, eq=False)
class Accountant:
    """`owned[a, b]` is what a member of class `a` has revealed about a pair it owns with a
    member of class `b`; `unowned[a, b]`, about a pair that the other end owns."""

    classes: Ints
    owned: Ints
    unowned: Ints
    delta: int
    # Simulated devices start from one empty accountant, so each plan is costed once for them all.
    _successors: WeakKeyDictionary[Plan, Accountant] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def empty(cls, nodes: int, delta: int = 0) -> Accountant:
        nothing = np.zeros((1, 1), np.int64)
        return cls(np.zeros(nodes, np.int16), nothing, nothing, delta)

    def after(self, plan: Plan) -> Accountant:
        if plan not in self._successors:
            self._successors[plan] = self._charged(plan.questions)
        return self._successors[plan]

    def _charged(self, questions: Sequence[Question]) -> Accountant:
        if not questions:
            return self
        roles = (2 * question.asked.astype(np.int8) + question.scope for question in questions)
        classes, examples = refine_by_all(self.classes, roles)
        if len(examples) > MAX_CLASSES:
            raise MalformedError(f"the study cuts the roster into over {MAX_CLASSES} parts")
        parents = self.classes[examples]
        owned, unowned = (t.take(parents, 0).take(parents, 1) for t in (self.owned, self.unowned))
        for question in questions:
            asked, cost = question.asked[examples], question.scope[examples] * self._price(question)
            owned[asked] += cost
            if not question.oriented:
                unowned[asked] += cost
        return Accountant(classes.astype(np.int16), owned, unowned, self.delta)

    def _price(self, question: Question) -> int:
        if isinstance(question, Label):
            return 0  # it reads no contact, and labels have a budget of their own
        if isinstance(question, Counts) and question.gaussian and not self.delta:
            raise MalformedError("the plan asks for Gaussian noise, but the study has no delta")
        return min(question.epsilon, GREATEST_EPSILON) ** 2 if self.delta else question.epsilon

    def device_loss(self, members: Ints | slice = slice(None)) -> int:
        """The most that any of these members has revealed about any one contact."""
        return self._loss(self._most_by_class[self.classes[members]])

    def edge_loss(self) -> int:
        """The most that both ends together have revealed about any one pair."""
        return self._loss(self._most_on_a_pair)

    def _loss(self, totals: Ints) -> int:
        most = int(totals.max(initial=0))
        return loss_of(most, self.delta) if self.delta else most

    @cached_property
    def _most_by_class(self) -> Ints:
        return self.owned.max(1, where=self._has_pairs, initial=0)

    @cached_property
    def _most_on_a_pair(self) -> Ints:
        return (self.owned + self.unowned.T).max(1, where=self._has_pairs, initial=0)

    @cached_property
    def _has_pairs(self) -> Flags:
        return ~np.diag(np.bincount(self.classes) == 1)
