import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldp_common.errors import InputError
from ldp_server.graphs.edges import degrees_of, simple_edges
from simulator.social import planted_graph, social_graph


@settings(derandomize=True, deadline=None, max_examples=60)
@given(nodes=st.integers(2, 300), seed=st.integers(0, 2**64), mean_degree=st.floats(1, 400))
def test_any_size_gives_a_simple_graph_of_the_mean_degree(nodes, seed, mean_degree):
    graph = social_graph(nodes, seed, mean_degree)
    assert list(graph.names) == [str(node) for node in range(nodes)]
    assert np.array_equal(graph.edges, simple_edges(*graph.edges.T))
    assert graph.edges.max() < nodes
    wanted = nodes * min(mean_degree, (nodes - 1) / 2) / 2
    assert 0.99 * wanted <= len(graph.edges) <= wanted + 1


def test_the_seed_decides_the_graph():
    assert np.array_equal(social_graph(200, 1).edges, planted_graph(200, 1)[0].edges)
    assert not np.array_equal(social_graph(200, 1).edges, social_graph(200, 2).edges)


def test_it_has_hubs_triangles_and_unequal_communities():
    graph, communities = planted_graph(3000, 0, 16)
    degrees, sizes = degrees_of(graph.edges, graph.nodes), np.bincount(communities)
    assert degrees.max() > 6 * np.median(degrees)
    assert (degrees == 0).mean() < 0.005
    assert nx.average_clustering(nx.Graph(graph.edges.tolist())) > 0.3
    assert 0.8 < np.equal(*communities[graph.edges].T).mean() < 0.98
    assert sizes.max() > 3 * sizes.min()


def test_names_carry_no_structure():
    graph, communities = planted_graph(5000, 0, 10)
    by_chance = np.square(np.bincount(communities) / graph.nodes).sum()
    assert (np.diff(communities) == 0).mean() == pytest.approx(by_chance, abs=0.02)
    assert abs(np.corrcoef(degrees_of(graph.edges, graph.nodes), range(graph.nodes))[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("nodes", "mean_degree", "cause"),
    [
        (1, None, "nodes, not 1"),
        (10**12, None, "nodes, not 1,000"),
        (100, 0, "mean degree"),
        (100, float("nan"), "mean degree"),
        (10**7, 100, "edges"),
    ],
)
def test_unusable_sizes_are_refused(nodes, mean_degree, cause):
    with pytest.raises(InputError, match=cause):
        social_graph(nodes, 0, mean_degree)
