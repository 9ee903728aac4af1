"""From cascade's rounds to the evidence that inference takes."""

from __future__ import annotations

import math

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import GREATEST_EPSILON, flip_chance
from ldp_client.core.questions import Counts
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History
from ldp_server.engine.variances import noise_variance
from ldp_server.inference.degrees import DegreeEvidence, Degrees, Sightings
from ldp_server.inference.evidence import BitEvidence, CountEvidence, Evidence, HubEvidence
from ldp_server.protocols.cascade.schedule import Schedule


def degree_evidence(history: History, sightings: Sightings | None = None) -> DegreeEvidence:
    answers = history[1][0]
    noisy = np.zeros(len(answers.answered), np.int64)
    noisy[answers.members] = answers.counts[:, 0]
    return DegreeEvidence(noisy, answers.answered, answers.epsilon, sightings)


def pair_evidence(
    history: History, schedule: Schedule, epsilon: int, final_hubs: Ints | None = None
) -> Evidence:
    """Bits on the silent cost time and place nobody else, so they wait for `final_hubs`."""
    nodes, flip = len(schedule.core), float(flip_chance(epsilon))
    bits, counts = _pair_answers(history)
    hubs = schedule.hubs if final_hubs is None else final_hubs
    modelled = schedule.core if final_hubs is None else schedule.core | schedule.silent
    return Evidence(
        BitEvidence.of(tuple(a for a in bits if modelled[a.question.scope].all()), nodes, flip),
        CountEvidence.of(counts, nodes, min(epsilon, GREATEST_EPSILON) / UNIT),
        HubEvidence.of([a for a in bits if not schedule.core[a.question.scope].any()], hubs, nodes),
    )


def sightings(history: History, degrees: Floats) -> Sightings:
    """Each member's edges among the pairs that it, or a bit from the other end, covered."""
    nodes = len(degrees)
    found, variance, covered = np.zeros((3, nodes))
    bits, counts = _pair_answers(history)
    for answers in bits:
        flip, _ = answers.chances
        ones = np.bincount(np.concatenate(answers.ones()), minlength=nodes)
        pairs = _over_pairs(answers, np.ones(nodes))
        found += (ones - flip * pairs) / (1 - 2 * flip)
        variance += pairs * noise_variance(answers.question)
        covered += _over_pairs(answers, degrees)
    for answers in counts:
        question = answers.question
        found[answers.members] += answers.counts.sum(axis=1)
        variance[answers.members] += answers.counts.shape[1] * noise_variance(answers.question)
        covered[answers.members] += degrees[question.scope].sum() / (1 + question.oriented)
    share = np.clip(covered / (degrees.sum() - degrees + 1e-9), 0, 1)
    return Sightings(found, variance, share)


def edge_count(history: History, degrees: Degrees) -> float:
    """Weigh the degrees' count of edges against the sum of all later answers."""
    everything = [answers for round_ in history[1:] for answers in round_]
    missing = any(len(answers.members) < answers.question.asked.sum() for answers in everything)
    if missing or sum(map(_pairs_covered, everything[1:])) < math.comb(len(degrees.mean), 2):
        return degrees.mean.sum() / 2  # some pairs were never reported
    (ends, ends_variance), *parts = map(_total, everything)
    edges, variance = np.sum(parts, axis=0)
    return (edges * ends_variance / 4 + ends / 2 * variance) / (ends_variance / 4 + variance)


def _pairs_covered(answers: Answers) -> float:
    """Exact once summed over a wave, in which both ends of a pair get its oriented question."""
    members, scope = answers.members, answers.question.scope
    return (len(members) * scope.sum() - scope[members].sum()) / (1 + answers.question.oriented)


def _total(answers: Answers) -> tuple[float, float]:
    """An unbiased count of the edges that the answers cover, and its variance."""
    each = noise_variance(answers.question)
    if isinstance(answers.question, Counts):
        return answers.counts.sum(), answers.counts.size * each
    (flip, _), pairs = answers.chances, answers.lengths.sum()
    return (len(answers.ones()[0]) - flip * pairs) / (1 - 2 * flip), pairs * each


def _pair_answers(history: History) -> tuple[list[Answers], list[Answers]]:
    answers = [answer for answers in history[2:] for answer in answers]
    counts = [answer for answer in answers if isinstance(answer.question, Counts)]
    return [answer for answer in answers if answer not in counts], counts


def _over_pairs(answers: Answers, values: Floats) -> Floats:
    """For each member, the total of `values` at the far ends of its pairs that have a bit."""
    answered, scope = answers.answered, answers.question.scope
    total = answered * (values @ scope - values * scope) + scope * (
        values @ answered - values * answered
    )
    return total / (1 + answers.question.oriented)
