"""Queries to simulated devices, which keep one budget over all of them."""

from dataclasses import replace

from ldp_client.core.budget import Account, Balance, Standing
from ldp_client.core.epsilon import UNIT, delta_units, millionths
from ldp_client.core.questions import Study
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.queries import find_query
from ldp_server.queries.answer import Answer, turnout
from ldp_server.queries.groups import Groups, opening_state
from simulator.fleets import run_fleet
from simulator.fleets.cost import Cost
from simulator.fleets.population import Keys, Population
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.privacy import why_trial


class QuerySession:
    """`budget` and `delta_budget` are each device's, as at `enroll`."""

    def __init__(
        self, input_graph: InputGraph, settings: RunOptions, budget: float, delta_budget: float
    ) -> None:
        self._input_graph, self._settings = input_graph, settings
        self._keys = Keys.of(settings.seed)
        self.balance = Balance(millionths(budget, "the budget"), {}, delta_units(delta_budget))
        self.studies: list[Study] = []  # every query so far
        self.last_cost: Cost | None = None

    def check(self, statistic: str, epsilon: float, delta: float, groups: Groups) -> None:
        """Refuse a query that cannot be run, whatever the budget."""
        self._engine(statistic, epsilon, delta, groups)

    def ask(self, statistic: str, epsilon: float, delta: float, groups: Groups) -> Answer:
        """Run one query. One that is refused costs nothing."""
        engine = self._engine(statistic, epsilon, delta, groups)
        study, settings, graph = engine.study, self._settings, self._input_graph.graph
        population = Population.of(
            study,
            graph.edges,
            self._keys,
            settings.dropout,
            liars=settings.liars,
            attack=settings.attack,
        )
        self.balance = _charged(self.balance, study)
        self.studies.append(study)
        self.last_cost = run_fleet(settings.transport, engine, population, graph.names)
        assert engine.release is not None
        counts = turnout([(each.charged, each.reported) for each in engine.rounds])
        return replace(
            Answer.of(engine.release, study.epsilon_device / UNIT, *counts, self.studies),
            trial=why_trial(settings, self._input_graph, engine.turnout),
        )

    def _engine(self, statistic: str, epsilon: float, delta: float, groups: Groups) -> Engine:
        query, graph = find_query(statistic), self._input_graph.graph
        # The name is part of the noise's key, so no two queries may share one.
        name = f"{statistic}-{len(self.balance.accounts) + 1}"
        study = design_study(name, query, graph.nodes, millionths(epsilon), delta_units(delta))
        engine = Engine(study, query, self._keys.seed(f"aggregator/{name}"))
        engine.state = opening_state(query, groups, graph.names)
        return engine


def _charged(balance: Balance, study: Study) -> Balance:
    balance.require(study)
    cost = study.epsilon_device
    account = Account(study.name, b"", cost, cost, Standing.DONE, study.delta)
    return replace(balance, accounts=balance.accounts | {study.name: account})
