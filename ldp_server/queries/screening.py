"""Counts of contacts that a few liars cannot inflate much, in two rounds.

In round 1 every member claims a degree, for a small part of the budget. Those whose claims are
large enough to check are suspects. In round 2 everyone counts its other contacts, and gives a bit
for each suspect. A member is left out if its claim is far above the sum of the bits about it, or
far below its own later counts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from ldp_client.core.epsilon import UNIT
from ldp_client.core.gaussian import epsilon_within
from ldp_client.core.noise import flip_chance
from ldp_client.core.questions import OUTSIDE, Bits, Counts, Question
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Setting, State
from ldp_server.engine.variances import bit_variance, noise_variance

FIRST_SHARE = 0.1  # of the budget
FALSE_ALARMS = 0.005  # the chance that anyone is left out when all are honest
WRONGLY_LEFT_OUT = 0.025  # the share of honest members among those left out, once there are any
MOST_SUSPECTS, MOST_BITS = 5000, 300_000_000
_USUAL_DEGREES = 4  # times the median claim; nobody below is a suspect


@dataclass(frozen=True, eq=False)
class Screened:
    """The answers of `members`, with a row for each and a column for each group.

    They count contacts among the `covered`, who answered round 1 and were not `contradicted`.
    """

    groups: Ints
    members: Ints
    covered: Flags
    suspects: Flags
    contradicted: Ints
    first_round: Answers
    counts: Floats  # of contacts who are not suspects
    count_noise: Floats  # the variance of each column
    links: Floats  # the same for contacts who are suspects
    link_noise: Floats

    @property
    def claims(self) -> tuple[Floats, float]:
        """The degrees that `members` gave in round 1, and their variance. They are noisier than
        the counts, but include contacts who never joined, so they win if many are silent."""
        return claims_of(self.first_round)[self.members], noise_variance(self.first_round.question)


def screened_counts(
    setting: Setting,
    history: History,
    state: State,
    first_share: float = FIRST_SHARE,
) -> Sequence[Question] | Screened:
    """The next round's questions, or the result. The groups are `state["groups"]`, or everyone.

    Round 1 is skipped if no claim could be checked, unless the caller gives it a larger share.
    """
    groups = state.get("groups", np.zeros(setting.nodes, np.int16))
    asked, delta = groups != OUTSIDE, setting.delta
    # Both ends of an edge count it, so they share its budget. With a delta, squares add.
    whole = epsilon_within(setting.epsilon, delta, 2) if delta else setting.epsilon // 2
    first = int(whole * (math.sqrt(first_share) if delta else first_share))
    rest = math.isqrt(whole**2 - first**2) if delta else whole - first
    counts = Counts(epsilon=whole, asked=asked, groups=groups, gaussian=bool(delta))
    if not history:
        size = int(asked.sum())
        can_check = "many_rounds" in state and size > 2 * least_checkable(first, rest, size, size)
        if first_share <= FIRST_SHARE and not can_check:
            return [counts]
        return [Counts(epsilon=first, asked=asked, groups=np.where(asked, 0, OUTSIDE))]

    claims = history[0][0]
    if claims.question.epsilon == whole or not len(claims.members):
        return _screened(groups, claims, claims, None)
    if len(history) == 1:
        joined = claims.answered
        suspects = suspects_of(claims, rest, len(claims.members))
        others = np.where(joined & ~suspects, groups, OUTSIDE)
        questions: list[Question] = [replace(counts, epsilon=rest, asked=joined, groups=others)]
        return questions + [Bits(epsilon=rest, asked=joined, scope=suspects)] * int(suspects.any())
    return _screened(groups, claims, history[1][0], history[1][1] if history[1][1:] else None)


def claims_of(claims: Answers) -> Floats:
    """Each member's noisy degree, and 0 for the silent."""
    degrees = np.zeros(len(claims.answered))
    degrees[claims.members] = claims.counts.sum(axis=1)
    return degrees


def greatest_degrees(claims: Answers) -> Floats:
    """Bounds that an honest member's degree passes once in a billion times."""
    return claims_of(claims) + 20 / claims.epsilon


def least_checkable(first: int, rest: int, witnesses: int, size: int) -> float:
    """The least claim that stands out from its own noise and from that of the witnesses' bits."""
    testimony = size * math.sqrt(bit_variance(float(flip_chance(rest))) / max(witnesses, 1))
    return max(3 * testimony, 8 * UNIT / max(first, 1), 10)


def suspects_of(claims: Answers, epsilon: int, witnesses: int) -> Flags:
    """The members with the largest claims that so many witnesses' bits at `epsilon` can check."""
    claimed, size = claims_of(claims), int(claims.question.asked.sum())
    least = max(
        least_checkable(claims.question.epsilon, epsilon, witnesses, size),
        _USUAL_DEGREES * float(np.median(claims.counts)),
    )
    most = min(MOST_SUSPECTS, MOST_BITS // max(witnesses, 1))
    return highest(claimed, most) & (claimed > least)


def highest(values: Floats, count: int) -> Flags:
    chosen = np.zeros(len(values), bool)
    chosen[np.argsort(-values, kind="stable")[:count]] = True
    return chosen


def overclaiming(claimed: Floats, noise: float, testimony: Answers, size: int) -> Flags:
    """The suspects whom far fewer witnesses list than their claims imply.

    A claim is of contacts among `size` members, of whom the witnesses are a random sample.
    """
    suspects, nodes = np.flatnonzero(testimony.question.scope), len(claimed)
    ones = sum(np.bincount(about, minlength=nodes) for _, about in testimony.ones_in_parts())
    witnesses = len(testimony.members) - testimony.answered[suspects]
    share, claimed = np.minimum(witnesses / max(size, 1), 1), claimed[suspects].clip(0)
    for_stranger, for_contact = testimony.chances
    listed = (np.asarray(ones)[suspects] - for_stranger * witnesses) / (for_contact - for_stranger)
    variances = noise_variance(testimony.question) * witnesses + claimed * share * (1 - share)
    # A claim's noise has heavier tails than a normal's, so its deviation is doubled.
    variances += 4 * noise * share**2 + 1
    found = np.zeros(nodes, bool)
    found[suspects] = significant((claimed * share - listed) / np.sqrt(variances))
    return found


def significant(deviations: Floats) -> Flags:
    """Which standard scores are too high, by Benjamini and Hochberg's procedure."""
    chances = ndtr(-deviations)
    ranks = np.arange(1, len(chances) + 1) / max(len(chances), 1)
    ordered = np.sort(chances)
    if not (ordered <= FALSE_ALARMS * ranks).any():
        return np.zeros(len(chances), bool)
    return chances <= ordered[ordered <= WRONGLY_LEFT_OUT * ranks].max()


def _screened(groups: Ints, claims: Answers, answers: Answers, bits: Answers | None) -> Screened:
    question = answers.question
    assert isinstance(question, Counts)
    members, width = answers.members, int(groups.max()) + 1
    counts, count_noise = np.zeros((len(members), width)), np.zeros(width)
    used = np.flatnonzero(question.group_sizes)
    counts[:, used], count_noise[used] = answers.counts[:, used], noise_variance(question)

    suspects = liars = np.zeros(len(groups), bool)
    links: Floats = np.zeros(counts.shape)
    link_noise = np.zeros(width)
    if bits is not None:
        suspects, others = bits.question.scope, int(claims.question.asked.sum()) - 1
        liars = overclaiming(claims_of(claims), noise_variance(claims.question), bits, others)
        links = _links_by_group(bits, np.where(suspects & ~liars, groups, OUTSIDE), width)
        link_noise += np.bincount(groups[suspects & ~liars], minlength=width)
        link_noise *= noise_variance(bits.question)

    covered = (question.scope | suspects) & ~liars
    noise_reach = 20 * math.sqrt(count_noise.max()) + 7 * math.sqrt(
        (count_noise + link_noise).sum()
    )
    said = counts.sum(axis=1) + links.sum(axis=1)
    liars[members[said > greatest_degrees(claims)[members] + noise_reach]] = True
    kept = ~liars[members]
    answered = counts[kept], count_noise, links[kept], link_noise
    return Screened(groups, members[kept], covered, suspects, liars.nonzero()[0], claims, *answered)


def _links_by_group(bits: Answers, groups: Ints, width: int) -> Floats:
    """Unbiased counts of each reporter's contacts in each group."""
    ones, rows = np.zeros((len(bits.members), width + 1)), np.cumsum(bits.answered) - 1
    for reporters, subjects in bits.ones_in_parts():
        np.add.at(ones.reshape(-1), rows[reporters] * (width + 1) + groups[subjects] + 1, 1.0)
    sizes = np.bincount(groups + 1, minlength=width + 1)
    lengths = sizes - (groups[bits.members, None] + 1 == np.arange(width + 1))
    for_stranger, for_contact = bits.chances
    return (ones - for_stranger * lengths)[:, 1:] / (for_contact - for_stranger)
