"""A sealed round's answers, as protocols read them: by question, in roster order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ldp_client.core.codec.answers import (
    check_bits,
    decode_bits,
    decode_counts,
    decode_sparse_counts,
)
from ldp_client.core.codec.reports import Reports, split_answers
from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import GREATEST_EPSILON
from ldp_client.core.questions import Bits, Counts, Plan, Question
from ldp_common.arrays import Flags, Ints, Rows, chunks

_BYTES_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Answers:
    """What `members` answered to one question. The others who were asked dropped out."""

    question: Question
    members: Ints
    encoded: Rows

    @property
    def epsilon(self) -> float:
        """The parameter of the noise that the answers carry."""
        return min(self.question.epsilon, GREATEST_EPSILON) / UNIT

    @property
    def answered(self) -> Flags:
        answered = np.zeros(len(self.question.asked), bool)
        answered[self.members] = True
        return answered

    @cached_property
    def counts(self) -> Ints:
        """For `Counts`: a row for each of `members`, a column for each group."""
        assert isinstance(self.question, Counts)
        return decode_counts(self.encoded, self.question)

    @cached_property
    def positive_counts(self) -> tuple[Rows, Ints]:
        """For `Counts`: the groups that each of `members` counted above 0, and those counts.

        They are held in 32 and 16 bits, so a count above 65,535 is cut to that.
        """
        assert isinstance(self.question, Counts)
        parts = map(self._positive_counts, chunks(self.encoded.sizes, _BYTES_AT_ONCE))
        groups, counts = zip(*parts, strict=True)
        return Rows.stacked(groups), np.concatenate(counts)

    def _positive_counts(self, rows: slice) -> tuple[Rows, Ints]:
        assert isinstance(self.question, Counts)
        encoded = self.encoded.view(rows.start, rows.stop)
        if self.question.sparse:
            groups, counts = decode_sparse_counts(encoded, self.question)
        else:
            table = decode_counts(encoded, self.question)
            positive = table > 0
            groups, counts = Rows.of_sizes(positive.nonzero()[1], positive.sum(1)), table[positive]
        compact = Rows(groups.values.astype(np.uint32), groups.offsets)
        return compact, np.minimum(counts, 0xFFFF).astype(np.uint16)

    def free_decoded(self) -> None:
        """Give back the memory of `positive_counts`, several times that of the reports."""
        vars(self).pop("positive_counts", None)

    @property
    def chances(self) -> tuple[float, float]:
        """For `Bits`: the probability of a 1 for a stranger, and for a contact."""
        assert isinstance(self.question, Bits)
        for_stranger, for_contact = self.question.chances
        return float(for_stranger), float(for_contact)

    @cached_property
    def lengths(self) -> Ints:
        """For `Bits`: how many bits each of `members` reported."""
        assert isinstance(self.question, Bits)
        return self.question.windows(self.members)[1]

    def ones(self) -> tuple[Ints, Ints]:
        """For `Bits`: the (reporter, subject) of every 1."""
        reporters, subjects = zip(*self.ones_in_parts(), strict=True)
        return np.concatenate(reporters), np.concatenate(subjects)

    def ones_in_parts(self) -> Iterator[tuple[Ints, Ints]]:
        """The same, a few reporters at a time: unpacked, dense answers grow a hundredfold."""
        assert isinstance(self.question, Bits)
        twice_around = np.tile(self.question.listed, 2)
        for part in chunks(self.encoded.sizes, _BYTES_AT_ONCE):
            members = self.members[part]
            starts, lengths = self.question.windows(members)
            rows, places = decode_bits(self.encoded.take(part), lengths)
            yield members[rows], twice_around[starts[rows] + places]


def check_reports(reports: Reports, plan: Plan) -> None:
    """Raise `MalformedError` unless every report is a possible answer to the plan."""
    for number, (members, encoded) in split_answers(reports, plan).items():
        question = plan.questions[number]
        if isinstance(question, Counts):
            (decode_sparse_counts if question.sparse else decode_counts)(encoded, question)
        else:
            check_bits(encoded, question.windows(members)[1])


def gather_answers(batches: Sequence[Reports], plan: Plan) -> list[Answers]:
    """The same result whatever the batches and their order."""
    nobody = np.zeros(0, np.int64), Rows.of_bytes([])
    members = np.concatenate([nobody[0], *(batch.members for batch in batches)])
    data = Rows.stacked([nobody[1], *(batch.data for batch in batches)])
    reports = Reports(plan.study, plan.round, members, data).take(np.argsort(members))
    answers = split_answers(reports, plan)
    return [Answers(q, *answers.get(number, nobody)) for number, q in enumerate(plan.questions)]
