"""Degree assortativity: the correlation between the degrees at the two ends of an edge.

It is (S M1 - M2^2) / (M3 M1 - M2^2), where Mk is the sum of d^k over all degrees d, and S is the
sum over members of their degree times the total degree of their contacts. Round 1 gives noisy
degrees. In round 2 members count their contacts in narrow ranges of those, which gives S.
"""

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.variances import noise_variance
from ldp_server.queries.answer import Estimate, release_of
from ldp_server.queries.screening import Screened, claims_of, screened_counts
from ldp_server.queries.totals import ratio_estimate

FIRST_SHARE = 0.4  # of the budget
RANGES_PER_E_FOLD = 6


def step(setting: Setting, state: State, history: History) -> Outcome:
    if len(history) == 1:
        state["groups"] = _ranges(claims_of(history[0][0]))
    found = screened_counts(setting, history, state, FIRST_SHARE)
    if not isinstance(found, Screened):
        return state, found
    unknown = Estimate("assortativity", 0.0, -1.0, 1.0)
    estimate = _estimate(found) if len(found.members) > 2 else unknown
    return state, release_of([estimate], setting, found.contradicted)


def _ranges(degrees: Floats) -> Ints:
    return np.unique(np.round(RANGES_PER_E_FOLD * np.arcsinh(degrees)), return_inverse=True)[1]


def _estimate(found: Screened) -> Estimate:
    claims, noise = claims_of(found.first_round), noise_variance(found.first_round.question)
    nodes, width = len(claims), found.counts.shape[1]
    known = found.covered & found.first_round.answered
    sizes = np.maximum(np.bincount(found.groups[known], minlength=width), 1)
    means = np.bincount(found.groups[known], claims[known], width) / sizes
    scaled_means = means * (nodes - 1) / (found.covered.sum() - 1)
    around = found.counts @ scaled_means + found.links @ scaled_means
    around_noise = (found.count_noise + found.link_noise) @ scaled_means**2

    # Contacts are counted at their range's mean. Taking the same error off the member's own
    # degree cancels it, but for the products of two such errors.
    degrees = claims[found.members]
    errors = means[found.groups[found.members]] - degrees
    own = degrees - errors
    terms = np.stack([own * around, degrees, degrees**2 - noise, degrees**3 - 3 * noise * degrees])
    s, m1, m2, m3 = terms.sum(axis=1)
    slopes = np.array([[m1, s, -2 * m2, 0], [0, m3, -2 * m2, m1]])

    by_degree = slopes @ np.stack([2 * around, np.ones(len(own)), 2 * degrees, 3 * degrees**2])
    covariance = noise * by_degree @ by_degree.T
    # `by_degree` holds the second round's noise too, which must be counted only once.
    in_s = around_noise * max(float(own @ own) - 4 * noise * len(own), 0)
    in_s += (np.maximum(degrees, 0) @ errors**2 / 2) ** 2  # two deviations bound those products
    covariance[0, 0] += m1**2 * in_s
    by_member = slopes @ (terms * [[2], [1], [1], [1]])
    parts = np.array([s * m1 - m2**2, m3 * m1 - m2**2])
    return ratio_estimate("assortativity", parts, covariance, by_member, len(own) / nodes, -1)
