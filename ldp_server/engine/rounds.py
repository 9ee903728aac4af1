"""The aggregator core: a study as a state machine with no I/O and no clock.

    publish a plan -> receive reports -> seal the round -> take a step -> publish ...

A step is computed apart from publishing it, so that a store can commit it in between. To
resume a study, publish its stored steps and receive its stored reports again.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.plans import decode_plan, encode_plan
from ldp_client.core.codec.reports import Reports
from ldp_client.core.epsilon import UNIT
from ldp_client.core.gaussian import epsilon_within, loss_of
from ldp_client.core.questions import Plan, Study
from ldp_client.transport.submissions import Verdict
from ldp_common.arrays import Ints
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_server.engine.answers import Answers, check_reports, gather_answers
from ldp_server.engine.contract import Protocol, Setting, State
from ldp_server.engine.downloads import check_cap, room_after
from ldp_server.engine.release import Release


@dataclass(frozen=True, eq=False)
class Step:
    """A protocol's new state, with an encoded plan or the release."""

    state: State
    outcome: bytes | Release


def design_study(
    name: str,
    protocol: Protocol,
    nodes: int,
    epsilon_edge: int,
    delta: int = 0,
    max_download: int = 0,
) -> Study:
    """The study's public terms, or a refusal if it cannot be run."""
    if nodes < 2:
        raise InputError(f"a study needs at least 2 members, and this one has {nodes}")
    protocol.check_delta(delta)
    needed, installed = protocol.memory(nodes, epsilon_edge), psutil.virtual_memory().total
    if needed > installed / 2:
        raise InputError(
            f"{protocol.name} would need about {needed / 2**30:,.0f} GiB for {nodes:,} nodes, over "
            f"half of this machine's {installed / 2**30:.0f} GiB; cascade grows only with the edges"
        )
    epsilon_device = epsilon_edge // protocol.ends
    if delta:
        epsilon_device = loss_of(epsilon_within(epsilon_edge, delta, protocol.ends) ** 2, delta)
    study = Study(name, protocol.name, nodes, epsilon_edge, epsilon_device, delta, max_download)
    check_cap(study, protocol)
    return study


class Round:
    """One published plan and the reports counted for it."""

    def __init__(self, plan: Plan, encoded: bytes, deadline: float) -> None:
        self.plan, self.encoded, self.deadline = plan, encoded, deadline
        self.sealed = False
        self.waiting = int(plan.asked.sum())
        self.batches: list[Reports] = []
        self._batch_of = np.full(len(plan.asked), -1, np.int32)

    def is_due(self, now: float) -> bool:
        return self.waiting == 0 or now >= self.deadline

    def judge(self, reports: Reports) -> Ints:
        """A `Verdict` for each report. Changes nothing; one malformed report refuses the batch."""
        members = reports.members
        if (members >= len(self.plan.asked)).any() or not self.plan.asked[members].all():
            raise MalformedError(
                f"a report is from a member that round {reports.round} did not ask"
            )
        check_reports(reports, self.plan)
        verdicts = np.full(len(members), Verdict.LATE if self.sealed else Verdict.COUNTED)
        for row in np.flatnonzero(self._batch_of[members] >= 0):
            batch = self.batches[self._batch_of[members[row]]]
            counted = batch.data[int(np.searchsorted(batch.members, members[row]))]
            same = np.array_equal(counted, reports.data[int(row)])
            verdicts[row] = Verdict.REPEATED if same else Verdict.CONFLICTING
        return verdicts

    def count(self, reports: Reports) -> None:
        """Keep reports that were just judged `COUNTED`."""
        self._batch_of[reports.members] = len(self.batches)
        self.batches.append(reports)
        self.waiting -= len(reports.members)

    @cached_property
    def answers(self) -> list[Answers]:
        assert self.sealed
        return gather_answers(self.batches, self.plan)


class Engine:
    """Runs one study. `seed` feeds the aggregator's own choices, and none of the devices' noise."""

    def __init__(self, study: Study, protocol: Protocol, seed: int) -> None:
        self.study, self.protocol, self.seed = study, protocol, seed
        self.rounds: list[Round] = []
        self.state: State = {}
        self.accountant = Accountant.empty(study.nodes, study.delta)
        self.release: Release | None = None

    def round_of(self, reports: Reports) -> Round:
        if reports.study != self.study.name or not 1 <= reports.round <= len(self.rounds):
            raise MalformedError(f"study {reports.study!r} has no round {reports.round}")
        return self.rounds[reports.round - 1]

    def receive(self, reports: Reports) -> Ints:
        """Count the new reports, and give a `Verdict` on each."""
        target = self.round_of(reports)
        verdicts = target.judge(reports)
        if (fresh := verdicts == Verdict.COUNTED).any():
            target.count(reports if fresh.all() else reports.take(np.flatnonzero(fresh)))
        return verdicts

    def seal(self) -> None:
        """Close the open round, if there is one. Whoever has not reported has dropped out of it."""
        if self.rounds:
            self.rounds[-1].sealed = True

    def next_step(self) -> Step:
        """Run the protocol on the sealed rounds. Slow, and changes nothing."""
        number = len(self.rounds) + 1
        rng = np.random.default_rng([number, self.seed])
        study = self.study
        room = room_after([past.encoded for past in self.rounds], study)
        setting = Setting(
            study.nodes, study.epsilon_edge, rng, study.delta, room - len(study.name.encode())
        )
        history = [past.answers for past in self.rounds]
        self.protocol.module  # noqa: B018 (its libraries must be loaded to be limited)
        # One thread adds floats in one order, so a seed gives one graph on any number of cores.
        with threadpool_limits(1):
            state, outcome = self.protocol.step(setting, dict(self.state), history)
        if isinstance(outcome, Release):
            return Step(state, outcome)
        encoded = encode_plan(Plan(study.name, number, tuple(outcome)))
        if len(encoded) > room:
            raise MalformedError(
                f"round {number} of {study.method} would take a device's download "
                f"above the study's cap of {study.max_download:,} bytes"
            )
        self._accountant_with(decode_plan(encoded, study.nodes))
        return Step(state, encoded)

    def publish(self, step: Step, deadline: float = math.inf) -> None:
        """Open the next round, or end the study. A step that is refused changes nothing."""
        if self.release is not None:
            raise MalformedError(f"study {self.study.name!r} has already been released")
        if isinstance(step.outcome, Release):
            self.release = step.outcome
        else:
            # The plan is costed as devices will read it. An asked pair is spent, answered or not.
            plan = decode_plan(step.outcome, self.study.nodes)
            self.accountant = self._accountant_with(plan)
            self.rounds.append(Round(plan, step.outcome, deadline))
        self.state = step.state

    def advance(self, deadline: float = math.inf) -> None:
        """Seal, step and publish at once, for a study that is not stored."""
        self.seal()
        self.publish(self.next_step(), deadline)

    def _accountant_with(self, plan: Plan) -> Accountant:
        """The tally after `plan`, which must be the next round and within the study's terms."""
        name, number = self.study.name, len(self.rounds) + 1
        if (plan.study, plan.round) != (name, number):
            raise MalformedError(
                f"the plan is for round {plan.round} of study {plan.study!r}, "
                f"not round {number} of {name!r}"
            )
        if number > self.protocol.max_rounds:
            raise MalformedError(
                f"{self.study.method} asked for round {number}, "
                f"above its limit of {self.protocol.max_rounds}"
            )
        accountant = self.accountant.after(plan)
        for whom, loss, limit in [
            ("an edge", accountant.edge_loss(), self.study.epsilon_edge),
            ("a device", accountant.device_loss(), self.study.epsilon_device),
        ]:
            if loss > limit:
                raise BudgetError(
                    f"round {plan.round} of {self.study.method} would cost {whom} "
                    f"{loss / UNIT:g}, above the study's {limit / UNIT:g}"
                )
        return accountant
