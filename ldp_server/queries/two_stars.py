"""The number of two-stars, or paths of two edges: the sum of d (d - 1) / 2 over all degrees d."""

import math

import numpy as np

from ldp_common.arrays import Floats
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.queries.answer import release_of
from ldp_server.queries.screening import Screened, screened_counts
from ldp_server.queries.totals import UNKNOWN, most_precise, scoped_total, total_of


def step(setting: Setting, state: State, history: History) -> Outcome:
    nodes = setting.nodes
    found = screened_counts(setting, history, state)
    if not isinstance(found, Screened):
        return state, found
    total, covered = UNKNOWN, int(found.covered.sum())
    if covered > 2:
        degrees, noise = (found.counts + found.links)[:, 0], found.count_noise + found.link_noise
        stars, variances = stars_at(degrees, float(noise[0]))
        # A member is also an end of two-stars, taken to be in proportion to its degree.
        as_end = degrees * np.clip(2 * stars.sum() / max(degrees.sum(), 1), 0, nodes)
        total = scoped_total(
            (stars, variances), (stars + as_end, variances), nodes, covered / nodes
        )
        total *= math.comb(nodes - 1, 2) / math.comb(covered - 1, 2)
    total = most_precise(total, total_of(*stars_at(*found.claims), nodes))
    estimate = total.estimate("two-stars", 3 * math.comb(nodes, 3))
    return state, release_of([estimate], setting, found.contradicted)


def stars_at(degrees: Floats, noise: float) -> tuple[Floats, Floats]:
    """Unbiased counts at each member, from degrees with noise of this variance; and variances.

    The variances hold for two-sided geometric noise, whose fourth moment is 6 noise^2 + noise.
    """
    stars = (degrees * (degrees - 1) - noise) / 2
    mean_first_order = 2 * max(stars.sum(), 0) / max(len(stars), 1) + 1 / 4
    return stars, np.full(len(stars), noise * mean_first_order + (5 * noise**2 + noise) / 4)
