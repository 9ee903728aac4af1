import contextlib
import functools
import itertools

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from ldp_client.core.epsilon import UNIT
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.queries import QUERIES, triangles
from ldp_server.queries.answer import Answer
from ldp_server.queries.groups import opening_state
from ldp_server.queries.totals import Total, ratio_estimate
from ldpgraph.graphs import as_input_graph
from simulator.fleets.population import Keys, Population
from simulator.runs.options import RunOptions
from simulator.runs.query_session import QuerySession

MAKERS = {
    "small": lambda: ldpgraph.social_graph(120, mean_degree=10, seed=1),
    # Large enough for every round of every query, with hubs whose claims are checked.
    "hubs": lambda: nx.powerlaw_cluster_graph(700, 8, 0.8, seed=1),
    "club": nx.karate_club_graph,
    # No triangles, and the most common neighbours that such degrees allow.
    "bicliques": lambda: nx.disjoint_union_all([nx.complete_bipartite_graph(30, 30)] * 10),
    "large": lambda: ldpgraph.social_graph(2000, mean_degree=20, seed=1),
}
STATISTICS = ["edges", "degrees", "groups", "two-stars", "assortativity", "triangles"]


@pytest.fixture(autouse=True)
def no_thread_limits(monkeypatch):
    """Setting them takes longer than a query this small."""
    monkeypatch.setattr("ldp_server.engine.rounds.threadpool_limits", contextlib.nullcontext)


@functools.cache
def case(kind):
    graph = nx.relabel_nodes(MAKERS[kind](), str)
    nodes = list(graph)
    groups = {"a": nodes[::4], "b": nodes[1::2]}
    return graph, as_input_graph(graph), groups


@functools.cache
def truth(kind, name):
    graph, _, groups = case(kind)
    if name.startswith("degree"):
        least, most = (int(name.split()[word]) for word in (1, -1))
        return sum(least <= degree <= most for _, degree in graph.degree)
    return {
        "edges": graph.size,
        "two-stars": lambda: sum(degree * (degree - 1) // 2 for _, degree in graph.degree),
        "assortativity": lambda: nx.degree_assortativity_coefficient(graph),
        "triangles": lambda: sum(nx.triangles(graph).values()) // 3,
        "clustering": lambda: nx.transitivity(graph),
        "within a": graph.subgraph(groups["a"]).size,
        "within b": graph.subgraph(groups["b"]).size,
        "between a and b": lambda: nx.cut_size(graph, *groups.values()),
    }[name]()


def ask(kind, statistic, epsilon, delta=0, **options):
    _, input_graph, groups = case(kind)
    session = QuerySession(input_graph, RunOptions(**{"transport": "memory"} | options), 100, delta)
    return session.ask(statistic, epsilon, delta, groups if statistic == "groups" else {})


def trials(count, kind, *query, **options):
    """For each figure: its name, the truth, and the values, low ends and high ends."""
    answers = [ask(kind, *query, seed=seed, **options) for seed in range(count)]
    for name, *_ in answers[0].estimates:
        yield name, truth(kind, name), *np.array([answer[name][1:] for answer in answers]).T


@pytest.mark.parametrize("statistic", STATISTICS)
def test_without_noise_the_answer_is_exact(statistic):
    for name, value, low, high in ask("hubs", statistic, 100, seed=1).estimates:
        slack = 0.01 * (name == "assortativity")
        assert value == pytest.approx(truth("hubs", name), abs=slack + 1e-6)
        assert low <= value <= high < low + 0.01 + slack


@pytest.mark.parametrize(
    ("kind", "statistic", "epsilon", "delta", "dropout"),
    [
        ("small", "edges", 1, 0, 0),
        ("small", "edges", 8, 1e-6, 0.1),
        ("small", "degrees", 2, 0, 0),
        ("small", "degrees", 8, 0, 0.3),
        ("small", "groups", 8, 0, 0.3),
        ("small", "two-stars", 1, 0, 0),
        ("small", "triangles", 2, 0, 0),
        ("small", "triangles", 6, 0, 0.2),
        ("hubs", "groups", 4, 0, 0),
        ("hubs", "edges", 4, 0, 0.3),
        ("hubs", "two-stars", 4, 0, 0),
        ("hubs", "assortativity", 3, 0, 0),
        ("hubs", "triangles", 2, 0, 0),
    ],
)
def test_intervals_cover_the_truth_and_are_no_wider_than_they_need_be(
    kind, statistic, epsilon, delta, dropout
):
    count = 100 if kind == "small" and not delta else 60
    for name, true, value, low, high in trials(
        count, kind, statistic, epsilon, delta, dropout=dropout
    ):
        # True 95% intervals score under 86% about once in 500 times.
        assert np.mean((low <= true) & (true <= high)) >= 0.86, name
        if abs(true) > 3 * value.std() > 0:  # so clipping at 0 plays no part
            assert abs(value.mean() - true) < 0.4 * value.std(), name
            assert np.mean(high - low) < 1.7 * 3.92 * value.std() + 2 * (true > 1), name


@pytest.mark.parametrize(("kind", "dropout"), [("bicliques", 0), ("hubs", 0.3)])
def test_sampled_triangles_are_covered_where_it_is_hardest(kind, dropout, monkeypatch):
    monkeypatch.setattr(triangles, "MOST_HUBS", 40)
    monkeypatch.setattr(triangles, "MOST_LANDMARKS", 150)
    for name, true, _, low, high in trials(40, kind, "triangles", 2, dropout=dropout):
        assert np.mean((low <= true) & (true <= high)) >= 0.88, name


@pytest.mark.parametrize("statistic", STATISTICS)
def test_noise_that_swamps_the_answer_never_gives_a_narrow_interval(statistic):
    for name, true, value, low, high in trials(50, "club", statistic, 0.02):
        assert np.mean((low <= true) & (true <= high)) >= 0.9, name
        assert ((low <= value) & (value <= high) & (high - low >= 1)).all(), name


def test_an_impossible_value_moves_into_the_range_with_its_whole_interval():
    assert Total(-900, 100**2).estimate("count", 561)[1:] == (0, 0, 196)
    assert Total(900, 100**2).estimate("count", 561)[1:] == (561, 365, 561)
    ratio = ratio_estimate("ratio", np.array([-90.0, 100]), np.diag([100.0, 0]))
    assert ratio[1:] == pytest.approx((0, 0, 0.196), abs=0.001)


@pytest.mark.parametrize("statistic", ["edges", "degrees", "two-stars", "triangles"])
@pytest.mark.parametrize("dropout", [0.7, 0.99])
def test_with_next_to_nobody_reporting_the_interval_is_all_that_is_possible(statistic, dropout):
    answer = ldpgraph.Analyst(nx.complete_graph(4), 9, dropout=dropout).ask(statistic, 9)
    most = {"edges": 6, "degrees": 4, "two-stars": 12, "triangles": 4}[statistic]
    assert answer.estimates[0][2:] == (0, most)
    assert "stayed silent" in answer.describe()


@pytest.mark.parametrize("attack", ["everyone", "flood"])
@pytest.mark.parametrize(
    ("statistic", "epsilon"),
    [("edges", 4), ("groups", 6), ("two-stars", 4), ("assortativity", 6), ("triangles", 3.4)],
)
def test_liars_who_invent_many_contacts_are_left_out(statistic, epsilon, attack):
    answer = ask("large", statistic, epsilon, seed=1, liars=0.02, attack=attack)
    assert answer.contradicted >= 26
    for name, value, *_ in answer.estimates:
        assert value == pytest.approx(truth("large", name), rel=0.08, abs=0.03), name
    assert "with liars" in answer.trial


def test_liars_are_found_in_a_single_round_of_bits():
    answer = ask("small", "triangles", 3, seed=1, liars=0.05, attack="everyone")
    assert answer.contradicted == 6
    assert answer["triangles"].value == pytest.approx(truth("small", "triangles"), rel=0.2)


def driven(statistic, between_rounds, state=None):
    """Run a query round by round. `between_rounds` picks the reports that arrive."""
    graph, query = case("hubs")[1].graph, QUERIES[statistic]
    engine = Engine(design_study("q", query, graph.nodes, 2 * UNIT), query, 0)
    engine.state = opening_state(query, {}, graph.names) if state is None else state
    [batch] = Population.of(engine.study, graph.edges, Keys.of(1)).batches(graph.nodes)
    engine.advance()
    while engine.release is None:
        for reports in between_rounds(engine, batch):
            engine.receive(reports)
        engine.advance()
    return engine, Answer.of(engine.release, 0, 0, 0)


@pytest.mark.parametrize("statistic", ["edges", "assortativity", "triangles"])
def test_late_reports_and_members_who_leave_do_not_spoil_an_answer(statistic):
    late, numbers = [], itertools.count()

    def some_late(engine, batch):
        reports, number = batch.answer(engine.rounds[-1].plan), next(numbers)
        slow = reports.members % 20 == number
        yield from [reports.take(np.flatnonzero(~slow)), *late]
        late[:] = [reports.take(np.flatnonzero(slow))]
        engine.leave(np.arange(19, 100, 20) + 100 * number)

    for name, _, low, high in driven(statistic, some_late)[1].estimates:
        assert low <= truth("hubs", name) <= high
        assert high - low < 2 * max(truth("hubs", name), 0.2)


def test_a_member_who_inflates_only_its_second_answer_is_left_out():
    def inflated(engine, batch):
        if len(engine.rounds) == 2:
            hub = np.column_stack([np.zeros(699, int), np.arange(1, 700)])
            edges = np.unique(np.vstack([case("hubs")[1].graph.edges, hub]), axis=0)
            liar = Population.of(engine.study, edges, Keys.of(1)).batches(1)[0]
            yield liar.answer(engine.rounds[-1].plan)
        yield batch.answer(engine.rounds[-1].plan)

    engine, answer = driven("edges", inflated)
    assert engine.release.suspects.tolist() == [0]
    assert answer["edges"].value == pytest.approx(truth("hubs", "edges"), rel=0.015)


@pytest.mark.parametrize("statistic", ["edges", "triangles"])
def test_a_query_stored_with_terms_of_one_round_keeps_to_them(statistic):
    engine, answer = driven(statistic, lambda e, batch: [batch.answer(e.rounds[-1].plan)], {})
    assert len(engine.rounds) == 1
    assert answer[statistic].low <= truth("hubs", statistic) <= answer[statistic].high


def test_three_rounds_give_the_same_answer_over_grpc():
    over_grpc = ask("hubs", "triangles", 2, seed=1, dropout=0.1, transport="grpc")
    assert over_grpc == ask("hubs", "triangles", 2, seed=1, dropout=0.1)
    assert over_grpc.reported == 630
