"""A device's lifetime budget: what each study has spent or reserved, and what is left."""

import json
from dataclasses import dataclass, field
from enum import StrEnum

from ldp_client.core.epsilon import DELTA_UNIT, UNIT
from ldp_client.core.questions import Study
from ldp_common.errors import BudgetError


class Standing(StrEnum):
    JOINED = "joined"
    LEFT = "left"  # stopped early, and may join again
    WITHDRAWN = "left for good"  # by its owner's choice
    DONE = "done"


@dataclass(frozen=True)
class Account:
    """One study's draw on the budget, in millionths."""

    study: str
    signed_terms: bytes
    declared: int
    spent: int
    standing: str
    delta: int

    @property
    def held(self) -> int:
        return self.declared if self.standing == Standing.JOINED else self.spent


@dataclass(frozen=True)
class Balance:
    """`label_answers` holds each randomised label, under its `label_key`. With no `label_budget`,
    the device has never been given one."""

    budget: int
    accounts: dict[str, Account]
    delta: int
    label_budget: int | None = None
    label_answers: dict[tuple[str, int], int] = field(default_factory=dict)

    @property
    def label_spent(self) -> int:
        return sum(epsilon for _, epsilon in self.label_answers)

    @property
    def spent(self) -> int:
        return sum(account.spent for account in self.accounts.values())

    @property
    def held(self) -> int:
        """What is spent, and what is reserved for unfinished studies."""
        return sum(account.held for account in self.accounts.values())

    def left_for(self, study: str) -> int:
        return self.budget - sum(a.held for a in self.accounts.values() if a.study != study)

    def delta_held(self, but_for: str | None = None) -> int:
        return sum(a.delta for a in self.accounts.values() if a.held and a.study != but_for)

    def require(self, terms: Study) -> None:
        study, cost = terms.name, terms.epsilon_device
        if terms.delta > (left := self.delta - self.delta_held(but_for=study)):
            allowed = f"only {left / DELTA_UNIT:g} is left" if self.delta else "none was allowed"
            raise BudgetError(
                f"study {study!r} needs a delta of {terms.delta / DELTA_UNIT:g}, but {allowed}; "
                "a device's delta is set when it first enrols"
            )
        left = (self.label_budget or 0) - self.label_spent
        if terms.label_epsilon > left and label_key(terms) not in self.label_answers:
            raise BudgetError(
                f"study {study!r} asks for a label at {terms.label_epsilon / UNIT:g}, but "
                f"{left / UNIT:g} of the label budget is left"
                + "; `enroll --label-budget` sets one"
                * (self.label_budget is None)
            )
        if cost > (left := self.left_for(study)):
            reservations = "".join(
                f"; the unfinished study {a.study!r} reserves {(a.held - a.spent) / UNIT:g}, "
                "which leaving it would free"
                for a in self.accounts.values()
                if a.held > a.spent and a.study != study
            )
            raise BudgetError(
                f"study {study!r} costs up to {cost / UNIT:g}, but only {left / UNIT:g} of the "
                f"budget of {self.budget / UNIT:g} is neither spent nor reserved{reservations}"
            )


def label_key(terms: Study) -> tuple[str, int]:
    """Studies that ask alike get the one answer, and only the first is charged."""
    return json.dumps(terms.label_set), terms.label_epsilon
