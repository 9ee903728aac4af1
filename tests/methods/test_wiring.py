"""Wiring to given degrees and mixing, and the swaps that add triangles."""

import networkx as nx
import numpy as np
import pytest

from ldp_server.graphs.edges import degrees_of, edge_keys, simple_edges
from ldp_server.graphs.rings import rewire_on_rings
from ldp_server.graphs.triangles import local_clustering, raise_clustering, triangles_at
from ldp_server.graphs.wiring import complete, ends_between, join_components
from simulator.social import social_graph
from tests.methods.helpers import finished_study

SOCIAL = social_graph(1500, 0, mean_degree=20)


def test_triangles_are_counted_as_networkx_counts_them():
    expected = nx.triangles(nx.Graph(SOCIAL.edges.tolist()))
    assert triangles_at(SOCIAL.edges, SOCIAL.nodes)[list(expected)].tolist() == [*expected.values()]


def test_wiring_meets_degrees_and_mixing_and_swaps_keep_them():
    rng = np.random.default_rng(0)
    classes, degrees = np.arange(900) % 3, rng.integers(2, 20, 900)
    mixing = np.array([[8, 2, 0], [2, 8, 0], [0, 0, 10]]) * degrees.sum() / 30
    edges = complete(np.zeros((0, 2), int), degrees, classes, mixing, rng)
    ends = ends_between(edges, classes, 3)
    assert np.abs(degrees_of(edges, 900) - degrees).mean() < 0.1
    assert np.abs(ends - mixing).sum() < 0.05 * mixing.sum()
    assert ends[2, :2].sum() == 0

    clustered = raise_clustering(edges, classes, np.full(900, 0.25), rng)
    assert local_clustering(edges, 900).mean() < 0.05
    assert local_clustering(clustered, 900).mean() == pytest.approx(0.25, abs=0.07)
    assert np.array_equal(degrees_of(clustered, 900), degrees_of(edges, 900))
    assert np.array_equal(ends_between(clustered, classes, 3), ends)


def test_stranded_components_are_joined_unless_their_edges_are_certain():
    mainland = np.array(nx.complete_graph(20).edges)
    edges = simple_edges(*np.vstack([mainland, [[20, 21], [22, 23], [24, 25]]]).T)
    joined = join_components(edges, np.zeros(26, int), edges[-1:], np.random.default_rng(0))
    assert sorted(map(len, nx.connected_components(nx.Graph(joined.tolist())))) == [2, 24]
    assert np.array_equal(degrees_of(joined, 26), degrees_of(edges, 26))


@pytest.mark.parametrize("target", [0.2, 0.4])
def test_rings_reach_the_clustering_and_keep_degrees_mixing_and_fixed_edges(target):
    rng = np.random.default_rng(0)
    blocks, degrees = 2 * (np.arange(3000) % 3), rng.integers(4, 30, 3000)  # two blocks are empty
    mixing = np.zeros((5, 5))
    mixing[::2, ::2] = np.array([[9, 1, 0], [1, 9, 0], [0, 0, 10]]) * degrees.sum() / 30
    edges = complete(np.zeros((0, 2), int), degrees, blocks, mixing, rng)
    fixed = rng.random(len(edges)) < 0.05

    rewired = rewire_on_rings(edges.copy(), blocks, np.full(3000, target), fixed, rng)
    assert local_clustering(rewired, 3000).mean() == pytest.approx(target, abs=0.05)
    assert np.abs(degrees_of(rewired, 3000) - degrees).mean() < 0.1
    moved = ends_between(rewired, blocks, 5) - ends_between(edges, blocks, 5)
    assert np.abs(moved).sum() < 0.01 * mixing.sum()
    assert np.isin(edge_keys(edges[fixed]), edge_keys(rewired)).all()
    assert abs(nx.degree_assortativity_coefficient(nx.Graph(rewired.tolist()))) < 0.1
    assert rewire_on_rings(edges, blocks, local_clustering(edges, 3000), fixed, rng) is edges


def test_a_graph_is_the_same_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr("ldp_server.graphs.triangles._COSTLY_EDGES", 0)
    monkeypatch.setattr("ldp_server.generators.block_model._MOST_EDGES_TO_SWAP", 0)
    monkeypatch.setattr("ldp_server.protocols.cascade.posterior._FIELDS_AT_ONCE", 4096)
    graphs = []
    for cores in (1, 3):
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        graphs.append(finished_study("cascade", SOCIAL, 4).release.edges)
    assert np.array_equal(*graphs)
    truth = local_clustering(SOCIAL.edges, SOCIAL.nodes).mean()
    assert local_clustering(graphs[0], SOCIAL.nodes).mean() == pytest.approx(truth, abs=0.15)
