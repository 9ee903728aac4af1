"""Keep the plans within a cap on downloads, by listing only the highest-ranked members.

Naming a member costs a byte or two, while the crowd of all who are not named costs nothing. So
waves go on only while there would still be room to close the study by asking the crowd.
"""

from __future__ import annotations

import math
from copy import deepcopy
from dataclasses import replace

import numpy as np

from ldp_client.core.codec.plans import MAX_ROUNDS, encode_plan
from ldp_client.core.questions import Plan, Question
from ldp_server.engine.downloads import ROUND_BYTES
from ldp_server.inference.blocks import BlockModel
from ldp_server.inference.discovery import MOST_BLOCKS
from ldp_server.protocols.cascade.opening import bit_questions
from ldp_server.protocols.cascade.schedule import Schedule

_MARGIN = 1.1  # the next answers may split communities, and so lengthen the close


def first_questions(
    schedule: Schedule, model: BlockModel, epsilon: int, room: float
) -> tuple[Schedule, list[Question]]:
    """The round of bits. To fit, it first stops naming the silent, and then halves the core."""
    while not _fits(questions := bit_questions(schedule, epsilon), schedule, model, room):
        if schedule.silent.any():
            schedule = replace(schedule, silent=np.zeros_like(schedule.silent))
        elif (size := schedule.core.sum() // 2) >= 2:
            schedule = replace(schedule, core=schedule.rank < size, latest=schedule.rank < size)
        else:
            return schedule, []
    return schedule, questions


def next_questions(
    schedule: Schedule, model: BlockModel, epsilon: int, room: float
) -> tuple[Schedule, list[Question]]:
    """The next wave if it fits, or else the close if that does, or else nothing."""
    onward = deepcopy(schedule)
    if _fits(questions := onward.next_questions(model, epsilon), onward, model, room):
        return onward, questions
    closed = deepcopy(schedule)
    if _size(questions := closed.closing_questions(model, epsilon)) <= room:
        return closed, questions
    return schedule, []


def _fits(questions: list[Question], after: Schedule, model: BlockModel, room: float) -> bool:
    """Whether there is room for these questions, and then for the close."""
    if math.isinf(room) or not questions:
        return True
    close = deepcopy(after).closing_questions(_most_varied(model, after), questions[0].epsilon)
    return _size(questions) + ROUND_BYTES + _MARGIN * _size(close) <= room


def _most_varied(model: BlockModel, schedule: Schedule) -> BlockModel:
    """The model whose plan would be longest: those now asked spread evenly over every outcome."""
    count = MOST_BLOCKS if model.count == 1 else model.communities.max() + 1
    outcomes = np.cumsum(schedule.latest) % (count + 1)
    return replace(
        model,
        communities=np.arange(count + 1),
        likeliest=np.where(schedule.latest, outcomes, model.memberships),
        confidence=(outcomes < count).astype(float),
    )


def _size(questions: list[Question]) -> int:
    """Of their plan, without the study's name but with room for its length."""
    return len(encode_plan(Plan("..", MAX_ROUNDS, tuple(questions)))) if questions else 0
