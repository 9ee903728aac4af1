from dataclasses import replace

import numpy as np
import pytest

from ldp_server.graphs.edges import simple_edges
from simulator.metrics import METRICS, Evaluator, profile
from simulator.metrics.attacks import participation_scores
from simulator.metrics.structure import Measured
from simulator.social import planted_graph

NODES = 400
GRAPH, COMMUNITIES = planted_graph(NODES, 0)
EDGES = GRAPH.edges
ATTACKS = [name for name, metric in METRICS.items() if metric.group == "risk"]
ATTACKS.remove("edge_guess_bound")


@pytest.fixture(scope="module")
def evaluator():
    return Evaluator(EDGES, NODES, "risk", COMMUNITIES)


def attack(evaluator, method):
    return evaluator.evaluate(method(EDGES), 1, rerun=method).scores


def test_every_attack_succeeds_on_the_true_graph(evaluator):
    found = {name: evaluator.baseline[name] for name in ATTACKS}
    assert found.pop("reconstruction_error") == 0
    assert min(found.values()) > 0.9, found


@pytest.mark.parametrize("size", [0, len(EDGES)])
def test_a_graph_that_ignores_the_truth_scores_chance(evaluator, size):
    unrelated = simple_edges(*np.random.default_rng(0).integers(NODES, size=(2, size)))
    scores = attack(evaluator, lambda edges: unrelated)
    if not size:
        assert scores.pop("reconstruction_error") == 1
    for name in scores.keys() & ATTACKS:
        chance = evaluator.baseline[f"{name}_chance"]
        assert chance - 0.08 < scores[name] < chance + 0.04, name


def test_a_release_of_the_edge_count_alone_shows_nobodys_participation():
    graph = planted_graph(4000, 0, 10)[0]
    original, rng = Measured(profile(graph.edges, 4000)), np.random.default_rng(0)
    ten_times = replace(original, rerun=lambda e: rng.integers(4000, size=(10 * len(e), 2)))
    scores = participation_scores(original.profile, ten_times)
    assert list(scores.values()) == pytest.approx([0.5] * 3, abs=0.05)


def test_reidentification_uses_structure_where_degrees_are_blurred(evaluator):
    thinned = EDGES[np.random.default_rng(0).random(len(EDGES)) < 0.95]
    scores = evaluator.evaluate(thinned, 1).scores
    by_degree = [np.argsort(np.bincount(edges.ravel())) for edges in (EDGES, thinned)]
    assert np.equal(*by_degree).mean() < 0.2 < 0.8 < scores["reidentification"]
    assert "participation" not in scores


def test_reidentification_reads_no_names():
    ring = simple_edges(np.arange(200), (np.arange(200) + 1) % 200)
    assert Evaluator(ring, 200, "risk").baseline["reidentification"] < 0.1


def test_reconstruction_finds_edges_that_the_release_left_out(evaluator):
    scores = evaluator.evaluate(EDGES[::2], 1).scores
    assert scores["edge_reconstruction"] > 0.6
    assert scores["reconstruction_error"] == pytest.approx(0.5**0.5, abs=0.001)


def test_members_with_more_contacts_are_seen_more_easily(evaluator):
    rng = np.random.default_rng(0)

    def buried(edges):
        return simple_edges(*np.vstack([edges, rng.integers(NODES, size=(20_000, 2))]).T)

    scores = attack(evaluator, buried)
    assert 0.5 < scores["participation_low"] < scores["participation_high"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("nodes", [2, 3, 14])
def test_degenerate_graphs_give_finite_scores(nodes):
    complete = np.column_stack(np.triu_indices(nodes, 1))
    graphs = [complete[:0], complete[:1], complete]
    for original in graphs:
        evaluator = Evaluator(original, nodes, "risk", np.arange(nodes) % 2)
        for synthetic in graphs:
            scores = evaluator.evaluate(synthetic, 1, rerun=lambda edges: edges).scores
            assert np.isfinite([*scores.values(), *evaluator.baseline.values()]).all()
