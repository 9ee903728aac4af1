"""A synthetic graph for each window of time."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from typing import Any

import networkx as nx

from ldp_common.errors import InputError
from ldpgraph.graphs import members_of
from ldpgraph.studies import graph_of
from ldpgraph.tables import frame_as_file, is_file, is_frame
from simulator.files.reading import pairs_of_names
from simulator.files.timed import Events, Times, read_events
from simulator.runs.options import RunOptions
from simulator.runs.windows import Windows

type Time = float | date | str


def synthesise_windows(
    events: Any,
    roster: Any,
    boundaries: Sequence[Time],
    epsilon: float = RunOptions.epsilon,
    method: str = RunOptions.method,
    *,
    seed: int | None = None,
    columns: Sequence[str | int] | None = None,
    time_column: str | int | None = None,
) -> list[nx.Graph]:
    """Do what `ldp-sim windows` does. `epsilon` covers a pair's events in all the windows.

    `events` is a file, a DataFrame, or rows of two nodes and a time.
    """
    settings = RunOptions(method, epsilon, seed=seed, transport="memory")
    windows = Windows(list(map(str, boundaries)), settings)
    if is_frame(events) or is_file(events):
        file = frame_as_file(events) if is_frame(events) else events
        found = read_events(file, None, time_column, columns)
    else:
        found = _events(events)
    named = members_of(roster, found.names)
    studies, boundaries, graphs = windows.run(found, list(named)), list(boundaries), []
    for number, (input_graph, _, synthesis) in enumerate(studies):
        graph = graph_of(synthesis.release, [named[name] for name in input_graph.graph.names])
        graph.graph.update(windows.guarantee, start=boundaries[number], end=boundaries[number + 1])
        graphs.append(graph)
    return graphs


def _events(rows: Iterable[tuple[Hashable, Hashable, Time]]) -> Events:
    ends: list[str] = []
    times = []
    for row in rows:
        try:
            first, second, time = map(str, row)
        except TypeError, ValueError:
            raise InputError(f"an event needs two nodes and a time, not {row!r}") from None
        ends += first, second
        times.append(time)
    return Events(*pairs_of_names(ends), Times.of(times))
