"""The number of edges: in all, or within and between public groups."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement

import numpy as np

from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.graphs.pairs import pair_count
from ldp_server.queries.answer import release_of
from ldp_server.queries.screening import Screened, screened_counts
from ldp_server.queries.totals import UNKNOWN, Total, scoped_total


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

    for a, b in combinations_with_replacement(range(len(sizes)), 2):
        if a == b:
            name = "edges" if names is None else f"within {names[a]}"
            estimates.append(ends(a, a, 0.5).estimate(name, pair_count(sizes[a])))
            continue
        assert names is not None
        # Weights from the sizes alone: ones from the counts would bias the result.
        weight = sizes[b] / (sizes[a] + sizes[b])
        between = ends(a, b, weight) + ends(b, a, 1 - weight)
        if not (math.isfinite(between.variance) or found.suspects.any()):
            between = min(ends(a, b, 1), ends(b, a, 1), key=lambda total: total.variance)
        estimates.append(
            between.estimate(f"between {names[a]} and {names[b]}", sizes[a] * sizes[b])
        )
    return state, release_of(estimates, setting, found.contradicted)
