import itertools
import zlib
from dataclasses import replace

import numpy as np
import pytest

from ldp_client.core import triangles
from ldp_client.core.codec.answers import decode_counts
from ldp_client.core.codec.plans import decode_plan, encode_plan
from ldp_client.core.codec.reports import split_answers
from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import Plan, Study
from ldp_client.core.responder import Responder
from ldp_client.core.triangles import CENTRE_UNIT, STEPS, Triangles, noisy_triangles, pack_links
from ldp_client.wire import study_pb2
from ldp_common.arrays import Rows
from ldp_common.errors import BudgetError, MalformedError


def question_of(matrix, centre=0, epsilon=UNIT, nodes=None):
    nodes = nodes or len(matrix)
    groups = np.where(np.arange(nodes) < len(matrix), 0, -1)
    asked, links = np.ones(nodes, bool), pack_links(matrix)
    return Triangles(epsilon=epsilon, asked=asked, groups=groups, links=links, centre=centre)


@pytest.mark.parametrize("centre", [0, 9000, CENTRE_UNIT])
def test_one_contact_moves_no_answer_by_more_than_the_noise_hides(centre, monkeypatch):
    """Every public graph on five members, and every list of one of them or of an outsider."""
    monkeypatch.setattr(triangles, "two_sided_geometric", lambda *_: 0)
    holds = np.array(list(itertools.product([False, True], repeat=5)))
    lists = Rows.of_sizes(holds.nonzero()[1], holds.sum(axis=1))
    neighbouring = np.arange(32)[:, None] ^ 1 << np.arange(5)
    most = 0
    for number, bits in enumerate(itertools.product([False, True], repeat=10)):
        matrix = np.zeros((5, 5), bool)
        matrix[np.tril_indices(5, -1)] = bits
        question, stream = question_of(matrix, centre, nodes=6), RandomStream(b"%032d" % number)
        answers = noisy_triangles(question, np.full(32, 4 + number % 2), lists, stream)[:, 0]
        most = max(most, np.abs(answers[neighbouring] - answers[:, None]).max())
    assert 0.8 * STEPS <= most <= STEPS
    assert question.step_epsilon * STEPS <= question.epsilon


def test_answers_have_the_stated_mean_and_noise_and_are_charged():
    matrix, nodes = np.zeros((4, 4), bool), 20_004
    matrix[[1, 2], [0, 0]] = True
    question = question_of(matrix, CENTRE_UNIT // 7, 2 * UNIT, nodes)
    plan = decode_plan(encode_plan(Plan("s", 1, (question,))), nodes)
    members = np.arange(4, nodes)
    lists = Rows.of_sizes(np.tile([0, 1, 2, 3, 9], len(members)), np.full(len(members), 5))
    devices = Responder(Study("s", "", nodes, 4 * UNIT, 2 * UNIT), members, lists, b"key")
    [(_, encoded)] = split_answers(devices.answer(plan), plan).values()
    answers = decode_counts(encoded, plan.questions[0]) / STEPS
    assert answers.mean() == pytest.approx((2 - 6 / 7) / 3, abs=0.015)
    assert answers.var() == pytest.approx(2 / 2**2, rel=0.05)
    with pytest.raises(BudgetError):
        devices.answer(replace(plan, round=2))


@pytest.mark.parametrize(
    "change",
    [
        {"links": b"junk"},
        {"links": zlib.compress(bytes(10**7))},
        {"links": zlib.compress(b"")},
        {"centre": CENTRE_UNIT + 1},
        {"epsilon": STEPS - 1},
        {"oriented": True},
        {"gaussian": True},
        {"groups": [2]},
        {"kind": study_pb2.Question.KIND_COUNTS},
    ],
)
def test_a_malformed_question_is_refused(change):
    encoded = encode_plan(Plan("s", 1, (question_of(np.ones((9, 9), bool)),)))
    message = study_pb2.Plan.FromString(encoded)
    for name in change:
        message.questions[0].ClearField(name)
    message.questions[0].MergeFrom(study_pb2.Question(**change))
    with pytest.raises(MalformedError):
        decode_plan(message.SerializeToString(), 9)


def test_a_scope_too_large_for_a_device_is_refused():
    with pytest.raises(MalformedError, match="over 8,192 members"):
        replace(question_of(np.ones((2, 2), bool)), groups=np.zeros(8193, int))
