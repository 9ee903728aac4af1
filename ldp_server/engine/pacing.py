"""When to close a round. The caller tells the time, and reports each visit and each arrival.

No round closes below the minimum turnout. Above it, a round closes at the first of these:

- Everyone it waits for has reported.
- The fleet has gone round: devices are coming back for a second visit, and few are missing.
- No report has arrived for a whole deadline, not counting time when none could be taken.
"""

import math
from array import array
from dataclasses import dataclass

from ldp_server.engine.rounds import Engine, Round

MIN_TURNOUT = 0.5
GRACE_SECONDS = 10.0  # for a device that has just been handed a plan, or is reconnecting
_RETURNS_PER_ABSENTEE = 3
# A silence of this many usual gaps between reports, or two laps of the fleet, is no accident.
_QUIET_GAPS, _QUIET_LAPS = 30, 2
_LONGEST_RETRY_SECONDS = 45.0  # a device's longest pause between attempts


@dataclass(frozen=True)
class Rules:
    """The operator's settings. `deadline` is in seconds, and `min_turnout` is a share."""

    deadline: float = math.inf
    min_turnout: float = MIN_TURNOUT

    def needed(self, asked: int) -> int:
        return math.ceil(round(self.min_turnout * asked, 6))

    def needed_to_join(self, asked: int) -> int:
        return max(self.needed(asked), min(2, asked)) if self.min_turnout else 0

    def shortfall(self, invited: int, joined: int, asked: int, reported: int) -> int:
        """How many more members must join, or report in an ordinary round that asked `asked`.

        A round of fewer than half of the members has no minimum: they can answer it late.
        """
        in_round = self.needed(asked) - reported if 2 * asked >= joined else 0
        return max(self.needed_to_join(invited) - joined, in_round, 0)


class Pace:
    """`lap` is how many seconds the reports of round 1 took to arrive, from first to last."""

    def __init__(self, engine: Engine, rules: Rules, lap: float = 0.0) -> None:
        self.engine, self.rules, self.lap = engine, rules, lap
        self.connected = 0  # members who hold a connection, and so make no visits
        self.joined = 0
        self._last_arrival = self._down_since = self._resumes = -math.inf
        # Visits are numbered. Each member has the numbers of its first and latest in the round.
        self._first, self._latest = (array("q", bytes(8 * engine.study.nodes)) for _ in range(2))
        self._visits, self._last_visitor = 0, -1
        self.open(-math.inf)

    def open(self, now: float) -> None:
        """Begin timing the open round."""
        self._visits += 1
        self._opened_at_visit = self._arrival_at_visit = self._visits
        self._visitors = self._returned = self._returned_since_arrival = 0
        self._last_arrival, self._has_arrivals = now, False
        self.recount()

    def recount(self) -> None:
        """Call this when members have left."""
        self.joined = int(self.engine.joined.sum())

    def note_arrival(self, now: float) -> None:
        """The open round has had a new report, or has been handed to a member."""
        if len(self.engine.rounds) == 1 and self._has_arrivals:
            self.lap += max(now - max(self._last_arrival, self._resumes), 0)
        self._last_arrival, self._has_arrivals = now, True
        self._arrival_at_visit, self._returned_since_arrival = self._visits, 0

    def note_visit(self, member: int, is_new: bool = True) -> None:
        """A member has asked for work. Asking again within one visit is not `is_new`."""
        if self._first[member] < self._opened_at_visit:
            self._first[member], self._visitors = self._visits, self._visitors + 1
        # One that is restarted, or polls, has not waited for the others to have their turn.
        elif is_new and 2 * (self._visits - self._first[member] - 1) >= self._visitors:
            self._returned += self._latest[member] < self._opened_at_visit
            self._returned_since_arrival += self._latest[member] < self._arrival_at_visit
            self._latest[member] = self._visits
        if is_new and member != self._last_visitor:
            self._visits, self._last_visitor = self._visits + 1, member

    def interrupt(self, now: float) -> None:
        """Reports cannot be taken just now. The clock restarts once devices can have retried."""
        if now > self._resumes:
            self._down_since = now
        self._resumes = now + min(1.5 + 2 * (now - self._down_since), _LONGEST_RETRY_SECONDS)

    def shortfall(self, pending: int = 0) -> int:
        """How far the study is below its minimum turnout, if `pending` reports were counted."""
        first, current = self.engine.rounds[0], self.engine.rounds[-1]
        reported = current.reported - current.withdrawn
        if current is first:
            return self.rules.shortfall(first.charged, reported + pending, 0, 0)
        asked = 0 if current.quota else reported + current.waiting
        return self.rules.shortfall(first.charged, self.joined, asked, reported + pending)

    def closes_at(self, pending: int = 0, absentees_are_offline: bool = False) -> float:
        """When the open round should close if nothing more happens. May be infinite."""
        current = self.engine.rounds[-1]
        missing, reported = current.missing - pending, current.reported + pending
        if self.shortfall(pending):
            return math.inf
        if not missing:
            return -math.inf
        if self._has_gone_round(missing):
            return self._resumes
        quiet_since = max(self._last_arrival, self._resumes)
        if absentees_are_offline or (current.quota and not current.vacancies):
            return quiet_since + min(GRACE_SECONDS, self.rules.deadline)
        if self.engine.intermittent and reported < self.rules.needed(reported + missing):
            return math.inf  # the whole fleet may be asleep
        return quiet_since + max(self.rules.deadline, self._usual_silence(current, reported))

    def expected_lap(self) -> float:
        """`lap`, but while round 1 is open, scaled up to all whom it asked."""
        first = self.engine.rounds[0] if self.engine.rounds else None
        if first is None or first.sealed:
            return self.lap
        return self.lap * first.charged / max(first.reported, 1)

    def _has_gone_round(self, missing: int) -> bool:
        if not self._returned or self._visitors + self.connected < self.rules.needed(self.joined):
            return False
        return (
            self._returned >= _RETURNS_PER_ABSENTEE * missing
            or 2 * self._returned_since_arrival >= self._visitors
        )

    def _usual_silence(self, current: Round, reported: int) -> float:
        """A deadline that is short beside the fleet's own pace would cut off those yet to wake."""
        expected = reported if current.plan.round == 1 else current.charged + current.eligible
        return self.lap * min(_QUIET_LAPS, _QUIET_GAPS / max(expected, 1))
