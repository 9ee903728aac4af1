"""Single statistics of a networkx graph, asked of simulated devices."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping

import networkx as nx

from ldp_client.core.epsilon import UNIT
from ldp_server.queries.answer import Answer
from ldpgraph.studies import subject_of
from simulator.runs.options import RunOptions
from simulator.runs.query_session import QuerySession


class Analyst:
    """Every node is a device with a lifetime `budget`, and a lifetime `delta` if it allows one.

    >>> analyst = Analyst(nx.karate_club_graph(), budget=1)
    >>> [estimate.name for estimate in analyst.ask("edges", epsilon=1).estimates]
    ['edges']
    >>> analyst.spent
    0.5
    """

    def __init__(
        self,
        graph: nx.Graph,
        budget: float,
        delta: float = 0.0,
        *,
        seed: int | None = None,
        dropout: float = RunOptions.dropout,
        transport: str = "memory",
    ) -> None:
        settings = RunOptions(seed=seed, dropout=dropout, transport=transport)
        self._session = QuerySession(subject_of(graph, None)[0].graph, settings, budget, delta)

    @property
    def spent(self) -> float:
        return self._session.balance.spent / UNIT

    def ask(
        self,
        statistic: str,
        epsilon: float,
        delta: float = 0.0,
        groups: Mapping[Hashable, Iterable[Hashable]] | None = None,
    ) -> Answer:
        """One of edges, degrees, groups and triangles, or a `BudgetError` that costs nothing."""
        named = {str(name): list(map(str, nodes)) for name, nodes in (groups or {}).items()}
        return self._session.ask(statistic, epsilon, delta, named)
