import contextlib
import functools

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from ldpgraph.studies import subject_of
from simulator.runs.options import RunOptions
from simulator.runs.query_session import QuerySession

GRAPH = ldpgraph.social_graph(120, mean_degree=10, seed=1)
NODES = list(GRAPH)
GROUPS = {"a": NODES[:30], "b": NODES[30:110]}
ORDERED = subject_of(GRAPH, None)[0].graph
TRIALS = 200


@pytest.fixture(autouse=True)
def no_thread_limits(monkeypatch):
    """Setting them takes longer than a query this small."""
    monkeypatch.setattr("ldp_server.engine.rounds.threadpool_limits", contextlib.nullcontext)


@functools.cache
def truth(name):
    if name.startswith("degree"):
        least, most = (int(name.split()[word]) for word in (1, -1))
        return sum(least <= degree <= most for _, degree in GRAPH.degree)
    return {
        "edges": GRAPH.size(),
        "triangles": sum(nx.triangles(GRAPH).values()) // 3,
        "clustering": nx.transitivity(GRAPH),
        "within a": GRAPH.subgraph(GROUPS["a"]).size(),
        "within b": GRAPH.subgraph(GROUPS["b"]).size(),
        "between a and b": nx.cut_size(GRAPH, *GROUPS.values()),
    }[name]


def ask(statistic, epsilon, delta=0, **options):
    query_session = QuerySession(ORDERED, RunOptions(transport="memory", **options), 100, delta)
    return query_session.ask(statistic, epsilon, delta, GROUPS if statistic == "groups" else {})


@pytest.mark.parametrize("statistic", ["edges", "degrees", "groups", "triangles"])
def test_without_noise_the_answer_is_exact(statistic):
    for name, value, low, high in ask(statistic, 60, seed=1).estimates:
        assert value == pytest.approx(truth(name))
        assert low <= value <= high < low + 0.01


@pytest.mark.parametrize(
    ("statistic", "epsilon", "delta", "dropout"),
    [
        ("edges", 1, 0, 0),
        ("edges", 8, 1e-6, 0.1),
        ("degrees", 2, 0, 0),
        ("degrees", 8, 0, 0.3),
        ("groups", 2, 0, 0),
        ("groups", 8, 0, 0.3),
        ("triangles", 2, 0, 0),
        ("triangles", 6, 0, 0.2),
    ],
)
def test_intervals_cover_the_truth_and_are_no_wider_than_they_need_be(
    statistic, epsilon, delta, dropout
):
    answers = [ask(statistic, epsilon, delta, seed=seed, dropout=dropout) for seed in range(TRIALS)]
    for name, *_ in answers[0].estimates:
        value, low, high = np.array([answer[name][1:] for answer in answers]).T
        # True 95% intervals score under 90% about once in 1,000 times.
        assert np.mean((low <= truth(name)) & (truth(name) <= high)) >= 0.9, name
        if truth(name) > 3 * value.std() > 0:  # so clipping at 0 plays no part
            assert abs(value.mean() - truth(name)) < 0.3 * value.std(), name
            assert np.mean(high - low) < 1.6 * 3.92 * value.std() + 2, name


@pytest.mark.parametrize("statistic", ["edges", "degrees", "triangles"])
@pytest.mark.parametrize("dropout", [0.7, 0.99])
def test_with_next_to_nobody_reporting_the_interval_is_all_that_is_possible(statistic, dropout):
    answer = ldpgraph.Analyst(nx.complete_graph(4), 9, dropout=dropout).ask(statistic, 9)
    most = {"edges": 6, "degrees": 4, "triangles": 4}[statistic]
    assert answer.estimates[0][2:] == (0, most)
    assert "stayed silent" in answer.describe()
