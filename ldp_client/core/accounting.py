"""What a study's questions have cost each pair, in exact integers.

Members that have been asked and listed alike form a class, so the work is per class and not
per pair. Losses add over overlapping scopes and not over disjoint ones. In a study with a
delta it is their squares that add, as in zero-concentrated privacy.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ldp_client.core.gaussian import loss_of
from ldp_client.core.noise import GREATEST_EPSILON
from ldp_client.core.questions import Counts, Plan, Question, refine
from ldp_common.arrays import Flags, Ints
from ldp_common.errors import MalformedError

MAX_CLASSES = 512  # a tally's tables grow with the square of this


@dataclass(frozen=True, eq=False)
class Accountant:
    """`owned[a, b]` is what a member of class `a` has revealed about a pair it owns with a
    member of class `b`; `unowned[a, b]`, about a pair that the other end owns."""

    classes: Ints
    owned: Ints
    unowned: Ints
    delta: int
    # Simulated devices start from one empty tally, so each plan is costed once for them all.
    _successors: WeakKeyDictionary[Plan, Accountant] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def empty(cls, nodes: int, delta: int = 0) -> Accountant:
        nothing = np.zeros((1, 1), np.int64)
        return cls(np.zeros(nodes, np.int16), nothing, nothing, delta)

    def after(self, plan: Plan) -> Accountant:
        if plan not in self._successors:
            accountant = self
            for question in plan.questions:
                accountant = accountant._after_question(question)
            self._successors[plan] = accountant
        return self._successors[plan]

    def _after_question(self, question: Question) -> Accountant:
        if isinstance(question, Counts) and question.gaussian and not self.delta:
            raise MalformedError("the plan asks for Gaussian noise, but the study has no delta")
        price = min(question.epsilon, GREATEST_EPSILON) ** 2 if self.delta else question.epsilon
        classes, examples = refine(self.classes, 2 * question.asked + question.scope)
        if len(examples) > MAX_CLASSES:
            raise MalformedError(f"the study's scopes cut the roster into over {MAX_CLASSES} parts")
        before = np.ix_(self.classes[examples], self.classes[examples])
        cost = np.outer(question.asked[examples], question.scope[examples]) * price
        return Accountant(
            classes.astype(np.int16),
            self.owned[before] + cost,
            self.unowned[before] + (0 if question.oriented else cost),
            self.delta,
        )

    def device_loss(self, members: Ints | slice = slice(None)) -> int:
        """The most that any of these members has revealed about any one contact."""
        return self._loss((self.owned * self._has_pairs).max(1)[self.classes[members]])

    def edge_loss(self) -> int:
        """The most that both ends together have revealed about any one pair."""
        return self._loss((self.owned + self.unowned.T) * self._has_pairs)

    def _loss(self, totals: Ints) -> int:
        most = int(totals.max(initial=0))
        return loss_of(most, self.delta) if self.delta else most

    @cached_property
    def _has_pairs(self) -> Flags:
        return ~np.diag(np.bincount(self.classes) == 1)
