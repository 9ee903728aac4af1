"""The codec against fixed bytes, which every later release must read in the same way."""

import json
from pathlib import Path

import numpy as np
import pytest

from ldp_client.core.codec.answers import encode_bits, encode_counts
from ldp_client.core.codec.plans import decode_plan, encode_plan
from ldp_client.core.codec.reports import Reports, decode_reports, encode_reports, join_answers
from ldp_client.core.questions import Counts
from ldp_server.engine.answers import check_reports, gather_answers
from tests.core.helpers import covers, described, rows

GOLDEN = Path(__file__).parents[2] / "proto" / "golden"


@pytest.fixture(params=["study_small.json", "study_wide.json"])
def vector(request):
    return json.loads((GOLDEN / request.param).read_text())


@pytest.fixture
def plan(vector):
    return decode_plan(bytes.fromhex(vector["plan_hex"]), vector["nodes"])


def test_the_plan(vector, plan):
    # Builds of zlib compress differently, so our own bytes are only compared by what they mean.
    for read in plan, decode_plan(encode_plan(plan), vector["nodes"]):
        assert (read.study, read.round) == (vector["study"], vector["round"])
        assert list(map(described, read.questions)) == vector["questions"]


def test_reading_the_reports(vector, plan):
    reports = decode_reports(bytes.fromhex(vector["reports_hex"]))
    check_reports(reports, plan)
    for answers, expected in zip(gather_answers([reports], plan), vector["answers"], strict=True):
        if isinstance(answers.question, Counts):
            read = answers.counts.tolist()
        else:
            reporters, subjects = answers.ones()
            read = [subjects[reporters == member].tolist() for member in answers.members]
        assert dict(zip(map(str, answers.members), read, strict=True)) == expected


def encoded(question, answers):
    if isinstance(question, Counts):
        return encode_counts(np.array(list(answers.values())))
    nodes, places, lengths = len(question.asked), [], []
    for member, ones in zip(map(int, answers), answers.values(), strict=True):
        window = [v for v in np.roll(range(nodes), -member) if covers(question, member, v)]
        places.append([window.index(one) for one in ones])
        lengths.append(len(window))
    return encode_bits(rows(places), np.array(lengths))


def test_writing_the_reports(vector, plan):
    members = np.array(list(map(int, vector["answers"][0])))
    parts = [
        (np.flatnonzero(question.asked[members]), encoded(question, answers))
        for question, answers in zip(plan.questions, vector["answers"], strict=True)
    ]
    reports = Reports(plan.study, plan.round, members, join_answers(parts, len(members)))
    assert encode_reports(reports).hex() == vector["reports_hex"]
