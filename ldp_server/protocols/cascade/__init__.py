"""cascade: spend nearly all of the budget on each pair once, with the question that suits it.

    round 1   a pilot count, which sets the share of the budget for degrees
    round 2   degrees, which rank the members
    round 3   bits on the pairs within the core, and on those with hubs
    then      waves of members count their contacts in the communities found so far

docs/cascade.md gives the privacy argument.
"""

from __future__ import annotations

from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from ldp_client.core.questions import Question
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.inference.blocks import BlockModel
from ldp_server.inference.degrees import estimate_degrees
from ldp_server.inference.discovery import discover_blocks
from ldp_server.inference.fitting import Fit
from ldp_server.inference.realisation import Findings, realise
from ldp_server.protocols.cascade import opening, thrift
from ldp_server.protocols.cascade.conclusion import conclude
from ldp_server.protocols.cascade.reading import degree_evidence, pair_evidence
from ldp_server.protocols.cascade.schedule import Schedule

_WAVE_ITERATIONS = 6

Part = TypeVar("Part", BlockModel, Schedule)


def step(setting: Setting, state: State, history: History) -> Outcome:
    state, outcome = investigate(setting, state, history)
    if not isinstance(outcome, Findings):
        return state, outcome
    edges, summary = realise(outcome, setting.rng), outcome.summary
    return state, Release(Guarantee(setting.loss), edges, summary.communities, outcome.degrees)


def investigate(
    setting: Setting, state: State, history: History
) -> tuple[State, list[Question] | Findings]:
    """The next questions or, once all are answered, what they show."""
    if not history:
        return state, [opening.pilot_question(setting)]
    if len(history) == 1:
        return state, [opening.degree_question(setting, history[0][0])]

    epsilon = opening.pair_epsilon(setting, history)
    if len(history) == 2:
        reports = degree_evidence(history)
        degrees = estimate_degrees(reports, setting.rng)
        schedule = opening.first_schedule(degrees.mean, reports.reported, epsilon, setting.rng)
        model = BlockModel.from_degrees(degrees, schedule.hubs)
        schedule, questions = thrift.first_questions(schedule, model, epsilon, setting.room)
    else:
        model, schedule = _unpack(BlockModel, state), _unpack(Schedule, state)
        _learn(model, schedule, history, epsilon, setting.rng)
        schedule, questions = thrift.next_questions(schedule, model, epsilon, setting.room)

    if questions:
        return vars(model) | vars(schedule), questions
    return {}, conclude(setting, model, schedule, history, epsilon)


def _learn(
    model: BlockModel, schedule: Schedule, history: History, epsilon: int, rng: np.random.Generator
) -> None:
    """Place the members who have just reported."""
    schedule.note_absences(history[-1])
    members = np.flatnonzero(schedule.latest)
    if not len(members):
        return
    fit = Fit(model, pair_evidence(history, schedule, epsilon), rng)
    if len(history) == 3:
        discover_blocks(fit, members)
    else:
        for answers in history[-1]:
            model.check_against(answers)
        fit.run(members, _WAVE_ITERATIONS)


def _unpack(kind: type[Part], state: State) -> Part:
    arrays: dict[str, Any] = {field.name: state[field.name].copy() for field in fields(kind)}
    return kind(**arrays)
