"""At a large epsilon, each model finds planted structure of the kind that it can hold."""

import numpy as np
import pytest
from scipy.special import binom

from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.triangles import count_triangles
from simulator.central.generators.closure import close_triangles
from simulator.central.generators.kronecker import expected_moments, fit_initiator, kronecker
from simulator.graph import Graph
from simulator.metrics.agreement import adjusted_rand
from tests.methods.helpers import assert_simple, graph_of, planted, release_of, with_hub

CLIQUES, _ = planted([0.6] * 20, 15, across=0.003)
BLOCKY, BLOCKS = planted([0.3] * 4, 50, across=0.02)


def moments(edges, nodes):
    stars = [binom(degrees_of(edges, nodes), arms).sum() for arms in (2, 3)]
    return np.array([len(edges), *stars, count_triangles(edges, nodes)])


def test_dk_keeps_the_degree_series_but_not_who_has_which():
    graph = with_hub(200)
    true, found = (degrees_of(g.edges, 200) for g in (graph, release_of("dk", graph, 1000)))
    assert np.array_equal(np.sort(found), np.sort(true))
    assert found.argmax() != true.argmax()


def test_kronecker_graphs_have_their_expected_moments():
    initiator, rng = np.array([0.95, 0.6, 0.4]), np.random.default_rng(0)
    drawn = np.mean([moments(kronecker(initiator, 100, rng), 100) for _ in range(150)], axis=0)
    assert drawn == pytest.approx(expected_moments(initiator, 100), rel=0.07)


def test_kronecker_finds_a_planted_initiator():
    initiator = np.array([0.98, 0.65, 0.3])
    graph = Graph(range(2048), kronecker(initiator, 2048, np.random.default_rng(0)))
    found = moments(release_of("kronecker", graph, 1000).edges, 2048)
    assert fit_initiator(found, 2048) == pytest.approx(initiator, abs=0.05)


@pytest.mark.parametrize("name", ["tricycle", "cagmdp"])
def test_the_triangles_are_rebuilt(name):
    # Chung-Lu on the same degrees has about a tenth of them.
    found = count_triangles(release_of(name, CLIQUES, 1000).edges, CLIQUES.nodes)
    assert found == pytest.approx(count_triangles(CLIQUES.edges, CLIQUES.nodes), rel=0.1)


def test_closing_triangles_keeps_the_fixed_edges_and_the_mixing_of_kinds():
    movable, fixed = BLOCKY.edges[::2], BLOCKY.edges[1::2]
    wanted = count_triangles(BLOCKY.edges, BLOCKY.nodes) + 500
    edges = close_triangles(movable, fixed, BLOCKS, wanted, np.random.default_rng(0))
    assert_simple(edges, BLOCKY.nodes)
    assert wanted <= count_triangles(edges, BLOCKY.nodes) < wanted + 20
    assert set(map(tuple, fixed)) < set(map(tuple, edges))
    before, after = (sorted(np.sort(BLOCKS[e], axis=1).tolist()) for e in (BLOCKY.edges, edges))
    assert before == after


@pytest.mark.parametrize(("inside", "across"), [(0.2, 0.02), (0.02, 0.2)])
@pytest.mark.parametrize("name", ["tricycle", "cagmdp"])
def test_labels_keep_their_shares_and_how_often_equal_ones_are_linked(name, inside, across):
    graph, blocks = planted([inside] * 3, 100, across)
    labels = blocks - 1  # the first block has none
    release = release_of(name, graph, 1000, labels=labels)
    assert np.bincount(release.labels + 1) == pytest.approx([100] * 3, abs=25)
    alike = np.equal(*release.labels[release.edges].T).mean()
    assert alike == pytest.approx(np.equal(*labels[graph.edges].T).mean(), abs=0.1)


@pytest.mark.parametrize("epsilon", [0.001, 1000])
@pytest.mark.parametrize("labels", [[0, 0], [-1, 0], [0, 63]])
@pytest.mark.parametrize("name", ["tricycle", "cagmdp"])
def test_extreme_labels_give_a_label_for_each_node(name, labels, epsilon):
    release = release_of(name, graph_of(np.ones((2, 2))), epsilon, labels=np.array(labels))
    assert len(release.labels) == 2
    assert -1 <= release.labels.min() <= release.labels.max() <= max(labels)


def test_cagmdp_cuts_its_tree_at_the_planted_communities():
    assert adjusted_rand(release_of("cagmdp", BLOCKY, 1000).communities, BLOCKS) > 0.8


def test_der_finds_a_dense_core_even_at_a_moderate_epsilon():
    graph, blocks = planted([0.7, 0.01, 0.01, 0.01], 100, across=0.01)
    true, found = (
        (blocks[g.edges] == 0).all(1).sum() for g in (graph, release_of("der", graph, 2))
    )
    assert found == pytest.approx(true, rel=0.15)
