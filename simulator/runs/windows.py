"""A graph for each window of time, under one budget for a pair's whole history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ldp_client.core.epsilon import SMALLEST, UNIT, millionths
from ldp_common.arrays import Floats, Ints
from ldp_common.errors import InputError
from ldp_server.engine.contract import Protocol
from ldp_server.engine.roster import roster_order
from ldp_server.graphs.edges import simple_edges
from simulator.files.timed import Events, Times
from simulator.fleets.population import Keys
from simulator.graph import Graph
from simulator.runs.input_graph import InputGraph, places_in
from simulator.runs.options import RunOptions
from simulator.runs.privacy import why_trial
from simulator.runs.synthesis import Synthesis, check_fits, run_method

MAX_WINDOWS = 999
_PLAUSIBLE_SECONDS = 1e8, 3e9  # 1973 to 2065


class Window(NamedTuple):
    input_graph: InputGraph
    settings: RunOptions
    synthesis: Synthesis


@dataclass(frozen=True)
class Windows:
    """Each runs from one boundary up to, but not including, the next."""

    boundaries: Sequence[str]
    whole: RunOptions  # its epsilon covers all the windows

    def __post_init__(self) -> None:
        if not isinstance(self.whole.algorithm, Protocol):
            raise InputError(f"windows need a local method, and {self.whole.method} is not one")
        if not 1 <= len(self) <= MAX_WINDOWS:
            raise InputError(f"give 2 to {MAX_WINDOWS + 1:,} boundaries; windows lie between them")
        for number, (start, end) in enumerate(pairwise(self.boundaries)):
            if self._bounds[number] >= self._bounds[number + 1]:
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
            "private": why_trial(self.whole) is None,
        }

    def numbers_of(self, times: Times) -> Ints:
        """The window that each time is in, or -1. Only its own text decides how one is read.

        A time on another scale than the boundaries' is refused, and not dropped as outside them.
        """
        if self._are_dates:
            is_date, (least, most) = ~np.isnan(times.seconds), _PLAUSIBLE_SECONDS
            values = np.where(is_date, times.seconds, times.numbers)
            foreign = ~is_date & ((np.abs(values) < least) | (values > most))
        else:
            values, foreign = times.numbers, times.written_as_date
        numbers = self._bounds.searchsorted(values, "right") % (len(self) + 1) - 1
        if len(strays := values[foreign & (numbers < 0)]):
            cause = f"dates, but the time {strays[0]:.15g} is not one"
            if not self._are_dates:
                cause = "plain numbers, but some times are dates"
            raise InputError(f"the boundaries are {cause}; write times and boundaries alike")
        return numbers

    def run(self, events: Events, roster: Sequence[str]) -> Iterator[Window]:
        """A study of the whole roster for each window, even an empty one."""
        check_fits(self._settings(0), len(roster))
        members = [roster[member] for member in roster_order(roster).tolist()]
        numbers = self.numbers_of(events.times)
        by_window = np.argsort(numbers)
        pairs = places_in(members, events.names)[events.pairs[by_window]]
        cuts = numbers[by_window].searchsorted(range(len(self) + 1))

        def study(number: int) -> Window:
            graph = Graph(members, simple_edges(*pairs[cuts[number] : cuts[number + 1]].T))
            input_graph, settings = InputGraph("", graph, declared=True), self._settings(number)
            return Window(input_graph, settings, run_method(input_graph, settings))

        return map(study, range(len(self)))

    def notes(self, events: Events) -> list[str]:
        """For the data's owner alone, since they count private rows."""
        outside, rows = np.count_nonzero(self.numbers_of(events.times) < 0), len(events.pairs)
        note = f"Ignored {outside:,} of the {rows:,} rows, which lie outside the boundaries."
        noise = " No row is left, so every graph is noise." * bool(outside == rows)
        return [*events.notes, *[note + noise] * bool(outside)]

    @cached_property
    def _are_dates(self) -> bool:
        return not np.isnan(Times.of(self.boundaries).seconds).any()

    @cached_property
    def _bounds(self) -> Floats:
        times = Times.of(self.boundaries)
        return times.seconds if self._are_dates else times.numbers

    def _settings(self, window: int) -> RunOptions:
        """A pair can be an edge in every window, so they share epsilon as a group's edges do."""
        each = replace(self.whole, group_size=self.whole.group_size * len(self))
        if each.seed is None:
            return each
        # The same noise in two windows would cancel.
        return replace(each, seed=Keys.of(each.seed).seed(f"window {window}"))
