"""Grouping a study's pairs by what their two ends are asked, and choosing some of each kind."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Question, owned_span, refine
from ldp_common.arrays import Ints

MOST_PAIRS = 512
FEW_PAIRS = 64  # below this, a replay's time goes on its fixed costs


class Ask(NamedTuple):
    """One question, as it bears on one end of a pair."""

    kind: str
    epsilon: int
    in_scope: bool
    left_to_other_end: bool


type Role = tuple[Ask, ...]
type PairKind = tuple[Role, Role]


def describe(kind: PairKind) -> str:
    """Such as "counts 0.1 + bits 0.8 | counts 0.1": what each end should reveal about the pair."""
    paid = map(_paid, kind)
    ends = [" + ".join(f"{ask.kind} {ask.epsilon / UNIT:.3g}" for ask in asks) for asks in paid]
    return " | ".join(end or "nothing" for end in ends)


def pairs_by_kind(questions: Sequence[Question], rng: np.random.Generator) -> dict[PairKind, Ints]:
    """For each kind of pair, some pairs whose first ends, and second ends, have equal roles.

    A kind is the part of the two roles that has the pair in scope.
    """
    chosen: dict[PairKind, Ints] = {}
    for roles, parts in _candidates(questions, rng).items():
        first, second = sorted(
            (tuple(a for a in role if a.in_scope) for role in roles), reverse=True
        )
        pairs = _disjoint_pairs(rng.permutation(np.vstack(parts)), roles)
        if first and len(np.unique(pairs)) > len(np.unique(chosen.get((first, second), []))):
            chosen[first, second] = pairs
    return chosen


def _candidates(
    questions: Sequence[Question], rng: np.random.Generator
) -> dict[tuple[Role, Role], list[Ints]]:
    """Random pairs from each two classes of members, by the roles of their ends."""
    nodes = len(questions[0].asked)
    classes: Ints = np.zeros(nodes, np.int64)
    for question in questions:
        classes, examples = refine(classes, 2 * question.asked + question.scope)
    members = [np.flatnonzero(classes == number) for number in range(len(examples))]
    asked = [[question for question in questions if question.asked[one]] for one in examples]

    def role(own: int, other: int, owner: bool) -> Role:
        return tuple(
            Ask(type(q).__name__.lower(), q.epsilon, covers, covers and q.oriented and not owner)
            for q in asked[own]
            for covers in [bool(q.scope[examples[other]])]
        )

    candidates = defaultdict(list)
    for a, b in itertools.product(range(len(members)), repeat=2):
        count = 4 * min(max(len(members[a]), len(members[b])), MOST_PAIRS) + 16
        owners, others = rng.choice(members[a], count), rng.choice(members[b], count)
        owned = (others - owners - 1) % nodes < owned_span(owners, nodes)
        candidates[role(a, b, True), role(b, a, False)].append(np.c_[owners, others][owned])
    return candidates


def _disjoint_pairs(pairs: Ints, roles: tuple[Role, Role]) -> Ints:
    """Distinct pairs, whose edges would blur each other's counts if they shared a member.

    If members are too few for that, as hubs are, only the end that reveals more is kept apart.
    """
    losses = [sum(ask.epsilon for ask in _paid(role)) for role in roles]
    choices = [_greedy_matching(pairs, ends) for ends in ([0, 1], [int(np.argmax(losses))])]
    enough = len(choices[0]) >= min(FEW_PAIRS, len(choices[1]) / 4)
    return choices[0] if enough else choices[1]


def _greedy_matching(pairs: Ints, ends: list[int]) -> Ints:
    used: set[int] = set()
    kept: list[list[int]] = []
    for pair in pairs[: 16 * MOST_PAIRS].tolist():
        if used.isdisjoint(pair) and len(kept) < MOST_PAIRS:
            used.update(pair[end] for end in ends)
            kept.append(pair)
    return np.array(kept)


def _paid(role: Role) -> list[Ask]:
    return [ask for ask in role if ask.in_scope and not ask.left_to_other_end]
