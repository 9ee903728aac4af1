"""A graph for each window of time, under one budget for a pair's whole history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from ldp_client.epsilon import SMALLEST, millionths
from ldp_client.errors import InputError
from ldp_server.graphs.edges import simple_edges
from simulator.files.timed import Events, moment
from simulator.fleets.population import Keys
from simulator.graph import Graph
from simulator.runs.settings import Settings
from simulator.runs.subject import in_roster_order, places_in

MAX_WINDOWS = 999


@dataclass(frozen=True)
class Windows:
    """Each runs from one boundary up to, but not including, the next."""

    boundaries: Sequence[str]

    def __post_init__(self) -> None:
        if not 1 <= len(self) <= MAX_WINDOWS:
            raise InputError(f"give 2 to {MAX_WINDOWS + 1:,} boundaries; windows lie between them")
        for start, end in pairwise(self.boundaries):
            if moment(start) >= moment(end):
                raise InputError(f"the boundaries must rise, and {end} is not after {start}")

    def __len__(self) -> int:
        return max(len(self.boundaries) - 1, 0)

    def settings(self, whole: Settings) -> list[Settings]:
        """A pair can be an edge in every window, so they share epsilon as a group's edges do."""
        if millionths(whole.epsilon) // (len(self) * whole.group_size) < millionths(str(SMALLEST)):
            raise InputError(f"epsilon leaves under {SMALLEST} for each of {len(self)} windows")
        each, keys = replace(whole, group_size=whole.group_size * len(self)), Keys.of(whole.seed)
        if whole.seed is None:
            return [each] * len(self)
        # The same noise in two windows would cancel.
        return [replace(each, seed=keys.seed(f"window {n}")) for n in range(len(self))]

    def graphs(self, events: Events, roster: Path) -> Iterator[Graph]:
        """Each is over the whole roster, even if nothing happened in it."""
        members, places = places_in(roster, events.names)
        order = np.argsort(events.times)
        cuts = events.times[order].searchsorted(list(map(moment, self.boundaries)))
        if cuts[0] == cuts[-1]:
            raise InputError("no row's time is within the boundaries; dates count as Unix seconds")
        return (
            in_roster_order(Graph(members, simple_edges(*places[events.pairs[order[a:b]]].T)))
            for a, b in pairwise(cuts)
        )
