import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import gmean, wasserstein_distance

from ldp_common.errors import InputError
from ldp_server.graphs.edges import adjacency, rows_of, simple_edges
from ldp_server.graphs.louvain import louvain
from simulator.metrics import METRICS, errors, profile
from simulator.metrics.agreement import adjusted_rand, ndcg, wasserstein
from simulator.metrics.paths import path_centralities, sample_sources
from simulator.social import social_graph


def edges_of(graph):
    return simple_edges(*np.array(graph.edges, np.int64).reshape(-1, 2).T)


def networkx_of(edges, nodes):
    graph = nx.empty_graph(nodes)
    graph.add_edges_from(edges.tolist())
    return graph


def in_order(values):
    return pytest.approx([values[node] for node in sorted(values)], rel=1e-5)


@pytest.mark.parametrize(
    "graph",
    [
        nx.karate_club_graph(),
        nx.gnp_random_graph(80, 0.025, seed=1),
        nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 7)),
    ],
    ids=["karate", "disconnected", "grid"],
)
def test_small_graphs_match_networkx(graph):
    edges, nodes = edges_of(graph), len(graph)
    graph, found = networkx_of(edges, nodes), profile(edges, nodes)
    assert found.degrees == in_order(dict(graph.degree))
    assert found.clustering == in_order(nx.clustering(graph))
    by_node = found.closeness[np.argsort(sample_sources(nodes))]
    assert by_node * (nodes - 1) == in_order(nx.harmonic_centrality(graph))
    pairs = nodes * (nodes - 1) / 2
    assert found.betweenness * pairs == in_order(nx.betweenness_centrality(graph, normalized=False))
    assert found.pagerank == in_order(nx.pagerank(graph, tol=1e-12, max_iter=1000))
    assert found.harmonic_diameter == pytest.approx(1 / nx.global_efficiency(graph))
    assert found.assortativity == pytest.approx(nx.degree_assortativity_coefficient(graph))
    parts = nx.utils.groups(dict(enumerate(found.communities))).values()
    assert found.modularity == pytest.approx(nx.community.modularity(graph, parts))
    theirs = nx.community.louvain_communities(graph, seed=0)
    assert found.modularity > nx.community.modularity(graph, theirs) - 0.04


def test_sampled_paths_are_close_to_exact_ones():
    graph = social_graph(1000, 0, 10)
    closeness, betweenness = path_centralities(
        rows_of(adjacency(graph.edges, 1000)), np.arange(1000)
    )
    sampled = profile(graph.edges, 1000)
    assert len(sampled.closeness) < 1000
    assert sampled.closeness.mean() == pytest.approx(closeness.mean(), rel=0.03)
    assert wasserstein(sampled.betweenness, betweenness) < 0.15 * betweenness.mean()


def test_more_shortest_paths_than_a_float_holds():
    diamonds = 2200
    left = np.repeat(3 * np.arange(diamonds), 4)
    edges = simple_edges(left + [0, 0, 1, 2] * diamonds, left + [1, 2, 3, 3] * diamonds)
    _, betweenness = path_centralities(rows_of(adjacency(edges, 3 * diamonds + 1)), np.array([0]))
    assert betweenness[3] == pytest.approx(1 - 1 / diamonds)


def test_louvain_finds_planted_communities_largest_first():
    graph = nx.random_partition_graph([40, 60, 50], 0.4, 0.01, seed=0)
    found = profile(edges_of(graph), 150).communities
    assert found.tolist() == [2] * 40 + [0] * 60 + [1] * 50


def test_louvain_weighs_self_loops_and_resolution():
    pair_with_loops = np.array([[0, 1], [0, 0], [1, 1]])
    # Parted, the two have modularity 2 * loop / (2 * loop + 1) - resolution / 2.
    assert louvain(pair_with_loops, np.array([1, 0.6, 0.6]), 2).tolist() == [0, 1]
    assert louvain(pair_with_loops, np.array([1, 0.4, 0.4]), 2).tolist() == [0, 0]
    assert louvain(pair_with_loops, np.array([1, 0.4, 0.4]), 2, 1.2).tolist() == [0, 1]
    assert louvain(pair_with_loops, np.zeros(3), 3).tolist() == [0, 1, 2]


def test_modularity_kept_scores_the_copys_communities_on_the_original():
    graph = nx.ring_of_cliques(4, 6)
    merged = nx.disjoint_union(nx.complete_graph(12), nx.complete_graph(12))
    kept = errors(profile(edges_of(graph), 24), profile(edges_of(merged), 24))["modularity_kept"]
    halves, cliques = (map(set, np.split(np.arange(24), parts)) for parts in (2, 4))
    modularity = nx.community.modularity
    assert kept == pytest.approx(modularity(graph, halves) / modularity(graph, cliques))


def test_a_graph_is_a_perfect_copy_of_itself():
    edges = edges_of(nx.gnm_random_graph(400, 1200, seed=0))
    scores = errors(pickle.loads(pickle.dumps(profile(edges, 400))), profile(edges, 400))
    assert scores.pop("overall") == pytest.approx(0.02)
    assert scores == pytest.approx({key: int(METRICS[key].better == "higher") for key in scores})


def test_errors_grow_with_damage_and_overall_is_their_geometric_mean():
    graph = social_graph(600, 0)
    original = profile(graph.edges, 600)
    slight = errors(original, profile(np.delete(graph.edges, np.s_[::20], axis=0), 600))
    severe = errors(original, profile(edges_of(nx.gnm_random_graph(600, 2000, seed=0)), 600))
    assert list(slight) == list(METRICS)[:12]
    for key in slight:
        assert (slight[key] < severe[key]) == (METRICS[key].better == "lower"), key
    assert slight["density"] == pytest.approx(0.05, abs=0.001)
    overall, _ = severe.pop("overall"), severe.pop("modularity_kept")
    losses = [1 - value if key in ("ari", "ndcg") else value for key, value in severe.items()]
    assert overall == pytest.approx(gmean(np.array(losses) + 0.02))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("nodes", [1, 2, 3, 12])
def test_degenerate_graphs_give_finite_scores(nodes):
    shapes = [nx.empty_graph, nx.cycle_graph, nx.complete_graph, nx.path_graph]
    graphs = [shape(nodes) for shape in shapes] + [nx.path_graph(nodes // 2)]
    profiles = [profile(edges_of(graph), nodes) for graph in graphs]
    for original in profiles:
        for synthetic in profiles:
            assert np.isfinite(list(errors(original, synthetic).values())).all()


def test_graphs_that_do_not_fit_are_refused():
    edges = np.array([[0, 3]])
    with pytest.raises(InputError, match="only 3 nodes"):
        profile(edges, 3)
    with pytest.raises(InputError, match="no nodes"):
        profile(edges[:0], 0)
    with pytest.raises(InputError, match="4 nodes and the synthetic graph 5"):
        errors(profile(edges, 4), profile(edges, 5))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=30))
def test_agreements_match_their_definitions(pairs):
    first, second = np.array(pairs).T
    assert wasserstein(first, second) == pytest.approx(wasserstein_distance(first, second))
    one, other = np.triu_indices(len(pairs), 1)
    kinds = 2 * (first[one] == first[other]) + (second[one] == second[other])
    neither, only_second, only_first, both = np.bincount(kinds, minlength=4)
    scale = (both + only_first) * (only_first + neither)
    scale += (both + only_second) * (only_second + neither)
    expected = 2 * (both * neither - only_first * only_second) / scale if scale else 1
    assert adjusted_rand(first, second) == pytest.approx(expected)


def test_ndcg_discounts_by_rank_and_gives_nothing_for_node_order():
    gains = np.array([3.0, 2.0, 1.0])
    best = 3 + 2 / np.log2(3)
    assert ndcg(gains, -gains, 2) == pytest.approx((1 + 2 / np.log2(3)) / best)
    assert ndcg(gains, np.ones(3), 2) == pytest.approx((2 + 2 / np.log2(3)) / best)
