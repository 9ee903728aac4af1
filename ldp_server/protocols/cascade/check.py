"""How well the study went, from answers that nothing was fitted to.

The counts that chose a member's community flatter it. So once the communities are fixed, a last
count with a budget of its own measures the share of edges inside them.
"""

import math

import numpy as np

from ldp_client.core.questions import OUTSIDE, Counts
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.variances import noise_variance
from ldp_server.protocols.cascade.config import CONFIG

_Z = 1.96


def check_question(
    communities: Ints,
    trusted: Flags,
    share: float,
    sample: float,
    epsilon: int,
    rng: np.random.Generator,
) -> Counts | None:
    """About `sample` members count the contacts that they own, among a random `share` of all.

    Communities beyond `check_groups` share groups, which keeps the plan and the answers short.
    """
    scope = trusted & (rng.random(len(trusted)) < share)
    asked = trusted & (rng.random(len(trusted)) * trusted.sum() * share**2 < sample)
    if not (scope.any() and asked.any()):
        return None
    groups = np.where(scope, communities % CONFIG.check_groups, OUTSIDE).astype(np.int16)
    return Counts(epsilon=epsilon, asked=asked, groups=groups, oriented=True)


def edge_count(degrees: Answers, members: Flags, trusted: Flags) -> tuple[float, float]:
    """Half the sum of the members' degrees, and its variance."""
    noisy = degrees.counts[trusted[degrees.members], 0]
    total, variance = _total(noisy, int(members.sum()), noise_variance(degrees.question))
    return total / 2, variance / 4


def modularity(
    check: Answers, communities: Ints, degrees: Floats, edges: tuple[float, float]
) -> tuple[float, float]:
    """That of the communities on the true graph, and its variance. Non-members have degree 0."""
    groups, members = communities % CONFIG.check_groups, degrees > 0
    counts = np.pad(check.counts, ((0, 0), (0, CONFIG.check_groups)))
    own = counts[np.arange(len(counts)), groups[check.members]]
    inside, variance = _total(own, int(members.sum()), noise_variance(check.question))

    share = max(float(degrees @ check.question.scope / degrees.sum()), 1e-9)
    count = max(edges[0], 1)
    kept = inside / share / count
    concentration = float(degrees @ degrees / degrees.sum() ** 2)
    relative = (1 - share) / share * concentration + edges[1] / count**2
    variance = variance / (share * count) ** 2 + min(kept**2, 1) * relative

    # Edges between communities are taken to share a group as often as chance has them do.
    by_chance, by_group = (
        float(np.square(np.bincount(labels, degrees) / degrees.sum()).sum())
        for labels in (communities, groups)
    )
    apart = (1 - by_group) / (1 - by_chance) if by_chance < 1 else 1.0
    apart = max(apart, 1e-9)
    return 1 - (1 - kept) / apart - by_chance, variance / apart**2


def interval(value: float, variance: float, least: float, most: float) -> Floats:
    """(value, low, high) at 95%. The value is clipped first, so that clipping narrows nothing
    to false certainty."""
    value, margin = min(max(value, least), most), _Z * math.sqrt(variance)
    return np.clip([value, value - margin, value + margin], least, most)


def _total(sample: Ints, population: int, noise: float) -> tuple[float, float]:
    """The total of a noisy quantity over a population, from a random sample; and its variance."""
    if not len(sample):
        return 0.0, float(population) ** 4
    spread = max(sample.var() - noise, noise / math.sqrt(len(sample)))
    variance = (noise + max(1 - len(sample) / population, 0) * spread) / len(sample)
    return float(sample.mean()) * population, variance * population**2
