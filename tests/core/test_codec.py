"""Plans and reports survive the wire, and anything else is refused with a clear error."""

import random
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec import varints
from ldp_client.core.codec.answers import decode_bits, decode_counts, encode_bits, encode_counts
from ldp_client.core.codec.plans import MAX_ANSWERS, MAX_GROUPS, decode_plan, encode_plan
from ldp_client.core.codec.reports import Reports, decode_reports, encode_reports
from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import KEEP_ALL, Counts, Plan
from ldp_client.wire import study_pb2
from ldp_common.arrays import Rows
from ldp_common.errors import BudgetError, MalformedError
from ldp_server.engine.answers import check_reports, gather_answers
from tests.core.helpers import bits, counts, described, devices, plan_of, rows
from tests.core.strategies import question_lists, quick


@quick
@given(question_lists())
def test_a_plan_survives_the_wire(questions):
    assert list(map(described, plan_of(*questions).questions)) == list(map(described, questions))


@pytest.mark.parametrize("groups", [256, 257, MAX_GROUPS])
def test_a_plan_with_many_cells_survives_the_wire(groups):
    question = counts(np.random.default_rng(0).permutation(5000) % groups)
    assert described(plan_of(question).questions[0]) == described(question)


@quick
@given(st.lists(st.lists(st.integers(0, 2**35 - 1), max_size=4), max_size=5))
def test_varints_are_protobufs(lists):
    encoded = varints.encode(rows(lists))
    assert [
        row.tolist() for row in map(varints.decode(encoded).__getitem__, range(len(lists)))
    ] == lists
    for numbers, data in zip(lists, encoded.to_bytes(), strict=True):
        fields = [study_pb2.Question(epsilon=number).SerializeToString() for number in numbers]
        assert data == b"".join(field[1:] or b"\0" for field in fields)


def test_counts_survive_the_wire_up_to_their_bounds():
    question = counts([0, 0, 1], epsilon=UNIT // 10)
    extremes = np.array([[-300, 301], [302, -300], [0, -1]])
    assert decode_counts(encode_counts(extremes), question).tolist() == extremes.tolist()
    for beyond in [-301, 0], [303, 0], [0, 302]:
        with pytest.raises(MalformedError, match="beyond"):
            decode_counts(encode_counts(np.array([beyond])), question)


@quick
@given(st.lists(st.tuples(st.integers(0, 400), st.sets(st.integers(0, 399))), min_size=1))
def test_bits_survive_the_wire_and_are_never_longer_than_packed(windows):
    lengths = np.array([length for length, _ in windows])
    ones = [sorted(place for place in places if place < length) for length, places in windows]
    encoded = encode_bits(rows(ones), lengths)
    expected = [(row, place) for row, places in enumerate(ones) for place in places]
    assert sorted(zip(*decode_bits(encoded, lengths), strict=True)) == expected
    assert (encoded.sizes <= np.minimum(np.ceil(lengths / 8), 2 * rows(ones).sizes)).all()


def valid_plan():
    questions = counts([0, 1, 1, -1] * 10), bits(40, 3 * UNIT, asked=range(30), oriented=True)
    return encode_plan(Plan("s", 1, questions))


@pytest.mark.parametrize(
    ("part", "field", "value", "complaint"),
    [
        (None, "nodes", 2**32 - 1, "members"),
        (None, "round", 0, "round"),
        (None, "round", 257, "round"),
        (None, "cells", b"not zlib", "corrupt"),
        (None, "cells", zlib.compress(bytes(39)), "one cell a member"),
        (None, "cells", zlib.compress(bytes(40)) + b"more", "one cell a member"),
        (None, "cells", zlib.compress(b"\xff" * 40), "does not describe"),
        (0, "kind", 99, "unknown kind"),
        (0, "epsilon", 0, "epsilon"),
        (0, "epsilon", 2**64 - 1, "epsilon"),
        (0, "asked", b"", "every cell"),
        (0, "keep", 1, "thins"),
        (1, "keep", 0, "malformed bits"),
        (1, "keep", KEEP_ALL + 1, "malformed bits"),
    ],
)
def test_a_plan_out_of_range_is_refused(part, field, value, complaint):
    message = study_pb2.Plan.FromString(valid_plan())
    setattr(message if part is None else message.questions[part], field, value)
    with pytest.raises(MalformedError, match=complaint):
        decode_plan(message.SerializeToString(), 40)


@pytest.mark.parametrize(
    ("questions", "complaint"),
    [
        ([bits(4, 1)] * (MAX_ANSWERS + 1), "asks a member more"),
        ([bits(4, asked=[])] * 129, "1 to 128 questions"),
        ([counts([0, MAX_GROUPS])], "groups"),
        ([bits(4, scope=[])], "empty scope"),
    ],
)
def test_a_plan_that_asks_too_much_is_refused(questions, complaint):
    with pytest.raises(MalformedError, match=complaint):
        plan_of(*questions)


def test_an_unknown_field_of_a_question_is_refused():
    message = study_pb2.Plan.FromString(valid_plan())
    message.questions[1].MergeFromString(b"\xf8\x07\x01")
    with pytest.raises(MalformedError, match="does not know"):
        decode_plan(message.SerializeToString(), 40)


def test_cells_are_not_inflated_past_the_roster():
    message = study_pb2.Plan.FromString(valid_plan())
    message.cells = zlib.compress(bytes(20 << 20), 1)
    tracemalloc.start()
    with pytest.raises(MalformedError, match="one cell a member"):
        decode_plan(message.SerializeToString(), 40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize(
    ("question", "report", "complaint"),
    [
        (counts([0, 1]), "", "ends too soon"),
        (counts([0, 1]), "03 0000", "ends too soon"),
        (counts([0, 1]), "02 0000 00", "more than was asked"),
        (counts([0, 1]), "01 00", "2 counts"),
        (counts([0, 1]), "02 0080", "middle of a number"),
        (counts([0, 1]), "07 00 808080808001", "longer than"),
        (bits(20), "04 00000000", "more bits"),
        (bits(20), "03 000008", "more bits"),
        (bits(20), "02 1200", "beyond its window"),
    ],
)
def test_an_impossible_report_is_refused(question, report, complaint):
    reports = Reports("s", 1, np.array([0]), Rows.of_bytes([bytes.fromhex(report)]))
    with pytest.raises(MalformedError, match=complaint):
        check_reports(reports, plan_of(question))


@pytest.mark.parametrize(
    ("steps", "sizes", "complaint"),
    [([1, 0], [1, 1], "two reports"), ([1], [1, 1], "agree"), ([1, 1], [1, 2], "agree")],
)
def test_an_inconsistent_batch_is_refused(steps, sizes, complaint):
    message = study_pb2.Reports(member_steps=steps, sizes=sizes, data=b"ab")
    with pytest.raises(MalformedError, match=complaint):
        decode_reports(message.SerializeToString())


def mutants(original, count):
    rng = random.Random(0)
    for _ in range(count):
        data = bytearray(original)
        for _ in range(rng.choice([1, 1, 2, 4])):
            start = rng.randrange(len(data))
            removed, added = rng.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 0), (4, 4)])
            data[start : start + removed] = rng.randbytes(added)
        yield bytes(data)


def test_a_fuzzed_plan_is_refused_or_answered_within_the_limit_whatever_the_list():
    answered = 0
    for encoded in mutants(valid_plan(), 6000):
        outcomes = set()
        for contacts in [], range(-1, 42):
            device = devices(40, {3: contacts}, limit=4 * UNIT)
            try:
                plan = decode_plan(encoded, 40)
                check_reports(device.answer(plan), plan)
                outcomes.add(
                    Accountant.empty(40).after(plan).device_loss(device.members) <= 4 * UNIT
                )
            except (MalformedError, BudgetError) as error:
                outcomes.add(str(error))
        assert len(outcomes) == 1
        assert False not in outcomes
        answered += True in outcomes
    assert 100 < answered < 3000


def test_a_fuzzed_batch_is_refused_or_can_be_read():
    plan, read = decode_plan(valid_plan(), 40), 0
    original = devices(40, {0: [], 3: [4, 9], 20: range(40), 35: [1]}).answer(plan)
    for encoded in mutants(encode_reports(original), 6000):
        try:
            reports = decode_reports(encoded)
            if reports.members.max(initial=0) >= 40:
                continue
            check_reports(reports, plan)
        except MalformedError:
            continue
        read += 1
        for answers in gather_answers([reports], plan):
            if isinstance(answers.question, Counts):
                assert np.abs(answers.counts).max(initial=0) <= 50
            else:
                reporters, subjects = answers.ones()
                assert np.isin((subjects - reporters) % 40, range(1, 21)).all()
    assert 100 < read < 3000
