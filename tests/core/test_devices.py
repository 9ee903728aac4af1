"""What devices put on the wire, and what they refuse."""

import dataclasses
import decimal
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from ldp_client.core.codec.answers import decode_bits, encode_bits
from ldp_client.core.codec.plans import MAX_ANSWERS, MAX_GROUPS
from ldp_client.core.epsilon import UNIT, millionths
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import KEEP_ALL, Counts, Study
from ldp_client.core.responder import Responder
from ldp_common.arrays import Rows
from ldp_common.errors import BudgetError, InputError, MalformedError
from tests.core.helpers import NOISELESS, bits, counts, covers, devices, heard, plan_of
from tests.core.strategies import contact_lists, question_lists, quick


@quick
@given(question_lists(epsilons=st.just(NOISELESS), keeps=st.just(KEEP_ALL)), st.data())
def test_without_noise_an_answer_is_exactly_the_covered_contacts(questions, data):
    nodes = len(questions[0].asked)
    lists = data.draw(contact_lists(nodes))
    for question, answers in zip(questions, heard(plan_of(*questions), lists), strict=True):
        assert answers.members.tolist() == np.flatnonzero(question.asked).tolist()
        truth = {
            (u, v) for u in lists for v in range(nodes) if v in lists[u] and covers(question, u, v)
        }
        if isinstance(question, Counts):
            expected = np.zeros((nodes, question.groups.max() + 1), int)
            for member, contact in truth:
                expected[member, question.groups[contact]] += 1
            assert answers.counts.tolist() == expected[question.asked].tolist()
        else:
            assert sorted(zip(*answers.ones(), strict=True)) == sorted(truth)
            windows = [sum(covers(question, u, v) for v in range(nodes)) for u in answers.members]
            assert answers.lengths.tolist() == windows


@quick
@given(question_lists(), st.data())
def test_a_report_depends_only_on_its_own_covered_contacts_and_not_on_its_batch(questions, data):
    nodes, plan = len(questions[0].asked), plan_of(*questions)
    lists = data.draw(contact_lists(nodes))
    together = devices(nodes, lists).answer(plan)
    for member, report in zip(together.members.tolist(), together.data.to_bytes(), strict=True):
        known = [v for v in range(nodes) if v in lists[member]]
        covered = [v for v in known if any(covers(question, member, v) for question in questions)]
        assert devices(nodes, {member: covered}).answer(plan).data.to_bytes() == [report]


@pytest.mark.parametrize("keep", [KEEP_ALL, KEEP_ALL // 10])
@pytest.mark.parametrize("epsilon", [0.01, 1, 4])
def test_both_rates_of_a_bit_on_the_wire(epsilon, keep):
    nodes = 600
    linked = np.random.default_rng(0).random((nodes, nodes)) < 0.3
    np.fill_diagonal(linked, False)
    lists = dict(enumerate(map(np.flatnonzero, linked)))
    (answers,) = heard(plan_of(bits(nodes, millionths(epsilon), keep=keep)), lists)
    true_ones = linked[answers.ones()]
    flip, strangers = 1 / (1 + math.exp(epsilon)), nodes * (nodes - 1) - linked.sum()
    rates = flip * keep / KEEP_ALL, (1 - flip) * keep / KEEP_ALL
    assert answers.chances == pytest.approx(rates)
    assert binomtest((~true_ones).sum(), strangers, rates[0]).pvalue > 1e-3
    assert binomtest(true_ones.sum(), linked.sum(), rates[1]).pvalue > 1e-3


def test_both_rates_of_a_count_on_the_wire():
    nodes = 40_000
    lists = {member: [member - 1] * (member % 2) for member in range(nodes)}
    (answers,) = heard(plan_of(counts([0] * nodes)), lists)
    without, with_one = (answers.counts.reshape(-1, 2) > 0).sum(0)
    assert binomtest(without, nodes // 2, 1 / (1 + math.e)).pvalue > 1e-3
    assert binomtest(with_one, nodes // 2, math.e / (1 + math.e)).pvalue > 1e-3


@pytest.mark.parametrize("epsilon", [UNIT // 100, UNIT, 6 * UNIT])
def test_no_coin_is_drawn_twice(monkeypatch, epsilon):
    drawn, honest = [], RandomStream.words

    def recorded(stream, members, slots):
        drawn.extend((stream, *cell) for cell in zip(members.tolist(), slots.tolist(), strict=True))
        return honest(stream, members, slots)

    monkeypatch.setattr(RandomStream, "words", recorded)
    nodes = 300
    questions = counts(np.arange(nodes) % 5, epsilon), bits(nodes, epsilon, keep=KEEP_ALL // 10)
    fleet = devices(nodes, dict.fromkeys(range(nodes), range(20)))
    for number in 1, 2:
        fleet.answer(plan_of(*questions, *questions, round=number))
    assert len(set(drawn)) == len(drawn) > 4 * nodes * 20


def test_no_noise_repeats_across_questions_rounds_or_studies():
    question, noises = counts(np.arange(30), UNIT // 10), []
    for name in "s", "t":
        study = Study(name, "test", 30, UNIT, UNIT)
        device = Responder(study, np.array([0]), Rows.of_bytes([b""]), b"key")
        for number in 1, 2:
            plan = dataclasses.replace(plan_of(question, question, round=number), study=name)
            report = device.answer(plan).data.values.tobytes()
            noises += [report[1:20], report[report[0] + 2 :][:19]]
    assert len(set(noises)) == 8


@pytest.mark.parametrize("contacts", [[], [5], list(range(200))])
@pytest.mark.parametrize("epsilon", [UNIT, 2 * UNIT, 5 * UNIT])
def test_the_bytes_are_a_function_of_the_noisy_answer(contacts, epsilon):
    (answers,) = heard(plan_of(bits(200, epsilon)), dict.fromkeys(range(200), contacts))
    row, place = decode_bits(answers.encoded, answers.lengths)
    ones = Rows.of_sizes(place[np.lexsort([place, row])], np.bincount(row, minlength=200))
    assert encode_bits(ones, answers.lengths).to_bytes() == answers.encoded.to_bytes()


@pytest.mark.parametrize("epsilon", [1, UNIT // 100, 37 * UNIT, 1000 * UNIT, 10_000 * UNIT])
def test_a_hub_answers_at_any_epsilon_and_may_always_be_lying(epsilon):
    questions = counts([0] * 3000, epsilon, asked=[0]), bits(3000, epsilon, asked=[1])
    device = devices(3000, {0: range(3000), 1: range(3000)}, limit=epsilon)
    assert device.answer(plan_of(*questions)).members.tolist() == [0, 1]
    assert 0 < min(questions[1].chances) < max(map(float, questions[1].chances)) < 1


@pytest.mark.parametrize("values", [np.array([]), np.array([2**63 + 1, 3], np.uint64)])
def test_no_list_makes_a_device_fail(values):
    contacts = Rows.of_sizes(values, np.array([len(values)]))
    device = Responder(Study("s", "test", 9, UNIT, 2 * UNIT), np.array([0]), contacts)
    assert len(device.answer(plan_of(counts([0] * 9), bits(9))).members) == 1


def test_the_most_demanding_plan_takes_little_memory():
    nodes = 10_000
    dense = [bits(nodes, 1 + number) for number in range(MAX_ANSWERS - 1)]
    wide = counts(np.arange(nodes) % MAX_GROUPS, 1)
    plan, device = plan_of(wide, *dense), devices(nodes, {7: range(nodes)})
    tracemalloc.start()
    device.answer(plan)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


def test_a_refused_plan_costs_nothing():
    device = devices(4, {0: [1]}, limit=UNIT)
    device.answer(plan_of(bits(4, millionths(0.1))))
    rest = plan_of(bits(4, millionths(0.9)), round=2)
    for plan, error in [
        (plan_of(bits(4, millionths(0.9) + 1), round=2), BudgetError),
        (plan_of(bits(4, UNIT // 2), bits(4, UNIT // 2), round=2), BudgetError),
        (plan_of(bits(4, 1)), MalformedError),
        (plan_of(bits(5, 1), round=2), MalformedError),
        (dataclasses.replace(rest, study="another"), MalformedError),
    ]:
        with pytest.raises(error):
            device.answer(plan)
    device.answer(rest)
    assert device.accountant.device_loss(device.members) == UNIT


def test_an_epsilon_is_read_exactly_and_rounded_down():
    assert millionths(0.1) + millionths(0.9) == millionths("1") == UNIT
    assert millionths("0." + "9" * 40) == UNIT - 1
    with decimal.localcontext(prec=2):
        assert millionths("1.999") == 1_999_000


@pytest.mark.parametrize("bad", [0, -1, math.nan, math.inf, "", "one", "sNaN", "1e999999", 1e-9])
def test_an_unusable_epsilon_is_refused(bad):
    with pytest.raises(InputError, match="must be a number from"):
        millionths(bad)
