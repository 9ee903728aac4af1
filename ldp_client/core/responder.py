"""The client core: plans in, reports out, no I/O. A real device is a batch of one."""

import hmac
import os
from enum import IntEnum

import numpy as np

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.answers import encode_bits, encode_counts, encode_sparse_counts
from ldp_client.core.codec.reports import Reports, join_answers
from ldp_client.core.epsilon import UNIT
from ldp_client.core.labels import Label
from ldp_client.core.mechanisms import noisy_arcs, noisy_bits, noisy_counts, noisy_sparse_counts
from ldp_client.core.noise import RandomStream, flip_chance
from ldp_client.core.questions import Arcs, Counts, Plan, Question, Study
from ldp_common.arrays import Ints, Rows, chunks
from ldp_common.errors import BudgetError, MalformedError

_DRAWS_AT_ONCE = 1 << 17  # keeps the temporaries in the processor's cache


class Verdict(IntEnum):
    """What became of one report."""

    COUNTED = 0
    REPEATED = 1  # the same bytes were counted before
    CONFLICTING = 2  # other bytes were counted before, and they stand
    LATE = 3  # the study was over, or the member had left it


class Responder:
    """Some members' part in one study. Row `i` of `contacts` belongs to `members[i]`.

    Only a simulator passes `master_key`, which makes the noise repeatable, or `accountant`, an
    empty one that the batches of a study share. `noisy_labels` are already randomised, so asking
    for them again reveals nothing more. With `senders`, who have an arc to the member, `contacts`
    are those it has an arc to, and every question but `Arcs` is about the union of the two.
    """

    def __init__(
        self,
        study: Study,
        members: Ints,
        contacts: Rows,
        master_key: bytes | None = None,
        accountant: Accountant | None = None,
        noisy_labels: Ints | None = None,
        senders: Rows | None = None,
    ) -> None:
        self.study = study
        self.members = members.astype(np.int64)
        self.charged_rounds: set[int] = set()
        self.accountant = accountant or Accountant.empty(study.nodes, study.delta)
        # A contact listed twice would move a count by two, and cost twice what is charged.
        # One outside the roster is dropped, since failing on it would reveal it.
        self._contacts = contacts.distinct(study.nodes)
        self._arcs: list[Rows] = []
        if senders is not None:
            self._arcs = [self._contacts, senders.distinct(study.nodes)]
            turns = np.arange(2 * len(members)).reshape(2, -1).T.ravel()
            both = Rows.stacked(self._arcs).take(turns)
            self._contacts = Rows(both.values, both.offsets[::2]).distinct()
        self._master_key, self._noisy_labels = master_key, noisy_labels

    def charge(self, plan: Plan) -> None:
        """Count a plan against the study's limit, or refuse it and count nothing.

        Losses add in any order, and a plan that does not ask these members costs them nothing.
        """
        if plan.study != self.study.name or len(plan.asked) != self.study.nodes:
            raise MalformedError(f"the plan is not for study {self.study.name!r}")
        if plan.round in self.charged_rounds:
            raise MalformedError(f"round {plan.round} came twice")
        agreed = len(self.study.label_set), self.study.label_epsilon
        if any(isinstance(q, Label) and (q.choices, q.epsilon) != agreed for q in plan.questions):
            raise MalformedError(f"round {plan.round} asks for a label that the terms do not")
        if not self.study.directed and any(isinstance(q, Arcs) for q in plan.questions):
            raise MalformedError(f"round {plan.round} asks about arcs, and the terms are for edges")
        accountant = self.accountant.after(plan)
        loss = accountant.device_loss(self.members)
        if loss > self.study.epsilon_device:
            raise BudgetError(
                f"round {plan.round} would reveal {loss / UNIT:g} about a contact, but the study "
                f"declared {self.study.epsilon_device / UNIT:g}"
            )
        self.accountant = accountant
        self.charged_rounds.add(plan.round)

    def answer(self, plan: Plan) -> Reports:
        """Charge the plan, then give a report for each member that it asks."""
        self.charge(plan)
        rows = np.flatnonzero(plan.asked[self.members])
        answers = []
        for number, question in enumerate(plan.questions):
            asked = np.flatnonzero(question.asked[self.members[rows]])
            if len(asked):
                stream = self._stream(plan, number)
                answers.append((asked, self._answers(question, rows[asked], stream)))
        return Reports(plan.study, plan.round, self.members[rows], join_answers(answers, len(rows)))

    def _stream(self, plan: Plan, question: int) -> RandomStream:
        if self._master_key is None:
            return RandomStream(os.urandom(32))
        address = f"{plan.round}/{question}/{plan.study}".encode()
        return RandomStream(hmac.digest(self._master_key, address, "sha256"))

    def _answers(self, question: Question, rows: Ints, stream: RandomStream) -> Rows:
        if isinstance(question, Label):
            assert self._noisy_labels is not None
            return encode_counts(self._noisy_labels[rows, None])
        if isinstance(question, Counts):
            share = float(flip_chance(question.epsilon)) if question.sparse else 1.0
            draws = 1 + len(question.group_sizes) * share
        else:
            draws = 1 + len(question.listed) * float(question.chances[0])
        encoded = []
        for part in chunks(np.full(len(rows), draws), _DRAWS_AT_ONCE):
            members, contacts = self.members[rows[part]], self._contacts.take(rows[part])
            if isinstance(question, Arcs):
                heads, tails = (lists.take(rows[part]) for lists in self._arcs)
                counts = noisy_arcs(question, members, heads, tails, contacts, stream)
                encoded.append(encode_counts(counts))
            elif isinstance(question, Counts) and question.sparse:
                positive = noisy_sparse_counts(question, members, contacts, stream)
                encoded.append(encode_sparse_counts(*positive))
            elif isinstance(question, Counts):
                encoded.append(encode_counts(noisy_counts(question, members, contacts, stream)))
            else:
                ones = noisy_bits(question, members, contacts, stream)
                encoded.append(encode_bits(ones, question.windows(members)[1]))
        return Rows.stacked(encoded)
