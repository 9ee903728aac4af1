"""A fleet whose devices each wake briefly at their own hour, on a simulated clock.

The engine and the rules that close its rounds are the deployed ones. Steps take no time. A
member's noise does not depend on when it answers, so each round's reports are drawn together.
"""

import itertools
import time
from collections import defaultdict

import numpy as np

from ldp_client.core.codec.reports import Reports
from ldp_common.errors import InputError
from ldp_server.engine.pacing import Pace, Rules
from ldp_server.engine.rounds import merged
from simulator.fleets.cost import Cost, Visits, cost_of
from simulator.fleets.fleet import Fleet
from simulator.fleets.memory import BATCH_SIZE

_MOST_WAKES_IN_A_ROUND = 200


def run(fleet: Fleet) -> Cost:
    started, study = time.process_time(), _WakingStudy(fleet)
    visits = study.run()
    return cost_of(fleet, time.process_time() - started, visits=visits)


class _WakingStudy:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._engine = fleet, fleet.engine
        self._engine.intermittent = True
        self._batches = fleet.population.batches(BATCH_SIZE)
        self._pace = Pace(self._engine, Rules(deadline=fleet.population.wake_seconds))
        self._drawn: dict[int, Reports] = {}
        # By round: who has answered since the last step. By member: the sealed rounds it owes.
        self._arrived: defaultdict[int, list[int]] = defaultdict(list)
        self._owed: defaultdict[int, list[int]] = defaultdict(list)
        self._stepped_at = 0.0

    def run(self) -> Visits:
        population, engine = self._fleet.population, self._engine
        period, rng = population.wake_seconds, np.random.default_rng(population.wake_seed)
        times = rng.random(engine.study.nodes) * period
        order, visits = np.argsort(times), np.zeros(engine.study.nodes, np.int64)
        self._step(0.0)
        for lap in itertools.count():
            awake = order[rng.random(len(order)) >= population.missed_wakes]
            wakes = zip(awake.tolist(), (lap * period + times[awake]).tolist(), strict=True)
            for member, now in wakes:
                self._close_rounds(now)
                if engine.is_over:
                    return Visits(visits, self._stepped_at / 3600)
                if self._takes_part[member]:
                    visits[member] += 1
                    self._visit(member, now)
            if lap * period - self._stepped_at > _MOST_WAKES_IN_A_ROUND * period:
                break
        raise InputError(
            f"round {len(engine.rounds)} never reaches the minimum turnout of half, so a deployed "
            "study would wait there; lower the dropout or the share of missed wakes"
        )

    def _visit(self, member: int, now: float) -> None:
        self._pace.note_visit(member)
        while not self._engine.is_over and self._takes_part[member]:
            for number in self._owed.pop(member, ()):
                self._arrived[number].append(member)
            current = self._engine.rounds[-1]
            if self._to_answer[member] and (not current.quota or current.hand_to(member)):
                self._to_answer[member] = False
                self._arrived[current.plan.round].append(member)
                self._pace.note_arrival(now)
            if not self._close_rounds(now):
                return
            self._pace.note_visit(member, is_new=False)

    def _close_rounds(self, now: float) -> bool:
        """Take every step that is due by `now`, and say whether there was one."""
        rounds, before = self._engine.rounds, len(self._engine.rounds)
        while not self._engine.is_over:
            due = self._pace.closes_at(pending=len(self._arrived[len(rounds)]))
            if due > now:
                break
            self._deliver()
            self._step(now if due < self._stepped_at else due)
        return len(rounds) > before

    def _deliver(self) -> None:
        self._engine.seal()
        plan = self._engine.rounds[-1].plan
        self._drawn[plan.round] = merged([batch.answer(plan) for batch in self._batches])
        for number, members in self._arrived.items():
            if members:
                drawn = self._drawn[number]
                self._engine.receive(drawn.take(drawn.members.searchsorted(np.sort(members))))
        self._arrived.clear()
        for member in np.flatnonzero(plan.asked & np.frombuffer(self._to_answer, bool)).tolist():
            self._owed[member].append(plan.round)
        self._fleet.on_progress(self._engine)

    def _step(self, now: float) -> None:
        engine = self._engine
        engine.advance()
        self._stepped_at = now
        if current := engine.open_round:
            self._pace.open(now)
            is_member = engine.joined | (current.plan.round == 1)
            present = self._fleet.population.leaves_at > current.plan.round
            # Bytes are read one at a time far faster than an array is.
            self._takes_part = (is_member & present).tobytes()
            self._to_answer = bytearray(current.plan.asked.tobytes())
