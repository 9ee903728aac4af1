"""Queries: studies of one round that release a statistic, with an interval, and no graph."""

from __future__ import annotations

import argparse
import importlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType

from ldp_common.errors import InputError
from ldp_server.engine.contract import Protocol


@dataclass(frozen=True)
class Query(Protocol):
    """The module `ldp_server.queries.<statistic>` holds its `step`."""

    statistic: str = ""

    @cached_property
    def module(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.statistic}")


QUERIES = {
    statistic: Query(f"{statistic} query", summary, 1, ends, takes_delta, statistic)
    for statistic, summary, ends, takes_delta in [
        ("edges", "the number of edges", 2, True),
        ("degrees", "how many members have each range of degree", 2, False),
        ("groups", "the edges within and between given groups", 2, True),
        ("triangles", "the number of triangles, and the clustering coefficient", 1, False),
    ]
}
BY_METHOD = {query.name: query for query in QUERIES.values()}


def find_query(statistic: str) -> Query:
    if statistic not in QUERIES:
        raise InputError(f"no statistic is called {statistic!r}; choose from {', '.join(QUERIES)}")
    return QUERIES[statistic]


def add_query_options(command: argparse._ActionsContainer) -> None:
    """Those that the simulator's command and the aggregator's have in common."""
    add = command.add_argument
    add("--delta", default="0", metavar="D", help="use Gaussian noise, for edges or groups")
    add(
        "--group",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a public group's members, one a line; repeat it for each group",
    )
    add("--json", action="store_true", help="print each answer as a line of JSON")
