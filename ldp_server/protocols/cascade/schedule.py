"""Who counts contacts among whom, such that no pair is covered twice.

A member is *listed*, and so appears in scopes, once its community is known. It has by then
reported on everyone listed before it, and it never reports on anyone listed after it. So each
pair is covered by the end that was listed later or never, and by its owner if both ends were
listed together. Pairs within the core have had their bit, and are left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ldp_client.core.questions import OUTSIDE, Counts, Question
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.inference.blocks import BlockModel

_NEVER = 127
_SURE = 0.7
_ALWAYS_LISTED = 0.35  # of a wave
_GROWTH = 1.15  # of those asked so far, in one wave, unless that would take too many
_MOST_WAVES = 10
_LAST_CALLS = 2  # waves of all who are still unsure
_RETRY_GROWTH = 2.0


@dataclass(eq=False)
class Schedule:
    """Plain arrays, most with one entry a member. Waves count from 1."""

    degrees: Floats
    hubs: Ints
    core: Flags
    silent: Flags  # gave no degree
    present: Flags  # is no hub, and has answered every question since
    rank: Ints
    listed_in: Ints
    # The member has reported on everyone listed up to this wave, and has been asked this often.
    caught_up: Ints
    asked: Ints
    latest: Flags  # was in the last wave
    # The waves so far, and how many of them came after every member had been in one.
    progress: Ints

    @classmethod
    def starting(
        cls, degrees: Floats, reported: Flags, hubs: Ints, ranking: Ints, core_size: int
    ) -> Schedule:
        nodes = len(degrees)
        rank = np.full(nodes, nodes)
        rank[ranking] = np.arange(len(ranking))
        core = rank < min(core_size, nodes)
        return cls(
            degrees=degrees,
            hubs=hubs,
            core=core,
            silent=~reported,
            present=rank < nodes,
            rank=rank,
            listed_in=np.full(nodes, _NEVER, np.int8),
            caught_up=np.zeros(nodes, np.int8),
            asked=np.zeros(nodes, np.int8),
            latest=core.copy(),
            progress=np.zeros(2, int),
        )

    @property
    def crowd(self) -> Flags:
        """Those who are in no core or wave so far, and whose pairs have no bit but with hubs."""
        crowd = (self.asked == 0) & ~self.core & ~self.silent
        crowd[self.hubs] = False
        return crowd

    def note_absences(self, answers: Sequence[Answers]) -> None:
        for answer in answers:
            self.present &= answer.answered | ~answer.question.asked

    def next_questions(self, model: BlockModel, epsilon: int) -> list[Question]:
        """The next wave that has anything to ask, or nothing if the study is over."""
        while self.progress[1] <= _LAST_CALLS:
            self.progress[0] += 1
            joining = self._list_latest(model, only_sure=self.progress[1] < _LAST_CALLS)
            if questions := self._ask(joining, self._next_wave(), model, epsilon):
                return questions
        return []

    def closing_questions(self, model: BlockModel, epsilon: int) -> list[Question]:
        """Cover every pair that is left in one short plan, which lists only the latest wave.

        The crowd is asked whole: to leave out its dropouts, the plan would have to name them.
        """
        self.progress[:] = self.progress[0] + 1, _LAST_CALLS + 1
        joining = self._list_latest(model, only_sure=True)
        rest = self.present & (self.listed_in == _NEVER) | self.crowd
        questions = self._ask(joining, rest, model, epsilon)
        return [*questions, *self._counts(rest, rest, np.zeros(len(rest), int), epsilon)]

    def _list_latest(self, model: BlockModel, only_sure: bool) -> Flags:
        joining = self.latest & self.present
        if joining.any() and only_sure:
            # Even groups that are barely right give the next wave something to sharpen.
            bar = min(_SURE, float(np.quantile(model.confidence[joining], 1 - _ALWAYS_LISTED)))
            joining &= model.confidence >= bar
        self.listed_in[joining] = self.progress[0]
        return joining

    def _ask(
        self, joining: Flags, latest: Flags, model: BlockModel, epsilon: int
    ) -> list[Question]:
        """Those joining count each other, and `latest` catch up with all who are listed."""
        wave, memberships = self.progress[0], model.memberships
        questions = list(self._counts(joining, joining, memberships, epsilon))
        for since in np.unique(self.caught_up[latest]):
            news = (since < self.listed_in) & (self.listed_in <= wave)
            asked = latest & (self.caught_up == since)
            questions += self._counts(asked, news, memberships, epsilon)
        self.latest = latest
        self.caught_up[latest] = wave
        self.asked += latest
        return questions

    def _next_wave(self) -> Flags:
        wave = self.progress[0]
        unlisted = self.present & (self.listed_in == _NEVER)
        new = unlisted & (self.asked == 0) & ~self.core
        if not new.any():
            self.progress[1] += 1
            # Each wave that some have yet to catch up from lengthens the plan, so half must wait.
            since = np.unique(self.caught_up[unlisted])
            if self.progress[1] == 1 and len(since) > 2:
                return unlisted & (self.caught_up <= np.median(since))
            return unlisted

        done = self.rank[new].min()
        pace = ((self.rank[new].max() + 1) / done) ** (1 / (_MOST_WAVES + 1 - wave))
        newcomers = new & (self.rank <= done * max(_GROWTH, pace))
        # Every answer adds noise, so the unsure are asked again only when much is new to them.
        listed = np.bincount(self.listed_in, self.degrees, _NEVER + 1).cumsum()
        stale = listed[wave] >= _RETRY_GROWTH * np.maximum(listed[self.caught_up], listed[1])
        return newcomers | unlisted & ~new & stale & (self.asked < 2)

    def _counts(
        self, asked: Flags, scope: Flags, memberships: Ints, epsilon: int
    ) -> Iterator[Question]:
        oriented = asked is scope
        for who, whom in [(asked & ~self.core, scope), (asked & self.core, scope & ~self.core)]:
            if who.any() and whom.any():
                groups = np.full(len(whom), OUTSIDE, np.int16)
                groups[whom] = np.unique(memberships[whom], return_inverse=True)[1]
                yield Counts(epsilon=epsilon, asked=who, groups=groups, oriented=oriented)
