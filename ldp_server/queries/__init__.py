"""Queries: short studies that release a statistic, with an interval, and no graph."""

from dataclasses import dataclass

from ldp_common.errors import InputError
from ldp_server.engine.contract import Lazy, Protocol


@dataclass(frozen=True)
class Query(Protocol):
    statistic: str = ""


def _query(
    statistic: str, summary: str, module: str, rounds: int, ends: int, takes_delta: bool = False
) -> Query:
    step = Lazy(f"{__name__}.{module}", "step")
    return Query(f"{statistic} query", summary, rounds, ends, takes_delta, statistic, function=step)


QUERIES = {
    query.statistic: query
    for query in [
        _query("edges", "the number of edges", "edges", 2, 2, takes_delta=True),
        _query("degrees", "how many members have each range of degree", "degrees", 1, 2),
        _query("groups", "the edges within and between groups", "edges", 2, 2, takes_delta=True),
        _query("two-stars", "the number of paths of two edges", "two_stars", 2, 2),
        _query("assortativity", "the correlation of degrees across edges", "assortativity", 2, 2),
        _query("triangles", "the triangles, and the clustering coefficient", "triangles", 3, 1),
        _query("clustering", "the same as triangles", "triangles", 3, 1),
    ]
}
BY_METHOD = {query.name: query for query in QUERIES.values()}


def find_query(statistic: str) -> Query:
    if statistic not in QUERIES:
        raise InputError(f"no statistic is called {statistic!r}; choose from {', '.join(QUERIES)}")
    return QUERIES[statistic]
