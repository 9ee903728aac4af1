"""A graph for each window of time, under one budget for a pair's whole history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ldp_client.core.epsilon import SMALLEST, UNIT, millionths
from ldp_common.errors import InputError
from ldp_server.engine.release import Release
from ldp_server.engine.roster import roster_order
from ldp_server.graphs.edges import simple_edges
from ldp_server.protocols import find_protocol
from simulator.files.timed import Events, moment
from simulator.fleets.population import Keys
from simulator.graph import Graph
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import check_fits, synthesise

MAX_WINDOWS = 999


@dataclass(frozen=True)
class Windows:
    """Each runs from one boundary up to, but not including, the next."""

    boundaries: Sequence[str]
    whole: RunOptions  # its epsilon covers all the windows

    def __post_init__(self) -> None:
        find_protocol(self.whole.method)
        if not 1 <= len(self) <= MAX_WINDOWS:
            raise InputError(f"give 2 to {MAX_WINDOWS + 1:,} boundaries; windows lie between them")
        for start, end in pairwise(self.boundaries):
            if moment(start) >= moment(end):
                raise InputError(f"the boundaries must rise, and {end} is not after {start}")
        if millionths(self.whole.epsilon) // len(self) < millionths(str(SMALLEST)):
            raise InputError(f"epsilon leaves under {SMALLEST} for each of {len(self)} windows")

    def __len__(self) -> int:
        return max(len(self.boundaries) - 1, 0)

    @property
    def guarantee(self) -> dict[str, Any]:
        return {
            "method": self.whole.method,
            "epsilon_pair": self.whole.epsilon,
            "epsilon_window": self._settings(0).epsilon_edge / UNIT,
            "private": self.whole.seed is None,
        }

    def releases(self, events: Events) -> Iterator[tuple[list[str], Release]]:
        """For each window, even an empty one: the roster in its order, and the release over it.

        `events.names` must be the whole roster.
        """
        check_fits(self._settings(0), len(events.names))
        by_time, by_hash = np.argsort(events.times), roster_order(events.names)
        cuts = events.times[by_time].searchsorted(list(map(moment, self.boundaries)))
        if cuts[0] == cuts[-1]:
            raise InputError("no row's time is within the boundaries; dates count as Unix seconds")
        names = [events.names[node] for node in by_hash.tolist()]
        pairs = np.argsort(by_hash)[events.pairs[by_time]]
        graphs = (Graph(names, simple_edges(*pairs[a:b].T)) for a, b in pairwise(cuts))
        return (
            (names, synthesise(graph, self._settings(number)).release)
            for number, graph in enumerate(graphs)
        )

    def _settings(self, window: int) -> RunOptions:
        """A pair can be an edge in every window, so they share epsilon as a group's edges do."""
        each = replace(self.whole, group_size=self.whole.group_size * len(self))
        if each.seed is None:
            return each
        # The same noise in two windows would cancel.
        return replace(each, seed=Keys.of(each.seed).seed(f"window {window}"))
