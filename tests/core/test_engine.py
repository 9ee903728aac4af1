"""The round state machine, driven by real devices and a scripted protocol."""

import dataclasses

import numpy as np
import pytest

from ldp_client.core.codec.answers import encode_counts
from ldp_client.core.codec.plans import encode_plan
from ldp_client.core.codec.reports import Reports, join_answers
from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Plan
from ldp_client.core.responder import Verdict
from ldp_common.arrays import Rows
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_server.engine.contract import Protocol, RollingRound
from ldp_server.engine.release import Guarantee, Release
from ldp_server.engine.rounds import Engine, Step, design_study
from tests.core.helpers import bits, counts, devices

NODES = 6
DEGREES = counts([0] * NODES, UNIT // 10, asked=range(5))


def scripted(*rounds, ends=1, memory=0):
    def step(setting, state, history):
        return state, [*rounds, Release(Guarantee(1.0), np.zeros((0, 2), int))][len(history)]

    step.memory = lambda nodes, epsilon: memory
    return protocol_of(step, len(rounds), ends)


def protocol_of(step, max_rounds, ends=1):
    return Protocol("scripted", "", max_rounds, ends, function=step)


def started(*rounds, ends=1):
    protocol = scripted(*rounds, ends=ends)
    engine = Engine(design_study("s", protocol, NODES, UNIT), protocol, seed=0)
    engine.advance()
    return engine


def reports_of(engine, members, key=b"key"):
    return devices(NODES, {member: [5] for member in members}, key).answer(engine.rounds[-1].plan)


def forged(degrees):
    encoded = encode_counts(np.array(list(degrees.values()))[:, None])
    data = join_answers([(np.arange(len(degrees)), encoded)], len(degrees))
    return Reports("s", 1, np.array(list(degrees)), data)


def test_a_report_counts_once_and_the_first_stands():
    engine = started([DEGREES])
    assert engine.receive(forged({1: 10, 3: 30})).tolist() == [Verdict.COUNTED] * 2
    verdicts = engine.receive(forged({0: 0, 1: 10, 3: 31})).tolist()
    assert verdicts == [Verdict.COUNTED, Verdict.REPEATED, Verdict.CONFLICTING]
    assert engine.rounds[0].waiting == 2
    engine.seal()
    (answers,) = engine.rounds[0].answers
    assert (answers.members.tolist(), answers.counts.tolist()) == ([0, 1, 3], [[0], [10], [30]])


def test_a_late_report_counts_until_the_release():
    engine = started([DEGREES], [DEGREES], [DEGREES])
    engine.receive(forged({1: 10, 2: 20}))
    engine.advance()
    late = reports_of(engine, [1, 2])
    engine.advance()
    assert engine.rounds[1].answers[0].members.tolist() == []
    assert engine.receive(late.take(slice(1))).tolist() == [Verdict.COUNTED]
    assert engine.rounds[1].answers[0].members.tolist() == [1]
    engine.advance()
    assert engine.receive(late).tolist() == [Verdict.REPEATED, Verdict.LATE]


def test_only_those_who_joined_and_stayed_are_asked_listed_or_released():
    pairs = np.array([[0, 1], [0, 2], [1, 3], [2, 3], [3, 4]])
    questions = [counts([0, 0, 1, 1, 2, 2], UNIT // 10), bits(NODES, UNIT // 10, scope=[4, 5])]
    engine = started([DEGREES], questions, Release(Guarantee(1.0), pairs, suspects=np.arange(5)))
    engine.receive(reports_of(engine, range(4)))
    engine.advance()
    by_group, among_absent = engine.rounds[1].plan.questions
    assert by_group.groups.tolist() == [0, 0, 1, 1, -1, -1]
    assert by_group.asked.tolist() == [True] * 4 + [False] * 2
    assert not among_absent.asked.any() and not among_absent.scope[4:].any()

    after_leaving = reports_of(engine, [1, 2])
    engine.leave(np.array([1]))
    assert engine.receive(after_leaving).tolist() == [Verdict.LATE, Verdict.COUNTED]
    assert (engine.rounds[1].waiting, engine.turnout) == (2, 3 / 5)
    assert engine.rounds[0].answers[0].members.tolist() == [0, 2, 3]
    engine.advance()
    assert engine.release.edges.tolist() == [[0, 2], [2, 3]]
    assert engine.release.suspects.tolist() == [0, 2, 3]


def rolling(intermittent, second_asks):
    rest = UNIT - 2 * DEGREES.epsilon
    first, second = (counts([-1] * 4 + [0, -1], rest, asked=a) for a in (range(4), second_asks))
    engine = started([DEGREES], RollingRound([first], 2), RollingRound([second], 2))
    engine.intermittent = intermittent
    engine.receive(reports_of(engine, range(5)))
    engine.advance()
    return engine


def test_a_rolling_round_is_handed_to_the_first_to_come_and_charges_only_them():
    engine = rolling(True, second_asks=[0, 2])
    current = engine.rounds[1]
    assert [current.hand_to(member) for member in (4, 3, 3, 1, 0)] == [0, 1, 0, 1, 0]
    with pytest.raises(MalformedError, match="did not ask"):
        engine.receive(reports_of(engine, [0]))
    silent = reports_of(engine, [1])
    engine.receive(reports_of(engine, [3]))
    engine.advance()
    assert engine.receive(silent).tolist() == [Verdict.COUNTED]
    [answers] = current.answers
    assert np.flatnonzero(answers.question.asked).tolist() == answers.members.tolist() == [1, 3]
    assert engine.accountant.edge_loss() == UNIT


def test_a_member_that_was_handed_a_plan_is_charged_though_it_never_answers():
    engine = rolling(True, second_asks=[0, 2])
    engine.rounds[1].hand_to(2)
    with pytest.raises(BudgetError, match="an edge"):
        engine.advance()


def test_a_rolling_round_of_an_always_on_fleet_does_not_depend_on_arrivals():
    current = rolling(False, second_asks=[2]).rounds[1]
    assert (current.quota, np.flatnonzero(current.plan.asked).tolist()) == (0, [0, 1])


def test_merged_batches_still_recognise_each_report(monkeypatch):
    monkeypatch.setattr("ldp_server.engine.rounds._MOST_LOOSE_BATCHES", 1)
    engine = started([DEGREES])
    for member in (4, 0, 3, 1, 2):
        engine.receive(forged({member: member}))
    assert len(engine.rounds[0].batches) == 3
    verdicts = engine.receive(forged({0: 0, 1: 1, 2: 2, 3: 9, 4: 4})).tolist()
    assert verdicts == [Verdict.REPEATED] * 3 + [Verdict.CONFLICTING, Verdict.REPEATED]


def test_a_study_ends_even_if_nobody_reports():
    engine = started([DEGREES, bits(NODES, UNIT // 10)])
    engine.advance()
    degrees, pairs = engine.rounds[0].answers
    assert (degrees.counts.shape, len(pairs.ones()[0])) == ((0, 1), 0)
    assert engine.release is not None


@pytest.mark.parametrize(
    "bad",
    [
        forged({0: 0, 1: NODES + 301}),
        forged({0: 0, 5: 0}),
        forged({0: 0, 2**32: 0}),
        dataclasses.replace(forged({0: 0}), round=0),
        dataclasses.replace(forged({0: 0}), round=2),
        dataclasses.replace(forged({0: 0}), study="another"),
        dataclasses.replace(forged({0: 0}), data=Rows.of_bytes([b""])),
    ],
)
def test_a_bad_batch_is_refused_whole(bad):
    engine = started([DEGREES])
    with pytest.raises(MalformedError):
        engine.receive(bad)
    assert engine.rounds[0].waiting == 5


def test_the_answers_do_not_depend_on_arrival_order_or_batching():
    def answers(batches):
        engine = started([DEGREES, bits(NODES, UNIT // 10)])
        for members in batches:
            engine.receive(reports_of(engine, members))
        engine.seal()
        return [(a.members.tolist(), a.encoded.to_bytes()) for a in engine.rounds[0].answers]

    assert answers([range(6)]) == answers([[5], [1, 3], [0, 3, 4], [2]])


def test_a_pair_may_be_spent_exactly_but_not_a_millionth_more():
    rest = 8 * UNIT // 10
    engine = started([DEGREES], [bits(NODES, rest, oriented=True)])
    engine.receive(reports_of(engine, range(5)))
    engine.advance()
    assert engine.accountant.edge_loss() == UNIT

    engine = started([DEGREES], [bits(NODES, rest + 1, oriented=True)])
    engine.receive(reports_of(engine, range(5)))
    with pytest.raises(BudgetError, match="an edge"):
        engine.advance()
    assert (len(engine.rounds), engine.accountant.edge_loss()) == (1, UNIT - rest)


@pytest.mark.parametrize(
    ("questions", "ends", "whom"),
    [
        ([bits(NODES)], 1, "an edge"),
        ([bits(NODES, oriented=True)] * 2, 1, "an edge"),
        ([bits(NODES, oriented=True)], 2, "a device"),
    ],
)
def test_a_greedy_plan_is_never_published(questions, ends, whom):
    with pytest.raises(BudgetError, match=whom):
        started(questions, ends=ends)


def test_a_stored_plan_is_costed_again_when_published():
    engine = started([bits(NODES, UNIT // 2, oriented=True)])
    step = Step({}, engine.rounds[0].encoded)
    poorer = Engine(dataclasses.replace(engine.study, epsilon_edge=UNIT // 4), engine.protocol, 0)
    with pytest.raises(BudgetError):
        poorer.publish(step)


def plan_step(study, number):
    return Step({"changed": np.ones(1)}, encode_plan(Plan(study, number, (DEGREES,))))


@pytest.mark.parametrize(("study", "number"), [("another", 2), ("s", 1), ("s", 3)])
def test_only_the_next_round_of_this_study_is_published(study, number):
    engine = started([DEGREES], [DEGREES], [DEGREES])
    engine.seal()
    with pytest.raises(MalformedError, match="not round 2 of 's'"):
        engine.publish(plan_step(study, number))
    assert (len(engine.rounds), engine.accountant.device_loss(), engine.state) == (
        1,
        UNIT // 10,
        {},
    )
    engine.publish(plan_step("s", 2))
    assert len(engine.rounds) == 2


def test_a_round_past_the_protocols_limit_is_neither_planned_nor_published():
    engine = started([DEGREES])
    engine.seal()
    engine.protocol = protocol_of(lambda setting, state, history: (state, [DEGREES]), 1)
    with pytest.raises(MalformedError, match="limit of 1"):
        engine.next_step()
    with pytest.raises(MalformedError, match="limit of 1"):
        engine.publish(plan_step("s", 2))


def test_nothing_is_published_after_the_release():
    engine = started([DEGREES], [DEGREES])
    first, second = (Release(Guarantee(1.0), np.zeros((0, 2), int)) for _ in range(2))
    engine.publish(Step({}, first))
    for step in plan_step("s", 2), Step({}, second):
        with pytest.raises(MalformedError, match="already been released"):
            engine.publish(step)
    assert (len(engine.rounds), engine.release is first) == (1, True)


@pytest.mark.parametrize(("nodes", "memory", "complaint"), [(1, 0, "2 members"), (9, 1e18, "GiB")])
def test_a_hopeless_study_is_refused_at_the_start(nodes, memory, complaint):
    with pytest.raises(InputError, match=complaint):
        design_study("s", scripted(memory=memory), nodes, UNIT, memory=1e12)
