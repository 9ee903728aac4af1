"""The number of edges: in all, or within and between public groups."""

import math
from itertools import combinations_with_replacement

import numpy as np

from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.graphs.pairs import pair_count
from ldp_server.queries.answer import release_of
from ldp_server.queries.screening import Screened, screened_counts
from ldp_server.queries.totals import UNKNOWN, Total, most_precise, scoped_total, total_of


def step(setting: Setting, state: State, history: History) -> Outcome:
    found = screened_counts(setting, history, state)
    if not isinstance(found, Screened):
        return state, found
    groups, names, estimates = found.groups, state.get("names"), []
    sizes = np.bincount(groups + 1)[1:].tolist()
    rows = [np.flatnonzero(groups[found.members] == group) for group in range(len(sizes))]
    covered = np.bincount(groups[found.covered], minlength=len(sizes)).tolist()

    def ends(a: int, b: int, weight: float, link_weight: float = 0.5) -> Total:
        """Group a's part of its edges to b. A suspect alone counts its edges to non-suspects."""
        same, suspect = a == b, found.suspects[found.members[rows[a]]]
        if covered[b] <= same:
            return UNKNOWN
        counts, links = found.counts[rows[a], b], found.links[rows[a], b] * suspect
        weights = np.where(suspect, 1, weight)
        noise = weights**2 * found.count_noise[b] + suspect * link_weight**2 * found.link_noise[b]
        own = weights * counts + link_weight * links, noise
        whole = counts + links, found.count_noise[b] + suspect * found.link_noise[b]
        total = scoped_total(own, whole, sizes[a], covered[a] / sizes[a])
        return total * ((sizes[b] - same) / (covered[b] - same))

    if names is None:
        edges = most_precise(ends(0, 0, 0.5), total_of(*found.claims, setting.nodes) / 2)
        estimate = edges.estimate("edges", pair_count(setting.nodes))
        return state, release_of([estimate], setting, found.contradicted)
    for a, b in combinations_with_replacement(range(len(sizes)), 2):
        if a == b:
            estimates.append(ends(a, a, 0.5).estimate(f"within {names[a]}", pair_count(sizes[a])))
            continue
        # Weights from the sizes alone: ones from the counts would bias the result.
        weight = sizes[b] / (sizes[a] + sizes[b])
        between = ends(a, b, weight) + ends(b, a, 1 - weight)
        if not (math.isfinite(between.variance) or found.suspects.any()):
            between = most_precise(ends(a, b, 1), ends(b, a, 1))
        estimates.append(
            between.estimate(f"between {names[a]} and {names[b]}", sizes[a] * sizes[b])
        )
    return state, release_of(estimates, setting, found.contradicted)
