"""A synthetic graph for each window of time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from typing import TypeAlias

import networkx as nx
import numpy as np

from ldp_common.errors import InputError
from ldpgraph.studies import graph_of
from simulator.files.convert import by_name
from simulator.files.reading import check_names
from simulator.files.timed import Events, moment
from simulator.runs.options import RunOptions
from simulator.runs.windows import Windows

Time: TypeAlias = float | date | str


def synthesise_windows(
    events: Iterable[tuple[Hashable, Hashable, Time]],
    roster: Iterable[Hashable],
    boundaries: Sequence[Time],
    epsilon: float = RunOptions.epsilon,
    method: str = RunOptions.method,
    *,
    seed: int | None = None,
) -> list[nx.Graph]:
    """Do what `ldp-sim windows` does. `epsilon` covers a pair's events in all the windows."""
    settings = RunOptions(method, epsilon, seed=seed, transport="memory")
    windows = Windows(list(map(str, boundaries)), settings)
    named = by_name(dict.fromkeys(roster))
    check_names(list(named))
    graphs = []
    for number, (names, release) in enumerate(windows.releases(_events(events, named))):
        graph = graph_of(release, [named[name] for name in names])
        graph.graph.update(windows.guarantee, start=boundaries[number], end=boundaries[number + 1])
        graphs.append(graph)
    return graphs


def _events(rows: Iterable[tuple[Hashable, Hashable, Time]], named: dict[str, Hashable]) -> Events:
    index = {node: number for number, node in enumerate(named.values())}
    ends: list[int] = []
    times = []
    for row in rows:
        try:
            first, second, time = row
        except (TypeError, ValueError):
            raise InputError(f"an event needs two nodes and a time, not {row!r}") from None
        try:
            ends += index[first], index[second]
        except KeyError as stranger:
            raise InputError(f"the roster lacks the node {stranger}") from None
        times.append(moment(str(time)))
    return Events(list(named), np.array(ends, np.int64).reshape(-1, 2), np.array(times))
