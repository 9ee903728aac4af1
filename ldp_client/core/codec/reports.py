"""A report is one member's answers to one plan. Reports travel in columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldp_client.core.codec import varints
from ldp_client.core.codec.messages import parse
from ldp_client.core.questions import Plan
from ldp_client.wire import study_pb2
from ldp_common.arrays import Ints, Rows, offsets_of, ranges
from ldp_common.errors import MalformedError


@dataclass(frozen=True, eq=False)
class Reports:
    """Row `i` of `data` is the report of `members[i]`. Members ascend."""

    study: str
    round: int
    members: Ints
    data: Rows

    def take(self, rows: Ints | slice) -> Reports:
        return Reports(self.study, self.round, self.members[rows], self.data.take(rows))


def encode_reports(reports: Reports) -> bytes:
    return study_pb2.Reports(
        study=reports.study,
        round=reports.round,
        member_steps=np.diff(reports.members, prepend=0).tolist(),
        sizes=reports.data.sizes.tolist(),
        data=reports.data.values.tobytes(),
    ).SerializeToString()


def decode_reports(encoded: bytes) -> Reports:
    message = parse(study_pb2.Reports, encoded)
    steps, sizes = np.array(message.member_steps, np.int64), np.array(message.sizes, np.int64)
    data = np.frombuffer(message.data, np.uint8)
    if len(steps) != len(sizes) or sizes.sum() != len(data):
        raise MalformedError("the members, sizes and data of a batch of reports do not agree")
    if not steps[1:].all():
        raise MalformedError("a batch has two reports from one member")
    return Reports(message.study, message.round, np.cumsum(steps), Rows.of_sizes(data, sizes))


def join_answers(answers: Sequence[tuple[Ints, Rows]], count: int) -> Rows:
    """Build `count` reports from each question's (rows that answered, their answers)."""
    pieces = []
    for rows, encoded in answers:
        lengths = varints.encode(Rows(encoded.sizes, np.arange(len(rows) + 1)))
        pieces += [(rows, lengths), (rows, encoded)]
    sizes = np.zeros(count, np.int64)
    for rows, piece in pieces:
        sizes[rows] += piece.sizes
    offsets = offsets_of(sizes)
    data, cursors = np.empty(offsets[-1], np.uint8), offsets[:-1].copy()
    for rows, piece in pieces:
        piece.write_into(data, cursors[rows])
        cursors[rows] += piece.sizes
    return Rows(data, offsets)


def split_answers(reports: Reports, plan: Plan) -> dict[int, tuple[Ints, Rows]]:
    """By question number: the members that answered it, and their answers."""
    data, ends = reports.data.values, reports.data.offsets[1:]
    cursors = reports.data.offsets[:-1].copy()
    answers = {}
    for number, question in enumerate(plan.questions):
        rows = np.flatnonzero(question.asked[reports.members])
        if not len(rows):
            continue
        sizes, starts = varints.read(data, cursors[rows], ends[rows])
        cursors[rows] = starts + sizes
        if (cursors > ends).any():
            raise MalformedError("a report ends too soon")
        answers[number] = reports.members[rows], Rows.of_sizes(data[ranges(starts, sizes)], sizes)
    if (cursors != ends).any():
        raise MalformedError("a report holds more than was asked for")
    return answers
