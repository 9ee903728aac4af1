"""The curator's mechanisms keep to their bounds, and its graphs to the structure that is there."""

import itertools
import math

import numpy as np
import pytest

from ldp_client.core.epsilon import UNIT, millionths
from ldp_server.engine.contract import Setting
from ldp_server.generators.block_model import sample_graph
from ldp_server.graphs.edges import degrees_of, simple_edges
from ldp_server.graphs.triangles import local_clustering
from simulator.central import curator
from simulator.central.curator import clustering, noisy_counts, study
from simulator.central.curator.assignment import SequentialAssignment
from simulator.central.curator.clustering import band_shares, band_totals, sensitivity
from simulator.central.noise import add_noise
from tests.methods.helpers import graph_of, planted, release_of, stream, with_hub

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RANDOM, _ = planted([0.01], 1500)
CLIQUES, _ = planted([0.9] * 120, 12, across=0.001)


def mean_clustering(edges, graph):
    return local_clustering(edges, graph.nodes).mean()


def with_and_without(edges, pair):
    return simple_edges(*np.vstack([edges, pair]).T), edges[(edges != pair).any(axis=1)]


def test_uncapped_bands_add_up_to_clustering_weighted_by_degree():
    graph, _ = planted([0.3], 100)
    degrees = degrees_of(graph.edges, graph.nodes)
    totals = band_totals(graph.edges, band_shares(degrees))
    weighted = (degrees - 1) @ local_clustering(graph.edges, graph.nodes)
    assert totals.sum() == pytest.approx(weighted, abs=len(totals))


def book(nodes):
    """Two hubs with every other node in common: one edge between them closes every triangle."""
    matrix = np.zeros((nodes, nodes))
    matrix[:2] = 1
    return graph_of(matrix)


@pytest.mark.parametrize("top", [3, 12, 200])
@pytest.mark.parametrize(
    "graph", [book(40), with_hub(40), graph_of(np.ones((9, 9))), planted([0.3, 0.9], 12)[0]]
)
def test_one_edge_moves_the_triangle_counts_by_no_more_than_their_sensitivity(graph, top):
    bands = band_shares(np.full(graph.nodes, top))
    for pair in itertools.islice(itertools.combinations(range(graph.nodes), 2), 100):
        more, fewer = (band_totals(edges, bands) for edges in with_and_without(graph.edges, pair))
        assert np.abs(more - fewer).sum() <= sensitivity(bands)


def test_an_edge_sways_a_placement_by_epsilon_and_no_more():
    pairs = np.arange(200_000).reshape(-1, 2)
    assignment = SequentialAssignment(pairs.ravel(), np.full(pairs.size, 1e-9), 6, UNIT)
    joined, apart = (
        np.equal(*assignment.place(edges, stream())[pairs].T).mean() for edges in (pairs, pairs[:0])
    )
    assert 0.7 < math.log(joined / apart) < 1.02
    assert math.log((1 - apart) / (1 - joined)) < 1.02


@pytest.mark.parametrize("epsilon", [0.001, 0.7, 3.333333, 50])
def test_an_edge_is_charged_epsilon_in_all_with_fresh_noise_each_time(monkeypatch, epsilon):
    graph, charges, keys = with_hub(300), [], []

    def record(cost, source):
        charges.append(cost)
        keys.append(source.key)

    def noised(counts, cost, source, sensitivity=1):
        record(cost, source)
        return add_noise(counts, cost, source, sensitivity)

    def placed(assignment, edges, source, place=SequentialAssignment.place):
        if set(map(tuple, edges.tolist())) <= set(map(tuple, graph.edges.tolist())):
            record(assignment.epsilon, source)
        return place(assignment, edges, source)

    def investigated(setting, edges, source):
        record(setting.epsilon, source)
        return study.run_study(setting, edges, source)

    for module in curator, noisy_counts, clustering:
        monkeypatch.setattr(module, "add_noise", noised)
    monkeypatch.setattr(SequentialAssignment, "place", placed)
    monkeypatch.setattr(curator, "run_study", investigated)
    release_of("curator", graph, epsilon)

    assert len(set(keys)) == len(keys)
    if epsilon > 1:
        assert sum(charges) == millionths(epsilon)
    else:
        size, degrees, placing, by_community, by_tier, following, triangles = charges
        assert following == placing + by_community + by_tier
        assert size + degrees + following + triangles == millionths(epsilon)


@pytest.mark.parametrize("epsilon", [1, 4])
def test_a_random_graph_is_given_no_triangles_and_no_communities(epsilon):
    release = release_of("curator", RANDOM, epsilon)
    assert mean_clustering(release.edges, RANDOM) < 0.03
    assert set(release.communities) == {0}


@pytest.mark.parametrize(("name", "epsilon"), [("curator", 1.5), ("curator", 4), ("exact", 1)])
def test_size_and_clustering_are_kept(name, epsilon):
    edges = release_of(name, CLIQUES, epsilon).edges
    assert len(edges) == pytest.approx(len(CLIQUES.edges), rel=0.03)
    assert mean_clustering(edges, CLIQUES) > 0.6 * mean_clustering(CLIQUES.edges, CLIQUES)


def test_noisy_counts_find_dense_communities():
    graph, blocks = planted([0.4] * 6, 100, across=0.002)
    setting = Setting(graph.nodes, UNIT, np.random.default_rng(0))
    findings = noisy_counts.count_findings(
        setting, graph.edges, 2 * len(graph.edges) / graph.nodes, stream()
    )
    edges = sample_graph(findings.model, findings.clustering, setting.rng)
    assert np.equal(*blocks[edges].T).mean() > 0.4  # a sixth by chance


def test_exact_keeps_degrees_and_communities_but_copies_no_edges():
    graph, blocks = planted([0.1, 0.1, 0.1], 200, across=0.002)
    edges = release_of("exact", graph, 1).edges
    misses = degrees_of(edges, graph.nodes) - degrees_of(graph.edges, graph.nodes)
    assert np.abs(misses).mean() < 0.2
    inside = [np.equal(*blocks[some].T).mean() for some in (edges, graph.edges)]
    assert inside[0] == pytest.approx(inside[1], abs=0.01)
    shared = len(edges) + len(graph.edges) - len(simple_edges(*np.vstack([edges, graph.edges]).T))
    assert shared < 0.15 * len(edges)
