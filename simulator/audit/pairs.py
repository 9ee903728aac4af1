"""Sorting a study's pairs by what their two ends are asked, and choosing some of each sort."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ldp_client.arrays import Ints
from ldp_client.epsilon import UNIT
from ldp_client.questions import Question, owned_span, refine

MOST_PAIRS = 512


class Ask(NamedTuple):
    """One question, as it bears on one end of a pair."""

    kind: str
    epsilon: int
    in_scope: bool
    left_to_other_end: bool


Role: TypeAlias = tuple[Ask, ...]
Sort: TypeAlias = tuple[Role, Role]


def describe(sort: Sort) -> str:
    """Such as "counts 0.1 + bits 0.8 | counts 0.1": what each end should reveal about the pair."""
    paid = [[ask for ask in role if ask.in_scope and not ask.left_to_other_end] for role in sort]
    ends = [" + ".join(f"{ask.kind} {ask.epsilon / UNIT:.3g}" for ask in asks) for asks in paid]
    return " | ".join(end or "nothing" for end in ends)


def pairs_by_sort(questions: Sequence[Question], rng: np.random.Generator) -> dict[Sort, Ints]:
    """For each sort of pair that any question has in scope, some pairs that share no member."""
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
        count = 4 * min(len(members[a]), len(members[b]), MOST_PAIRS) + 16
        owners, others = rng.choice(members[a], count), rng.choice(members[b], count)
        owned = (others - owners - 1) % nodes < owned_span(owners, nodes)
        sort, pairs = (role(a, b, True), role(b, a, False)), np.c_[owners, others][owned]
        if sort[0] < sort[1]:
            sort, pairs = (sort[1], sort[0]), pairs[:, ::-1]
        if len(pairs) and any(ask.in_scope for ask in sort[0] + sort[1]):
            candidates[sort].append(pairs)
    return {sort: _apart(rng.permutation(np.vstack(parts))) for sort, parts in candidates.items()}


def _apart(pairs: Ints) -> Ints:
    used: set[int] = set()
    kept = []
    for pair in pairs[: 64 * MOST_PAIRS].tolist():
        if used.isdisjoint(pair) and len(kept) < MOST_PAIRS:
            used.update(pair)
            kept.append(pair)
    return np.array(kept)
