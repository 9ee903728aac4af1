"""cascade: spend nearly all of the budget on each pair once, with the question that suits it.

    schedule       who is asked about whom: budget, hubs, cores, scopes, schedule
    observations   the answers, each with its likelihood: observations, likelihood
    posterior      degrees and blocks: degrees, propagation, discovery, priors, posterior, beliefs
    generator      a model to draw a graph from: check, evidence, findings, pairs, clustering

`attributes` adds what a study needs for labels and direction, and `sides` is the two-mode study.

docs/cascade.md gives the likelihood and the privacy argument.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ldp_client.core.noise import flip_chance
from ldp_client.core.questions import Counts, Question
from ldp_common.arrays import Flags, Ints
from ldp_server.engine.contract import History, Outcome, RollingRound, Setting, State
from ldp_server.protocols.cascade import sides
from ldp_server.protocols.cascade.attributes import AttributeStudy
from ldp_server.protocols.cascade.beliefs import Beliefs
from ldp_server.protocols.cascade.budget import Budget, degree_epsilon, pilot_epsilon
from ldp_server.protocols.cascade.check import check_question
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.degrees import member_degrees
from ldp_server.protocols.cascade.findings import Findings, conclude
from ldp_server.protocols.cascade.hubs import choose_hubs
from ldp_server.protocols.cascade.observations import pair_answers
from ldp_server.protocols.cascade.schedule import Progress, Schedule, Stage, fits
from ldp_server.protocols.cascade.scopes import flags
from ldp_server.protocols.common import degree_question, members_of


def step(setting: Setting, state: State, history: History) -> Outcome:
    if setting.attributes.items is not None:
        return {}, sides.step(setting, history)
    marks = {name: state[name] for name in state.keys() & {"follow_up"}}
    study = AttributeStudy(setting, history, has_follow_up=bool(marks))
    if questions := study.follow_up():
        return {"follow_up": np.array(True)}, questions
    setting, history = study.plain()
    state, outcome = investigate(setting, state, history, study.label_prior())
    if isinstance(outcome, Findings):
        for answers in pair_answers(history):
            answers.free_decoded()  # drawing the graph is the peak of memory
        return state, study.release(outcome)
    if len(history) < 2 and isinstance(outcome, list):
        outcome = study.first_rounds(outcome)
    return state | marks, outcome


def investigate(
    setting: Setting, state: State, history: History, label_prior: tuple[Ints, float] | None = None
) -> tuple[State, Sequence[Question] | RollingRound | Findings]:
    """The next round or, once all are answered, what they show."""
    if not history:
        return {}, [replace(degree_question(setting.nodes, pilot_epsilon(setting)), oriented=True)]
    if len(history) == 1:
        return {}, [degree_question(setting.nodes, degree_epsilon(setting, history[0][0]))]

    members = members_of(setting)
    if members.sum() < 2:
        return {}, Findings.of_nothing(setting)
    budget = Budget.after_degrees(setting, history)
    if len(history) == 2:
        beliefs, progress = _start(setting, history, members, budget)
        if label_prior and label_prior[1]:
            beliefs.groups, beliefs.group_pull = map(np.asarray, label_prior)
    elif "stage" in state:
        beliefs, progress = _unpack(Beliefs, state), _unpack(Progress, state)
    else:
        return {}, _conclude_format_1(setting, state, history, members)

    if progress.stage == Stage.CHECK:
        check, *hub_bits = history[-1]
        return {}, conclude(setting, [*history[:-1], hub_bits], beliefs, check)
    if progress.stage == Stage.AUDIT:
        beliefs.drop_refuted_hubs(history, members)
    schedule = Schedule(setting, history, beliefs, progress, budget.pairs)
    if not (planned := schedule.next_round()):
        beliefs.settle(history, members, setting.rng)
        if not (planned := _closing_round(schedule, members & ~beliefs.suspects, budget)):
            return {}, conclude(setting, history, beliefs, None)
        progress.stage[...] = Stage.CHECK
    return vars(beliefs) | vars(progress), planned


def _start(
    setting: Setting, history: History, members: Flags, budget: Budget
) -> tuple[Beliefs, Progress]:
    """Rank the members by their estimated degrees. A hub's claim is kept out of the estimates."""
    answers, rng = history[1][0], setting.rng
    claims = answers.counts[:, 0]
    over = choose_hubs(claims, answers.epsilon, float(flip_chance(budget.pairs)))
    hubs = answers.members[over]
    ordinary = members & ~flags(hubs, setting.nodes)
    degrees = np.maximum(member_degrees(answers, members, ordinary, rng).mean, 0.3) * members
    degrees[hubs] = claims[over]
    ranking = np.lexsort([rng.random(setting.nodes), -degrees])
    progress = Progress.starting(ranking[ordinary[ranking]], setting.nodes)
    return Beliefs.from_degrees(degrees, hubs), progress


def _closing_round(schedule: Schedule, trusted: Flags, budget: Budget) -> list[Question]:
    """The check, among as many members as fit the cap on downloads, and bits among the hubs."""
    beliefs, setting = schedule.beliefs, schedule.setting
    among_hubs = schedule.new_questions()
    among_hubs.add_core(beliefs.hubs)
    communities, share = beliefs.communities[beliefs.likeliest], 1.0
    # A sample cuts each of the accountant's classes in two. Asking everyone cuts none.
    sample = CONFIG.check_members if schedule.share_of_classes(beliefs.hubs) < 0.5 else np.inf
    while check := check_question(communities, trusted, share, sample, budget.check, setting.rng):
        if fits(questions := [check, *among_hubs.questions], setting.room):
            return questions
        share /= 2
    return []


def _conclude_format_1(
    setting: Setting, state: State, history: History, members: Flags
) -> Findings:
    """Version 1 left no budget for a check, so its study ends with the answers that it has."""
    degrees = np.maximum(state["degrees"], 0.3) * members
    beliefs = Beliefs.from_degrees(degrees, state["hubs"])
    beliefs.discover(history[:3], CONFIG.fewest_spares, setting.rng)
    for end in range(4, len(history) + 1):
        counts = [a for a in pair_answers(history[:end], end - 1) if isinstance(a.question, Counts)]
        for answers in counts:
            new = answers.question.scope & (beliefs.listed < 0)
            beliefs.listed[new] = beliefs.likeliest[new].clip(0)
        if counts:
            asked = np.unique(np.concatenate([answers.members for answers in counts]))
            beliefs.update(history[:end], asked, setting.rng)
    beliefs.settle(history, members, setting.rng)
    return conclude(setting, history, beliefs, None)


def _unpack[Part: (Beliefs, Progress)](kind: type[Part], state: State) -> Part:
    arrays: dict[str, Any] = {field.name: state[field.name].copy() for field in fields(kind)}
    return kind(**arrays)
