"""The round state machine, driven by real devices and a scripted protocol."""

import dataclasses
import types

import numpy as np
import pytest

from ldp_client.core.codec.answers import encode_counts
from ldp_client.core.codec.plans import encode_plan
from ldp_client.core.codec.reports import Reports, join_answers
from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Plan
from ldp_common.arrays import Rows
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_server.engine.contract import Protocol
from ldp_server.engine.release import Guarantee, Release
from ldp_server.engine.rounds import Engine, Step, Verdict, design_study
from tests.core.helpers import bits, counts, devices

NODES = 6
DEGREES = counts([0] * NODES, UNIT // 10, asked=range(5))


def scripted(*rounds, ends=1, memory=0):
    def step(setting, state, history):
        return state, [*rounds, Release(Guarantee(1.0), np.zeros((0, 2), int))][len(history)]

    protocol = Protocol("scripted", "", len(rounds), ends)
    vars(protocol)["module"] = types.SimpleNamespace(step=step, memory=lambda *_: memory)
    return protocol


def started(*rounds, ends=1, deadline=100):
    protocol = scripted(*rounds, ends=ends)
    engine = Engine(design_study("s", protocol, NODES, UNIT), protocol, seed=0)
    engine.advance(deadline)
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


def test_after_the_seal_a_retry_is_recognised_and_a_new_report_is_late():
    engine = started([DEGREES], [DEGREES])
    engine.receive(forged({1: 10}))
    engine.advance()
    assert engine.receive(forged({1: 10, 2: 20})).tolist() == [Verdict.REPEATED, Verdict.LATE]
    assert engine.rounds[0].answers[0].members.tolist() == [1]
    assert engine.rounds[1].waiting == 5


def test_a_round_is_due_when_all_have_reported_or_at_its_deadline():
    engine = started([DEGREES], deadline=100)
    engine.receive(reports_of(engine, range(4)))
    assert not engine.rounds[0].is_due(99.9)
    assert engine.rounds[0].is_due(100)
    engine.receive(reports_of(engine, [4]))
    assert engine.rounds[0].is_due(0)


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


def test_a_pair_may_be_spent_exactly_but_not_a_millionth_more_even_if_nobody_answered():
    rest = 8 * UNIT // 10
    engine = started([DEGREES], [bits(NODES, rest, oriented=True)])
    engine.advance()
    assert engine.accountant.edge_loss() == UNIT

    engine = started([DEGREES], [bits(NODES, rest + 1, oriented=True)])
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
    engine.protocol.module.step = lambda setting, state, history: (state, [DEGREES])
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
        design_study("s", scripted(memory=memory), nodes, UNIT)
