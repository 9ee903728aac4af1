"""The aggregator core: a study as a state machine with no I/O and no clock.

    publish a plan -> receive reports -> seal the round -> take a step -> publish ...

A member joins by answering round 1, and later rounds ask and list only those who have joined.
A report for a sealed round still counts, since its pairs are already charged. A step is computed
apart from publishing it, so that a store can commit it in between.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.plans import decode_plan, encode_plan
from ldp_client.core.codec.reports import Reports
from ldp_client.core.epsilon import UNIT
from ldp_client.core.gaussian import epsilon_within, loss_of
from ldp_client.core.questions import OUTSIDE, Counts, Plan, Question, Study
from ldp_client.core.responder import Verdict
from ldp_common.arrays import Flags, Ints, Rows
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_server.engine.answers import Answers, check_reports, gather_answers
from ldp_server.engine.attributes import PLAIN, STATE_PREFIX, Attributes
from ldp_server.engine.contract import Protocol, RollingRound, Setting, State
from ldp_server.engine.downloads import Downloads, check_cap
from ldp_server.engine.release import Release

# Where a member stands in a round before it reports. Only the first two have been charged.
_OWING, _EXCUSED, _ELIGIBLE, _NOT_ASKED = -1, -2, -3, -4
_MOST_LOOSE_BATCHES = 256  # a batch of one report takes far more memory than the report


@dataclass(frozen=True, eq=False)
class Step:
    """A protocol's new state, with an encoded plan or the release. A rolling plan has a quota."""

    state: State
    outcome: bytes | Release
    quota: int = 0


def design_study(
    name: str,
    protocol: Protocol,
    nodes: int,
    epsilon_edge: int,
    delta: int = 0,
    max_download: int = 0,
    memory: float = math.inf,
    attributes: Attributes = PLAIN,
) -> Study:
    """The study's public terms, or a refusal if it cannot be run with `memory` bytes."""
    if nodes < 2:
        raise InputError(f"a study needs at least 2 members, and this one has {nodes}")
    protocol.check_delta(delta)
    protocol.check_keeps(attributes)
    if (needed := protocol.memory(nodes, epsilon_edge)) > memory / 2:
        raise InputError(
            f"{protocol.name} would need about {needed / 2**30:,.0f} GiB for {nodes:,} nodes, over "
            f"half of this machine's {memory / 2**30:.0f} GiB; cascade grows only with the edges"
        )
    epsilon_device = epsilon_edge // protocol.ends
    if delta:
        epsilon_device = loss_of(epsilon_within(epsilon_edge, delta, protocol.ends) ** 2, delta)
    study = Study(name, protocol.name, nodes, epsilon_edge, epsilon_device, delta, max_download)
    study = replace(study, directed=attributes.directed)
    if attributes.label_epsilon:
        study = replace(
            study, label_set=attributes.label_names, label_epsilon=attributes.label_epsilon
        )
    has_groups = bool(attributes.label_names) or attributes.items is not None
    check_cap(study, replace(protocol, groups_everyone=True) if has_groups else protocol)
    return study


class Round:
    """One published plan and the reports counted for it.

    A rolling round takes reports only from the members that it was handed to, at most `quota`.
    Sealing it narrows `plan` to them. `encoded` is always the plan as devices get it.
    """

    def __init__(self, plan: Plan, encoded: bytes, quota: int = 0) -> None:
        self.plan, self.encoded, self.quota = plan, encoded, quota
        self.sealed = False
        self.batches: list[Reports] = []
        self._asked = np.flatnonzero(plan.asked)
        # For each of `_asked`: the batch that holds its report, or else where it stands.
        self._status = np.full(len(self._asked), _ELIGIBLE if quota else _OWING, np.int32)
        self.eligible = len(self._asked) if quota else 0
        self.charged = self.waiting = len(self._asked) - self.eligible
        self.reported = self._merged = 0
        self._withdrawn = self._asked[:0]
        self._answers: tuple[tuple[int, int], list[Answers]] | None = None

    @property
    def vacancies(self) -> int:
        """How many more members a rolling round can be handed to."""
        return min(self.quota - self.charged, self.eligible) if self.eligible else 0

    @property
    def missing(self) -> int:
        return self.waiting + self.vacancies

    @property
    def withdrawn(self) -> int:
        """How many of those who reported have left since."""
        return len(self._withdrawn)

    @property
    def owing(self) -> Ints:
        return self._asked[self._status == _OWING]

    def is_owed_by(self, members: Ints) -> bool:
        """Whether any of these members has been charged and has not reported."""
        asked = members[self.plan.asked[members]]
        if not len(asked):
            return False
        status = self._status_of(asked)
        return bool(((status == _OWING) | (status == _EXCUSED)).any())

    def has_report_of(self, member: int) -> bool:
        return bool(self.plan.asked[member] and self._status_of(member) >= 0)

    def hand_to(self, member: int) -> bool:
        """Give a member one of the vacancies, if there is one that it can take."""
        if not (self.vacancies and self.plan.asked[member]):
            return False
        if self._status[place := self._asked.searchsorted(member)] != _ELIGIBLE:
            return False
        self._status[place] = _OWING
        self.eligible -= 1
        self.charged += 1
        self.waiting += 1
        return True

    def excuse(self, members: Ints) -> None:
        """Stop waiting for these members, who must be distinct."""
        places = self._asked.searchsorted(members[self.plan.asked[members]])
        owing, eligible = (places[self._status[places] == each] for each in (_OWING, _ELIGIBLE))
        self._status[owing], self._status[eligible] = _EXCUSED, _NOT_ASKED
        self.waiting -= len(owing)
        self.eligible -= len(eligible)

    def expect(self, member: int) -> None:
        """Wait for a member again, if it was excused."""
        if self.plan.asked[member] and self._status_of(member) == _EXCUSED:
            self._status[self._asked.searchsorted(member)] = _OWING
            self.waiting += 1

    def withdraw(self, members: Ints) -> None:
        """Excuse these members, and keep their reports out of `answers`."""
        self.excuse(members)
        asked = members[self.plan.asked[members]]
        self._withdrawn = np.union1d(self._withdrawn, asked[self._status_of(asked) >= 0])

    def judge(self, reports: Reports) -> Ints:
        """A `Verdict` for each report. Changes nothing; one malformed report refuses the batch."""
        members, asked = reports.members, self.plan.asked
        is_asked = (members < len(asked)).all() and asked[members].all()
        if not is_asked or ((status := self._status_of(members)) < _EXCUSED).any():
            raise MalformedError(
                f"a report is from a member that round {reports.round} did not ask"
            )
        check_reports(reports, self.plan)
        verdicts = np.full(len(members), Verdict.COUNTED)
        for row in np.flatnonzero(status >= 0):
            batch = self.batches[status[row]]
            counted = batch.data[int(np.searchsorted(batch.members, members[row]))]
            same = np.array_equal(counted, reports.data[int(row)])
            verdicts[row] = Verdict.REPEATED if same else Verdict.CONFLICTING
        return verdicts

    def count(self, reports: Reports) -> None:
        self.waiting -= int(np.count_nonzero(self._status_of(reports.members) == _OWING))
        self.reported += len(reports.members)
        if len(self.batches) - self._merged >= _MOST_LOOSE_BATCHES:
            reports = merged([*self.batches[self._merged :], reports])
            del self.batches[self._merged :]
            self._merged += 1
        self._status[self._asked.searchsorted(reports.members)] = len(self.batches)
        self.batches.append(reports)

    def seal(self) -> None:
        self.sealed, self.eligible = True, 0
        if self.quota:
            handed = self._status >= _EXCUSED
            self._asked, self._status = self._asked[handed], self._status[handed]
            self.plan = _asking_only(self._asked, self.plan)

    @property
    def answers(self) -> list[Answers]:
        assert self.sealed
        withdrawn = self._withdrawn
        version = self.reported, len(withdrawn)
        if self._answers is None or self._answers[0] != version:
            batches = self.batches
            if len(withdrawn):
                whole = merged(batches)
                batches = [whole.take(np.flatnonzero(~np.isin(whole.members, withdrawn)))]
            self._answers = version, gather_answers(batches, self.plan)
        return self._answers[1]

    def _status_of(self, members: Ints | int) -> Ints:
        return self._status[self._asked.searchsorted(members)]


class Engine:
    """Runs one study. `seed` feeds the aggregator's own choices, and none of the devices' noise."""

    def __init__(
        self, study: Study, protocol: Protocol, seed: int, attributes: Attributes = PLAIN
    ) -> None:
        self.study, self.protocol, self.seed = study, protocol, seed
        self.rounds: list[Round] = []
        self.state: State = attributes.as_state()
        self.release: Release | None = None
        self.failure: Exception | None = None
        self.intermittent = False  # as in `Setting`; whoever drives the engine keeps it true
        self.joined, self.left = np.zeros((2, study.nodes), bool)
        # While a rolling round is open, this counts it as if all whom it asks had answered.
        self.accountant = self._sealed_accountant = Accountant.empty(study.nodes, study.delta)
        self._downloads = Downloads(study)

    @property
    def is_over(self) -> bool:
        return self.release is not None or self.failure is not None

    @property
    def turnout(self) -> float:
        """The share of those asked to join who did, and have not left."""
        return int(self.joined.sum()) / max(self.rounds[0].charged if self.rounds else 0, 1)

    @property
    def open_round(self) -> Round | None:
        is_open = self.rounds and not (self.rounds[-1].sealed or self.is_over)
        return self.rounds[-1] if is_open else None

    def round_of(self, reports: Reports) -> Round:
        if reports.study != self.study.name or not 1 <= reports.round <= len(self.rounds):
            raise MalformedError(f"study {reports.study!r} has no round {reports.round}")
        return self.rounds[reports.round - 1]

    def judge(self, reports: Reports) -> Ints:
        """A `Verdict` for each report. Changes nothing."""
        verdicts = self.round_of(reports).judge(reports)
        too_late = self.left[reports.members] | self.is_over
        verdicts[too_late & (verdicts == Verdict.COUNTED)] = Verdict.LATE
        return verdicts

    def count(self, reports: Reports) -> None:
        """Keep reports that were judged `COUNTED`."""
        members, target = reports.members, self.round_of(reports)
        target.count(reports)
        self.joined[members] = ~self.left[members]
        if self.left[members].any():  # they left while the reports were being stored
            target.withdraw(members[self.left[members]])

    def receive(self, reports: Reports) -> Ints:
        """Count the new reports, and give a `Verdict` on each."""
        verdicts = self.judge(reports)
        if (fresh := verdicts == Verdict.COUNTED).any():
            self.count(reports if fresh.all() else reports.take(np.flatnonzero(fresh)))
        return verdicts

    def leave(self, members: Ints) -> None:
        """Take members out for good: of the answers, of later plans and of the release."""
        members = np.unique(members[~self.left[members]])
        self.left[members], self.joined[members] = True, False
        for each in self.rounds:
            each.withdraw(members)

    def seal(self) -> None:
        """Close the open round, if there is one."""
        if current := self.open_round:
            current.seal()
            self.accountant = self._sealed_accountant = self._sealed_accountant.after(current.plan)
            self._downloads.add(current.encoded, current.plan.asked)

    def next_step(self) -> Step:
        """Run the protocol on the sealed rounds. Slow, and changes nothing."""
        study, number = self.study, len(self.rounds) + 1
        joined = self.joined.copy() if self.rounds else None
        rng = np.random.default_rng([number, self.seed])
        room = self._downloads.room() - len(study.name.encode())
        attributes = Attributes.in_state(self.state)
        setting = Setting(
            study.nodes,
            study.epsilon_edge,
            rng,
            study.delta,
            room,
            joined,
            self.intermittent,
            attributes,
            self.accountant.classes,
        )
        history = [past.answers for past in self.rounds]
        self.protocol.load()  # its libraries must be loaded to be limited
        # One thread adds floats in one order, so a seed gives one graph on any number of cores.
        with threadpool_limits(1):
            state, outcome = self.protocol.step(setting, dict(self.state), history)
        state = state | {k: v for k, v in self.state.items() if k.startswith(STATE_PREFIX)}
        if isinstance(outcome, Release):
            if attributes.label_names:
                outcome = replace(outcome, label_names=np.array(attributes.label_names))
            return Step(
                state,
                outcome if joined is None else _release_among(outcome.covers(joined), outcome),
            )
        if joined is not None and attributes.items is not None:
            joined = joined | attributes.items
        plan, quota = self._plan_of(outcome, joined)
        encoded = encode_plan(plan)
        if len(encoded) > self._downloads.room(plan.asked):
            raise MalformedError(
                f"round {number} of {study.method} would take a device's download "
                f"above the study's cap of {study.max_download:,} bytes"
            )
        self._accountant_with(decode_plan(encoded, study.nodes))
        return Step(state, encoded, quota)

    def publish(self, step: Step) -> None:
        """Open the next round, or end the study. A step that is refused changes nothing."""
        if self.release is not None:
            raise MalformedError(f"study {self.study.name!r} has already been released")
        if isinstance(step.outcome, Release):
            self.seal()
            self.release = step.outcome
        else:
            # The plan is costed as devices will read it. An asked pair is spent, answered or not.
            plan = decode_plan(step.outcome, self.study.nodes)
            accountant = self._accountant_with(plan)
            self.seal()
            self.accountant = accountant
            self.rounds.append(Round(plan, step.outcome, step.quota))
            self.rounds[-1].excuse(np.flatnonzero(self.left))
        self.state = step.state

    def advance(self) -> None:
        """Seal, step and publish at once, for a study that is not stored."""
        self.seal()
        self.publish(self.next_step())

    def _plan_of(
        self, outcome: Sequence[Question] | RollingRound, joined: Flags | None
    ) -> tuple[Plan, int]:
        """The plan that devices get, and its quota if it rolls."""
        questions = outcome.questions if isinstance(outcome, RollingRound) else outcome
        if joined is not None and not joined.all():
            questions = [_question_among(joined, question) for question in questions]
        plan = Plan(self.study.name, len(self.rounds) + 1, tuple(questions))
        if not isinstance(outcome, RollingRound):
            return plan, 0
        if outcome.quota < 1 or joined is None:
            raise MalformedError(f"{self.study.method} rolled round 1, or gave a quota below 1")
        if self.intermittent:
            return plan, min(int(outcome.quota), self.study.nodes)
        # Everyone is here, and the order of their arrival must not change the graph.
        return _asking_only(np.flatnonzero(plan.asked)[: outcome.quota], plan), 0

    def _accountant_with(self, plan: Plan) -> Accountant:
        """The losses after `plan`, which must be the next round and within the study's terms."""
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


def merged(batches: Sequence[Reports]) -> Reports:
    """Batches of one round, from different members, as one."""
    members = np.concatenate([batch.members for batch in batches])
    data = Rows.stacked([batch.data for batch in batches])
    return replace(batches[0], members=members, data=data).take(np.argsort(members))


def _asking_only(members: Ints, plan: Plan) -> Plan:
    chosen = np.zeros(len(plan.asked), bool)
    chosen[members] = True
    return replace(
        plan, questions=tuple(replace(q, asked=q.asked & chosen) for q in plan.questions)
    )


def _question_among(joined: Flags, question: Question) -> Question:
    asked, scope = question.asked & joined, question.scope & joined
    groups = question.groups
    if not scope.any():
        # It keeps its place in the history, and the wire has no empty scope, so it asks nobody.
        asked[:], scope[joined.argmax()], groups = False, True, np.zeros_like(groups)
    if isinstance(question, Counts):
        return replace(question, asked=asked, groups=np.where(scope, groups, OUTSIDE))
    return replace(question, asked=asked, scope=scope)


def _release_among(joined: Flags, release: Release) -> Release:
    """Arrays with a row for each member keep their shape; whoever writes them reads `joined`."""
    if joined.all():
        return release
    suspects = None if release.suspects is None else release.suspects[joined[release.suspects]]
    edges = release.edges[joined[release.edges].all(axis=1)]
    arcs = None if release.arcs is None else release.arcs[joined[release.arcs].all(axis=1)]
    return replace(release, edges=edges, arcs=arcs, suspects=suspects)
