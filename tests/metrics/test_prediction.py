import networkx as nx
import numpy as np
import pytest

from ldp_server.graphs.edges import simple_edges
from simulator.metrics.pairs import among, without
from simulator.metrics.prediction import LinkPrediction, NodeClassification

torch = pytest.importorskip("torch")

NODES = 150
CLASSES = np.arange(NODES) // 30
CLUSTERED = simple_edges(*np.array(nx.planted_partition_graph(5, 30, 0.4, 0.005, seed=0).edges).T)
RANDOM = simple_edges(*np.array(nx.gnm_random_graph(NODES, 900, seed=0).edges).T)


def test_links_are_learned_without_sight_of_the_test_pairs():
    task = LinkPrediction(CLUSTERED, NODES)
    assert len(task.test_edges) == len(task.test_others) == len(CLUSTERED) // 10
    assert among(task.test_edges, CLUSTERED).all()
    assert not among(task.test_others, CLUSTERED).any()
    reversed_truth = np.concatenate([without(CLUSTERED, task.test_edges), task.test_others])
    assert task.auroc(simple_edges(*reversed_truth.T)) == task.auroc(CLUSTERED) > 0.8


def test_the_links_of_a_random_graph_cannot_be_predicted():
    assert LinkPrediction(RANDOM, NODES).auroc(RANDOM) == pytest.approx(0.5, abs=0.12)


def test_classes_are_learned_from_the_graph_alone():
    labels = np.where(np.arange(NODES) % 7, CLASSES, -1)
    task = NodeClassification(labels)
    split = np.concatenate([task.taught, task.valid, task.test])
    assert sorted(split) == np.flatnonzero(labels >= 0).tolist()
    assert task.f1(CLUSTERED) > 0.9
    assert task.f1(RANDOM) < 0.5


def test_training_leaves_pytorch_as_it_was():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    NodeClassification(CLASSES).f1(CLUSTERED[:20])
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)
