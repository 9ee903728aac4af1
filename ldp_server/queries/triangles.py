"""Triangles, and clustering: the share of two-stars that they close.

Where a noisy bit for every pair is accurate enough, that is the only round. Otherwise:

1. Everyone gives a noisy degree. The highest are hubs, and a random sample of the other members
   are landmarks.
2. Hubs give noisy bits about each other, and so do landmarks. Witnesses check suspect hubs.
3. Those bits are published, and members say how many pairs of their contacts they link.

Triangles of three hubs come from the bits. Those of two hubs are counted by their third member.
The rest are sampled: they are counted by a member who is no landmark, when the other two are.
After round 1 each pair is asked about in one role only, which gets all of the remaining budget.
"""

import math
from collections.abc import Sequence

import numpy as np

from ldp_client.core.noise import decay, flip_chance
from ldp_client.core.questions import OUTSIDE, Bits, Counts, Question
from ldp_client.core.triangles import CENTRE_UNIT, STEPS, Triangles, pack_links
from ldp_common.arrays import Flags, Floats
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Release
from ldp_server.engine.variances import bit_variance, count_variance, noise_variance
from ldp_server.graphs.pairs import pair_count
from ldp_server.protocols.common import degree_question, pair_question
from ldp_server.queries import screening
from ldp_server.queries.answer import Estimate, release_of
from ldp_server.queries.totals import UNKNOWN, Total, ratio_estimate, sampling_error, total_of
from ldp_server.queries.triples import Triples, bit_matrix, one_sided
from ldp_server.queries.two_stars import stars_at

MOST_PAIRED = 10_000  # members who may all give bits about each other; the time is cubic
MOST_HUBS, MOST_LANDMARKS = 3000, 4500  # the download is their pairs: under 2 MB
FEWEST_OTHERS = 30
LANDMARK_SHARE = 2 / 3  # at which a member weighs the same in either role
DEGREE_SHARE = 1 / 20  # of the budget, from each end, in round 1
CONTACTS_SHARE = 0.3  # of round 3's budget, for the number of contacts in the scope
# Hubs are added until the variance from their bits is about that of the rest. Before any answer,
# that is taken to be so much for each member; later, so much for each two-star and mean degree.
VARIANCE_PER_MEMBER, VARIANCE_PER_STAR = 200, 0.25


def step(setting: Setting, state: State, history: History) -> Outcome:
    nodes, epsilon = setting.nodes, setting.epsilon
    if not history:
        most = min(MOST_PAIRED, _hub_count(VARIANCE_PER_MEMBER * nodes, epsilon))
        if nodes <= most or "many_rounds" not in state:
            return state, [pair_question(nodes, epsilon)]
        return state, [degree_question(nodes, int(DEGREE_SHARE * epsilon))]
    first = history[0][0]
    if isinstance(first.question, Bits):
        return state, _from_all_pairs(setting, first)
    if len(first.members) < 3:
        return state, _unknown(setting)
    rest = epsilon - 2 * first.question.epsilon
    if len(history) == 1:
        state["in_time"] = first.answered  # a member who joins later gets no role
        return state, _bit_questions(first, rest, setting.rng)
    if len(history[1]) == 1:
        return state, _from_all_pairs(setting, history[1][0])
    roles = _Roles(state["in_time"], first, *history[1])
    if min(roles.hubs.sum(), roles.landmarks.sum()) < 3:
        return state, _unknown(setting)
    if len(history) == 2:
        return state, roles.triangle_questions(rest)
    return state, roles.release(setting, *history[2])


def _hub_count(variance: float, epsilon: int) -> int:
    """With h hubs and bits of variance v, the leading term of the variance is (v h)^3 / 6."""
    noise = bit_variance(float(flip_chance(epsilon)))
    return int((6 * variance) ** (1 / 3) / noise)


def _bit_questions(first: Answers, epsilon: int, rng: np.random.Generator) -> list[Question]:
    def among(scope: Flags) -> Bits:
        return Bits(epsilon=epsilon, asked=scope, scope=scope, oriented=True)

    joined, size, claims = first.answered, len(first.members), screening.claims_of(first)
    sampled = min(LANDMARK_SHARE, MOST_LANDMARKS / size)
    suspects = screening.suspects_of(first, epsilon, int(size * (1 - sampled) / 2))
    usual = claims[joined & ~suspects]
    two_stars = max(float(stars_at(usual, noise_variance(first.question))[0].sum()), size)
    variance = VARIANCE_PER_STAR * two_stars * max(float(usual.mean()), 1)
    # The fewer landmarks there are, the more it pays to count triangles at hubs.
    wanted = _hub_count(variance * (LANDMARK_SHARE / sampled) ** 4, epsilon)
    count = min(max(wanted, FEWEST_OTHERS), MOST_HUBS) + int(suspects.sum())
    if size <= min(MOST_PAIRED, max(wanted, count + FEWEST_OTHERS)):
        return [among(joined)]

    hubs = screening.highest(np.where(joined, claims, -np.inf), count)
    others = rng.permutation(np.flatnonzero(joined & ~hubs))
    cut = min(int(LANDMARK_SHARE * len(others)), MOST_LANDMARKS)
    landmarks, witnesses = np.zeros((2, len(joined)), bool)
    landmarks[others[:cut]], witnesses[others[cut::2]] = True, True
    testimony = Bits(epsilon=epsilon, asked=witnesses, scope=suspects)
    return [among(hubs), among(landmarks), *[testimony] * int(suspects.any())]


def _from_all_pairs(setting: Setting, bits: Answers) -> Release:
    liars, triples = one_sided(bits), math.comb(setting.nodes, 3)
    kept = bits.answered & ~liars
    if kept.sum() < 3:
        return _unknown(setting)
    found, share = Triples(bits, kept), float(kept.mean())
    total = Total(found.counts[0], found.covariance[0, 0])
    total += sampling_error(found.at_member[0], 0, share)
    thrice = np.diag([3.0, 1.0])
    parts = thrice @ found.counts, thrice @ found.covariance @ thrice, thrice @ found.at_member
    estimates = [
        (total * (triples / math.comb(int(kept.sum()), 3))).estimate("triangles", triples),
        ratio_estimate("clustering", *parts, share),
    ]
    return release_of(estimates, setting, np.flatnonzero(liars))


def _unknown(setting: Setting) -> Release:
    triangles = UNKNOWN.estimate("triangles", math.comb(setting.nodes, 3))
    return release_of([triangles, Estimate("clustering", 0.0, 0.0, 1.0)], setting)


class _Roles:
    """Who is what after round 2. `hubs` and `landmarks` are those whose bits can be used."""

    def __init__(
        self,
        in_time: Flags,
        first: Answers,
        hubs: Answers,
        landmarks: Answers,
        testimony: Answers | None = None,
    ) -> None:
        self.first, self.hub_bits, self.landmark_bits = first, hubs, landmarks
        self.claims = screening.claims_of(first)
        self.liars = one_sided(hubs) | one_sided(landmarks)
        witnesses = silent = np.zeros(len(self.claims), bool)
        if testimony is not None:
            self.liars |= self._overclaiming(testimony, int(in_time.sum()))
            witnesses = testimony.question.asked
            silent = witnesses & ~testimony.answered
        self.honest = in_time & first.answered & ~self.liars
        self.hubs, self.landmarks = hubs.answered & ~self.liars, landmarks.answered & ~self.liars
        self.ordinary = self.honest & ~hubs.question.asked
        rest = self.ordinary & ~landmarks.question.asked & ~silent
        # A witness has spent its pairs with some hubs.
        self.asked_of_hubs, self.asked_of_landmarks = rest & ~witnesses, rest | self.hubs

    def _overclaiming(self, testimony: Answers, joined: int) -> Flags:
        """Witnesses are no hubs, so a suspect's contacts among the hubs come off its claim."""
        bits, hubs, nodes = self.hub_bits, self.hub_bits.answered, len(self.claims)
        for_stranger, for_contact = bits.chances
        among_hubs = bit_matrix(bits, hubs).sum(axis=1) - for_stranger * (hubs.sum() - 1)
        all_hubs = bits.question.asked.sum() * nodes / joined
        scale, claimed = all_hubs / max(int(hubs.sum()), 1), np.where(hubs, self.claims, 0)
        claimed[hubs] -= among_hubs * scale / (for_contact - for_stranger)
        noise = self._claim_noise + noise_variance(bits.question) * all_hubs * scale / 4
        return screening.overclaiming(claimed, noise, testimony, nodes - int(all_hubs))

    def triangle_questions(self, epsilon: int) -> Sequence[Question]:
        questions: list[Question] = []
        for_contacts = int(CONTACTS_SHARE * epsilon)
        for bits, scope, asked in [
            (self.hub_bits, self.hubs, self.asked_of_hubs),
            (self.landmark_bits, self.landmarks, self.asked_of_landmarks),
        ]:
            groups = np.where(scope, 0, OUTSIDE)
            triangles = Triangles(
                epsilon=epsilon - for_contacts,
                asked=asked,
                groups=groups,
                links=pack_links(bit_matrix(bits, scope)),
                centre=round(bits.chances[0] * CENTRE_UNIT),
            )
            questions += [triangles, Counts(epsilon=for_contacts, asked=asked, groups=groups)]
        return questions

    def release(self, setting: Setting, *third: Answers) -> Release:
        nodes, honest, ordinary = setting.nodes, int(self.honest.sum()), int(self.ordinary.sum())
        all_hubs, hubs = honest - ordinary, int(self.hubs.sum())
        # Bits that came after round 3 opened were not published.
        published, landmarks = (int(third[number].question.scope.sum()) for number in (0, 2))
        hub_pairs = min(pair_count(published) / pair_count(all_hubs), 1)
        landmark_pairs = min(pair_count(landmarks) / pair_count(ordinary), 1)

        found = Triples(self.hub_bits, self.hubs)
        total = Total(found.counts[0], found.covariance[0, 0])
        total *= math.comb(all_hubs, 3) / math.comb(hubs, 3)
        total += self._closed(third[0], third[1], self.ordinary, ordinary, hub_pairs)
        sampled = self._closed(third[2], third[3], self.hubs, all_hubs, landmark_pairs)
        sampled += self._closed(third[2], third[3], self.ordinary, ordinary - 2, landmark_pairs) / 3
        # Which members were landmarks, and which were silent, each change the count too.
        total += sampled + self._by_sample(sampled, 2, self.landmarks, landmarks / ordinary)
        total += self._by_sample(total, 3, self.honest, honest / nodes * hubs / all_hubs)
        total *= math.comb(nodes, 3) / math.comb(honest, 3)

        stars = total_of(*stars_at(self.claims[self.honest], self._claim_noise), nodes)
        parts = np.array([3 * total.value, stars.value])
        spread = np.diag([9 * total.variance, stars.variance])
        estimates = [
            total.estimate("triangles", math.comb(nodes, 3)),
            ratio_estimate("clustering", parts, spread, deviations=total.deviations),
        ]
        return release_of(estimates, setting, np.flatnonzero(self.liars))

    @property
    def _claim_noise(self) -> float:
        return noise_variance(self.first.question)

    def _closed(
        self, triangles: Answers, contacts: Answers, role: Flags, size: int, pair_share: float
    ) -> Total:
        """The triangles at `size` members of a role, from those who reported on a share of pairs.

        An answer has mean (linked pairs) / (d - 1), and the count of contacts has mean d and
        independent noise. So their product is unbiased, and its noise grows only with d.
        """
        question = triangles.question
        assert isinstance(question, Triangles)
        rows = role[triangles.members]
        if (reported := int(rows.sum())) < 2:
            return UNKNOWN
        for_stranger, for_contact = self.hub_bits.chances
        gain, degree_noise = for_contact - for_stranger, noise_variance(contacts.question)
        noise = count_variance(float(decay(question.step_epsilon))) / (STEPS * gain) ** 2
        # No member has more say than the degree that it claimed in round 1.
        most = screening.greatest_degrees(self.first)[triangles.members[rows]].clip(0)
        most += 20 * math.sqrt(max(noise, degree_noise))
        degrees = np.minimum(contacts.counts[rows, 0], most)
        ratios = np.clip(triangles.counts[rows, 0] / STEPS, -most, most) / gain
        closed = ratios * (degrees - 1)

        share, both = min(reported / size, 1), reported * noise * degree_noise
        from_noise = ratios @ ratios * degree_noise + np.square(degrees - 1).sum() * noise - both
        variance = share * max(from_noise, both) + (1 - share) * closed @ closed
        # A pair's noisy bit, and the chance that sampled it, reach all its common neighbours alike.
        reach = np.maximum(share * self.claims[question.scope], 1)
        paths = float(stars_at(degrees, degree_noise)[0].sum())
        variance += noise_variance(self.hub_bits.question) * _most_squares(paths, reach)
        variance += (1 - pair_share) * _most_squares(closed.sum(), reach)
        return Total(float(closed.sum()), float(variance)) / (reported / size * pair_share)

    def _by_sample(self, total: Total, corners: int, members: Flags, share: float) -> Total:
        """The error from keeping a share of members, if triangles go with degree^1.5."""
        weights = np.maximum(self.claims[members], 1) ** 1.5
        at_member = corners * abs(total.value) * weights / weights.sum()
        return sampling_error(at_member, 0, share, about=0)


def _most_squares(total: float, degrees: Floats) -> float:
    """The greatest sum of squares of counts for pairs that add to `total`, if no pair's count
    passes the smaller of its two degrees."""
    degrees = np.sort(degrees)[::-1]
    filled = np.minimum(np.cumsum(np.arange(len(degrees)) * degrees), max(total, 0))
    return float(np.diff(filled, prepend=0) @ degrees + max(total - filled[-1], 0) * degrees[0])
