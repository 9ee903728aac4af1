"""The stages of a study after the degrees: whom each round asks, and what it learns from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ldp_client.core.accounting import MAX_CLASSES
from ldp_client.core.codec.plans import MAX_ROUNDS, encode_plan
from ldp_client.core.questions import Counts, Plan, Question, refine_by_all
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.contract import History, RollingRound, Setting
from ldp_server.protocols.cascade.beliefs import Beliefs
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.cores import design_cores, spare_count
from ldp_server.protocols.cascade.discovery import grow_labels
from ldp_server.protocols.cascade.observations import count_observation
from ldp_server.protocols.cascade.posterior import NONE
from ldp_server.protocols.cascade.scopes import PairQuestions, flags
from ldp_server.protocols.common import members_of

_BYTES_TO_NAME = 8  # for each member of a core, with room left for the plans that follow
_MOST_WORK = 300_000_000  # waves times pairs of blocks, since each wave refits their affinities
_LAST_WAVE = 240  # a device accepts 256 rounds
_CLASSES_FOR_RETRIES = 0.7  # the rest are kept for members who have not yet been asked


class Stage(IntEnum):
    """What the latest round asked."""

    DEGREES = 0
    AUDIT = 1
    SCAFFOLD = 2
    SORTING = 3
    CORES = 4
    WAVE = 5
    LAST_CALL = 6
    CHECK = 7


@dataclass(eq=False)
class Progress:
    """Plain arrays, so that the engine can store them between steps."""

    stage: Ints
    ranking: Ints  # by falling degree, without hubs and suspects
    # The first `core_size` of the ranking are sorted into `core_count` cores.
    core_size: Ints
    core_count: Ints
    # By member: its label in the scaffold, or the core that the scaffold sorted it into.
    scaffold: Ints
    sorted_into: Ints
    # By member: the last round that asked it, or 0, and the volume that was then listed.
    last_asked: Ints
    listed_then: Floats
    # Where in the ranking the tier now rolling ends, and the latest round's quota.
    tier_end: Ints
    quota: Ints

    @classmethod
    def starting(cls, ranking: Ints, nodes: int) -> Progress:
        stage, size, count, tier_end, quota = (np.zeros((), int) for _ in range(5))
        scaffold, sorted_into = np.full((2, nodes), NONE, np.int16)
        asked = np.zeros(nodes, np.int16), np.zeros(nodes, np.float32)
        return cls(stage, ranking, size, count, scaffold, sorted_into, *asked, tier_end, quota)


class Schedule:
    """One step of a study. It changes `beliefs` and `progress` in place."""

    def __init__(
        self, setting: Setting, history: History, beliefs: Beliefs, progress: Progress, epsilon: int
    ) -> None:
        self.setting, self.history, self.epsilon = setting, history, epsilon
        self.beliefs, self.progress, self.rng = beliefs, progress, setting.rng
        self.weights, self.total = beliefs.weights, float(beliefs.weights[progress.ranking].sum())
        self.present = members_of(setting)
        self.sorting = CONFIG.rolling_sorting if setting.intermittent else CONFIG.sorting

    def next_round(self) -> Sequence[Question] | RollingRound | None:
        """Learn from the latest round and plan the next, or give None if only the check is left."""
        progress, hubs = self.progress, self.beliefs.hubs
        fell_short = self._note_asked()
        needs_audit = progress.stage == Stage.DEGREES and len(hubs) > CONFIG.unaudited_hubs
        if needs_audit and (planned := self._audit()):
            return planned
        if progress.stage <= Stage.AUDIT:
            self._design_cores()
        if progress.stage <= Stage.SCAFFOLD and progress.core_count > 1:
            self._label_latest(progress.scaffold)
            if planned := (None if fell_short else self._scaffold_wave()) or self._sorting():
                return planned
        if progress.stage <= Stage.SORTING:
            self._label_latest(progress.sorted_into)
            if planned := self._cores():
                return planned
        if progress.stage <= Stage.CORES:
            self._discover()
        else:
            self._place_latest()
        if progress.stage <= Stage.WAVE and (planned := self._wave(fell_short)):
            return planned
        return self._last_call()

    def new_questions(self) -> PairQuestions:
        earlier = [each.question for answers in self.history[2:] for each in answers]
        return PairQuestions(earlier, self.epsilon, self.setting.nodes)

    def share_of_classes(self, asked: Ints) -> float:
        """The share of the accountant's classes that the study may need, if a wave asks these.

        A wave takes a part of each class that it is open to, and some of that part are then
        listed. Under a cap on downloads, the check's scope may cut every class in two.
        """
        if self.setting.classes is None:
            return 0
        cuts = self.beliefs.listed != NONE, self._in_cores(), self.present
        classes, examples = refine_by_all(self.setting.classes, (c.astype(np.int8) for c in cuts))
        count = len(examples) + 3 * int(np.count_nonzero(np.bincount(classes[asked])))
        return count * (1 + math.isfinite(self.setting.room)) / MAX_CLASSES

    # Planning.

    def _audit(self) -> Sequence[Question] | RollingRound | None:
        """Random witnesses give bits on the hubs, so that false claims are dropped early."""
        pool = self.rng.permutation(self._among(self.progress.ranking))
        size = min(len(pool) // 4 + 1, CONFIG.witnesses)
        return self._planned(Stage.AUDIT, self.new_questions(), self._next_of(pool, size), size)

    def _design_cores(self) -> None:
        progress, most_named = self.progress, self.setting.room / _BYTES_TO_NAME
        design = design_cores(
            self.weights[progress.ranking], self.epsilon, most_named, self.sorting
        )
        progress.core_size[...], progress.core_count[...] = design.size, design.count
        if design.count > 1:
            top = progress.ranking[: design.size]
            chosen = top[self.rng.random(len(top)) < self.sorting.scaffold_share]
            seeds = chosen[
                : 1 + _count_within(self.weights[chosen], CONFIG.scaffold_seed_volume * self.total)
            ]
            progress.scaffold[seeds] = self.rng.integers(design.count, size=len(seeds))
            progress.last_asked[seeds] = len(self.history)
            if not self.setting.intermittent:  # otherwise the first to arrive are the scaffold
                progress.sorted_into[np.setdiff1d(top, chosen)] = design.count

    def _scaffold_wave(self) -> Sequence[Question] | RollingRound | None:
        progress = self.progress
        top = progress.ranking[: progress.core_size]
        pool = self._unasked(top[progress.sorted_into[top] == NONE])
        volume = self.sorting.scaffold_share * float(self.weights[top].sum())
        share = float(self.weights[progress.scaffold != NONE].sum()) / volume
        if share >= 1 or len(self.history) > 2 * CONFIG.scaffold_waves:
            return None
        size = self._wave_size(pool, share, volume, CONFIG.scaffold_waves)
        questions = self.new_questions()
        questions.add_counts(self._next_of(pool, size), progress.scaffold)
        return self._planned(Stage.SCAFFOLD, questions, quota=size)

    def _sorting(self) -> Sequence[Question] | RollingRound | None:
        progress, questions = self.progress, self.new_questions()
        progress.sorted_into[:] = NONE
        questions.add_counts(
            self._unasked(progress.ranking[: progress.core_size]), progress.scaffold
        )
        quota = int(CONFIG.sorting_turnout * questions.asked.sum())
        return self._planned(Stage.SORTING, questions, quota=quota)

    def _cores(self) -> Sequence[Question] | RollingRound | None:
        progress, questions = self.progress, self.new_questions()
        top = self._among(progress.ranking[: progress.core_size])
        cores = progress.sorted_into[top] if progress.core_count > 1 else np.zeros(len(top), int)
        for core in range(progress.core_count):
            questions.add_core(top[cores == core])
        return self._planned(Stage.CORES, questions)

    def _wave(self, fell_short: bool) -> Sequence[Question] | RollingRound | None:
        """The next members by rank, and the unsure for whom the listed have grown enough."""
        progress, listed = self.progress, self.beliefs.listed
        rest = self._unasked(progress.ranking)
        pool = self._tier(fell_short) if self.setting.intermittent else rest
        if not len(pool):
            return None
        share = 1 - float(self.weights[rest].sum()) / self.total
        waves = np.clip(_MOST_WORK // self.beliefs.count**2, CONFIG.fewest_waves, CONFIG.waves)
        size = self._wave_size(pool, max(share, 0), self.total, int(waves))
        newcomers, questions = self._next_of(pool, size), self.new_questions()
        questions.add_counts(newcomers, listed)
        unsure = self._unsure()
        then = progress.listed_then[unsure]
        due = np.maximum(CONFIG.retry_growth * then, then + CONFIG.retry_share * self.total)
        stale = unsure[due <= self._listed_volume()]
        classes_used = self.share_of_classes(np.concatenate([newcomers, stale]))
        if classes_used > _CLASSES_FOR_RETRIES:
            stale, classes_used = stale[:0], self.share_of_classes(newcomers)
        for cohort in self._cohorts(stale):
            questions.add_counts(cohort, listed)
        if self.setting.intermittent:
            size = min(size + size * len(stale) // len(pool), len(pool))
        is_allowed = len(self.history) < _LAST_WAVE and classes_used <= 1
        if is_allowed and (planned := self._planned(Stage.WAVE, questions, quota=size)):
            return planned
        # Naming more members would break a limit, but naming "the rest" is free.
        questions = self.new_questions()
        questions.add_counts(rest, listed)
        return self._planned(Stage.LAST_CALL, questions, share_of_room=0.9)

    def _tier(self, fell_short: bool) -> Ints:
        """Arrivals come in no order, so they roll within one tier of rank after another.

        A tier takes a day where devices wake daily, and a scaffold has used one of the two.
        """
        progress, ranking = self.progress, self.progress.ranking
        pool = self._unasked(ranking[: progress.tier_end])
        if progress.stage == Stage.CORES and progress.core_count == 1:
            rest = self.weights[ranking[progress.core_size :]]
            half = _count_within(rest, float(rest.sum()) / 2)
            progress.tier_end[...] = progress.core_size + 1 + half
        elif fell_short and progress.tier_end >= len(ranking):
            return pool[:0]
        elif (fell_short or not len(pool)) and progress.tier_end < len(ranking):
            progress.tier_end[...] = len(ranking)
            progress.listed_then[:] = 0  # with no last call, this is the last turn of the unsure
        return self._unasked(ranking[: progress.tier_end])

    def _last_call(self) -> Sequence[Question] | RollingRound | None:
        """All who are still unsure. Where devices come and go, that would cost another day."""
        if self.setting.intermittent or self.progress.stage == Stage.LAST_CALL:
            return None
        questions = self.new_questions()
        for cohort in self._cohorts(self._unsure()):
            questions.add_counts(cohort, self.beliefs.listed)
        return self._planned(Stage.LAST_CALL, questions)

    def _planned(
        self,
        stage: Stage,
        questions: PairQuestions,
        witnesses: Ints | None = None,
        quota: int = 0,
        share_of_room: float = 0.5,
    ) -> Sequence[Question] | RollingRound | None:
        """The round, unless it is empty or too long. A member's first question brings the hubs."""
        asked = questions.asked if witnesses is None else flags(witnesses, self.setting.nodes)
        questions.add_hub_bits(asked, self.beliefs.hubs)
        if not (
            questions.questions and fits(questions.questions, share_of_room * self.setting.room)
        ):
            return None
        quota *= self.setting.intermittent
        self.progress.stage[...], self.progress.quota[...] = stage, min(quota, int(asked.sum()))
        return RollingRound(questions.questions, quota) if quota else questions.questions

    # Learning.

    def _note_asked(self) -> bool:
        """Record whom the latest round asked, and say whether it closed short of a quota."""
        progress, latest = self.progress, self.history[-1]
        asked = np.logical_or.reduce([answers.question.asked for answers in latest])
        if progress.stage > Stage.AUDIT:
            progress.last_asked[asked] = len(self.history)
            progress.listed_then[asked] = self._listed_volume()
        return bool(progress.stage > Stage.AUDIT and asked.sum() < progress.quota)

    def _label_latest(self, labels: Ints) -> None:
        if self.progress.stage in (Stage.SCAFFOLD, Stage.SORTING):
            answers = self.history[-1][0]
            if len(answers.members):
                counts = count_observation(
                    answers, self.weights, self.progress.scaffold.astype(int)
                )
                labels[answers.members] = grow_labels(counts, self.total, self.rng)

    def _discover(self) -> None:
        progress = self.progress
        most_spares = spare_count(self.weights[progress.ranking], self.epsilon)
        self.beliefs.discover(self.history, most_spares, self.rng)
        progress.listed_then[:] = self._listed_volume()

    def _place_latest(self) -> None:
        counted = [a.members for a in self.history[-1] if isinstance(a.question, Counts)]
        members = np.concatenate([np.zeros(0, int), *counted])
        self.beliefs.update(self.history, members, self.rng)
        self.beliefs.enlist(members, self.rng)

    # Who.

    def _among(self, members: Ints) -> Ints:
        return members[self.present[members]]

    def _unasked(self, members: Ints) -> Ints:
        return self._among(members[self.progress.last_asked[members] == 0])

    def _unsure(self) -> Ints:
        is_unsure: Flags = (self.beliefs.listed == NONE) & (self.progress.last_asked > 0)
        return self._among(np.flatnonzero(is_unsure))

    def _next_of(self, pool: Ints, size: int) -> Ints:
        """A rolling round is open to the whole pool, and the engine takes the first to arrive."""
        return pool if self.setting.intermittent else pool[:size]

    def _wave_size(self, pool: Ints, share: float, total: float, waves: int) -> int:
        """Waves are equal steps in the root of the share of the volume that has been asked."""
        volume = ((math.sqrt(share) + 1 / waves) ** 2 - share) * total
        weights = self.weights[pool]
        if self.setting.intermittent and len(pool):
            weights = np.full(len(pool), weights.mean())
        return max(_count_within(weights, volume), CONFIG.smallest_block)

    def _cohorts(self, members: Ints) -> Iterator[Ints]:
        """A few sets of members who were last asked at about the same time, to share a scope."""
        if len(members):
            rounds = self.progress.last_asked[members]
            cuts = np.quantile(rounds, np.arange(1, CONFIG.cohorts) / CONFIG.cohorts)
            keys = 2 * np.searchsorted(cuts, rounds) + self._in_cores()[members]
            yield from (members[keys == key] for key in np.unique(keys))

    def _in_cores(self) -> Flags:
        return flags(self.progress.ranking[: self.progress.core_size], self.setting.nodes)

    def _listed_volume(self) -> float:
        return float(self.weights @ (self.beliefs.listed != NONE))


def fits(questions: Sequence[Question], room: float) -> bool:
    """Whether their plan is within so many bytes, with room for the length of the study's name."""
    return math.isinf(room) or len(encode_plan(Plan("..", MAX_ROUNDS, tuple(questions)))) <= room


def _count_within(weights: Floats, volume: float) -> int:
    return int(np.searchsorted(np.cumsum(weights), volume))
