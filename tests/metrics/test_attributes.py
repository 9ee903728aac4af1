import networkx as nx
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from ldp_server.graphs.edges import simple_edges
from simulator.metrics import Evaluator
from simulator.metrics.attributes import directed_pagerank

PATH = np.array([[0, 1], [1, 2], [2, 3], [3, 4]])


def test_homophily_and_mixing_on_a_worked_example():
    evaluator = Evaluator(PATH, 5, labels=np.array([7, 7, 9, 9, -1]))
    assert evaluator.baseline["homophily"] == pytest.approx(2 / 3)
    scores = evaluator.evaluate(np.array([[0, 2], [1, 3]]), 1).scores
    assert scores["homophily_error"] == pytest.approx(2 / 3)
    assert scores["label_mixing"] == pytest.approx((1 - (1 / 3) ** 0.5) ** 0.5)
    assert "label_shares" not in scores


def test_a_release_with_labels_is_scored_by_its_own():
    evaluator = Evaluator(PATH, 5, labels=np.array([0, 0, 0, 2, 2]))
    mirrored = evaluator.evaluate(PATH, 1, labels=np.array([2, 2, 0, 0, 0])).scores
    assert mirrored["homophily_error"] == mirrored["label_mixing"] == mirrored["label_shares"] == 0
    unheld = evaluator.evaluate(PATH, 1, labels=np.ones(5, int)).scores
    assert unheld["homophily"] == unheld["label_mixing"] == unheld["label_shares"] == 1


def test_direction_matches_networkx():
    true, copy = nx.gnp_random_graph(40, 0.2, 1, True), nx.gnp_random_graph(40, 0.05, 2, True)
    true_arcs, arcs = np.array(true.edges), np.array(copy.edges)
    evaluator = Evaluator(simple_edges(*true_arcs.T), 40, arcs=true_arcs)
    scores = evaluator.evaluate(simple_edges(*arcs.T), 1, arcs=arcs).scores
    assert scores["reciprocity_error"] == pytest.approx(nx.reciprocity(true) - nx.reciprocity(copy))
    for name in "in_degree", "out_degree":
        degrees = [[degree for _, degree in getattr(graph, name)] for graph in (true, copy)]
        assert scores[name] == pytest.approx(wasserstein_distance(*degrees) / np.mean(degrees[0]))
    ranks = nx.pagerank(copy, tol=1e-12, max_iter=1000)
    assert directed_pagerank(arcs, 40) == pytest.approx(list(ranks.values()), rel=1e-5)


def test_reversed_arcs_swap_the_degrees_and_lose_the_ranking():
    arcs = np.column_stack([np.arange(1, 30), np.zeros(29, int)])
    edges = simple_edges(*arcs.T)
    scores = Evaluator(edges, 30, arcs=arcs).evaluate(edges, 1, arcs=arcs[:, ::-1]).scores
    assert scores["degree"] == 0 < scores["in_degree"]
    assert scores["directed_ndcg"] < 0.3


def test_each_side_has_its_own_degree_error():
    evaluator = Evaluator(np.array([[0, 2], [0, 3], [1, 2]]), 4, sides=np.array([0, 0, 1, 1]))
    scores = evaluator.evaluate(np.array([[0, 1], [0, 2]]), 1).scores
    assert (scores["first_side_degree"], scores["inside_side"]) == (0, 0.5)
    assert scores["second_side_degree"] == pytest.approx(2 / 3)
