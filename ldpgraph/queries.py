"""Single statistics of a networkx graph, asked of simulated devices."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

import networkx as nx

from ldp_client.core.epsilon import UNIT
from ldp_server.queries.answer import Answer, total_loss
from ldpgraph.graphs import as_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.privacy import in_python
from simulator.runs.query_session import QuerySession


class Analyst:
    """Every node is a device with a lifetime `budget`, and a lifetime `delta` if it allows one.

    Answers are private only if the members are declared, as by `roster`.

    >>> analyst = Analyst(nx.karate_club_graph(), budget=1)
    >>> [estimate.name for estimate in analyst.ask("edges", epsilon=1).estimates]
    ['edges']
    >>> analyst.spent, analyst.edge_loss
    (0.5, 1.0)
    """

    def __init__(
        self,
        graph: nx.Graph,
        budget: float,
        delta: float = 0.0,
        *,
        roster: Iterable[Hashable] | None = None,
        seed: int | None = None,
        dropout: float = RunOptions.dropout,
        liars: float = RunOptions.liars,
        attack: str = RunOptions.attack,
        transport: str = "memory",
    ) -> None:
        settings = RunOptions(
            seed=seed, dropout=dropout, liars=liars, attack=attack, transport=transport
        )
        self._session = QuerySession(as_input_graph(graph, roster=roster), settings, budget, delta)

    @property
    def spent(self) -> float:
        """Of each device's budget."""
        return self._session.balance.spent / UNIT

    @property
    def edge_loss(self) -> float:
        """What all queries so far have cost an edge, over both of its ends."""
        return total_loss(self._session.studies)[0]

    def ask(
        self,
        statistic: str,
        epsilon: float,
        delta: float = 0.0,
        groups: Mapping[Hashable, Iterable[Hashable]] | None = None,
    ) -> Answer:
        """Any statistic of `ldp-sim query`, or a `BudgetError` that costs nothing."""
        named = {str(name): list(map(str, nodes)) for name, nodes in (groups or {}).items()}
        answer = self._session.ask(statistic, epsilon, delta, named)
        return replace(answer, trial=answer.trial and in_python(answer.trial))
