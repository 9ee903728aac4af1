"""Node-level privacy: each sensitivity over all small graphs, and each stage of the methods."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom, wasserstein_distance

from ldp_client.core.epsilon import UNIT
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Neighbours
from ldp_server.graphs.edges import adjacency, degrees_of
from ldp_server.graphs.triangles import local_clustering
from simulator.audit.central import central_games
from simulator.audit.guessing import Effort, lower_bound, play
from simulator.central import CENTRAL_METHODS, DELTA, jian, node_curator, privcom
from simulator.central.contract import Labels
from simulator.central.parts import projection
from simulator.social import social_graph
from tests.methods.helpers import planted, release_of, stream, with_hub

NODES = 5
PAIRS = np.array(list(itertools.combinations(range(NODES), 2)))
PRESENT = np.array(list(itertools.product([False, True], repeat=len(PAIRS))))
SOCIAL = social_graph(3000, seed=0, mean_degree=20)


def sensitivity(statistic, norm=1):
    """The furthest that rewriting one person's edges moves it, over all graphs of five nodes."""
    values = np.array([np.ravel(statistic(PAIRS[present])) for present in PRESENT], float)
    worst = 0
    for person in range(NODES):
        rest = PRESENT[:, (person != PAIRS).all(1)]
        alike = values[np.lexsort(rest.T)].reshape(-1, 2 ** (NODES - 1), 1, values.shape[1])
        worst = max(worst, np.linalg.norm(alike - alike.swapaxes(1, 2), norm, axis=-1).max())
    return worst


@pytest.mark.parametrize("bound", [1, 2, 3])
def test_a_person_moves_the_projected_degrees_by_twice_the_bound_and_the_count_by_once(bound):
    def degrees(edges):
        ordered = projection.in_public_order(edges, stream(bound))
        return degrees_of(projection.project(ordered, np.full(NODES, bound)), NODES)

    assert bound < sensitivity(degrees) <= 2 * bound
    assert sensitivity(lambda edges: degrees(edges).sum() / 2) == bound
    cuts = np.arange(bound + 1)
    assert sensitivity(lambda edges: node_curator.band_sums(degrees(edges), cuts)) == 2 * bound


def test_a_person_moves_each_score_of_a_bound_by_one():
    assert sensitivity(lambda edges: projection.doubling_gains(edges, NODES), np.inf) == 1


@pytest.mark.parametrize("classes", [[0, 0, 0, 1, 1], [0, 1, 2, 1, 0]])
def test_a_person_moves_the_label_table_by_their_capacities(classes):
    classes = np.array(classes)
    capacities = 1 + np.eye(classes.max() + 1, dtype=int)
    moved = sensitivity(lambda edges: node_curator.label_pair_counts(edges, classes, capacities))
    assert 2 < moved <= capacities.sum(1).max()


def test_a_person_moves_the_clustering_of_one_part():
    parts = np.array([0, 0, 0, 0, 1])
    assert sensitivity(lambda edges: node_curator.part_clustering(edges, parts, 2, 100)) == 100


def test_a_person_moves_the_katz_matrix_and_its_eigenvalues_by_one():
    def both(edges):
        matrix = adjacency(edges, NODES)
        return privcom.katz_times(matrix, np.eye(NODES)), privcom.katz_eigenvalues(matrix)

    assert 0.5 < sensitivity(lambda edges: both(edges)[0], 2) <= 1
    assert 0.3 < sensitivity(lambda edges: both(edges)[1], 2) <= 1
    katz, values = both(PAIRS[:6])
    assert np.linalg.eigvalsh(katz)[::-1] == pytest.approx(values)


def test_jians_two_inequalities_hold_for_every_graph_of_three_members():
    members, nodes, chance = 3, 5, 0.3
    pairs = np.array(list(itertools.combinations(range(nodes), 2)))
    place = np.zeros((nodes, nodes), int)
    place[*pairs.T] = place[*pairs.T[::-1]] = range(len(pairs))
    real = pairs.max(1) < members

    def chances(rates):
        return np.where(PRESENT, rates, 1 - rates).prod(1)

    # An output is the least of its renamings among the person, node 2, and the invented nodes.
    orders = [np.array([0, 1, *order]) for order in itertools.permutations([2, 3, 4])]
    bits = 1 << np.arange(len(pairs))
    outputs = np.min([PRESENT[:, place[*order[pairs].T]] @ bits for order in orders], axis=0)
    unlinked = sum(~PRESENT[:, place[node, :2]].any(1) for node in (2, 3, 4))
    for edges in itertools.product([0, 1], repeat=3):
        rates = np.full(len(pairs), chance)
        rates[real] *= edges
        shared = chances(np.where((pairs == 2).any(1), chance, rates))
        own = np.bincount(outputs, chances(rates))
        assert (own <= np.bincount(outputs, shared) / (1 - chance) ** 2 + 1e-12).all()
        assert (own >= np.bincount(outputs, shared * unlinked / 3) - 1e-12).all()


@pytest.mark.parametrize("epsilon", [0.01, 1, 20])
def test_jian_invents_enough_nodes_for_its_delta(epsilon):
    chance, invented = jian.parameters(epsilon, DELTA, 1000)
    none_kept, unlinked = (1 - chance) ** 1000, np.arange(1, invented + 1)
    within = unlinked[np.log((invented + 1) / unlinked / none_kept) <= epsilon]
    assert DELTA / 100 < binom.cdf(within[0] - 1, invented, none_kept) <= DELTA


def test_jian_keeps_and_invents_edges_at_its_rate_and_renames_everyone():
    graph = with_hub(3000)
    chance, invented = jian.parameters(6, DELTA, 3000)
    found = [release_of("jian", graph, 6, seed).edges for seed in range(10)]
    assert np.mean(list(map(len, found))) == pytest.approx(
        chance * (len(graph.edges) + invented * 3000) * (1 - invented / 3000) ** 2, rel=0.05
    )
    assert sum((edges == 1500).sum() for edges in found) < 6
    full, empty = (release_of("jian", planted([p], 600)[0], 6).edges for p in (1.0, 0.0))
    assert len(full) - len(empty) == pytest.approx(600 * (600 / (600 + invented)) ** 2, rel=0.2)


def test_privcom_finds_strong_blocks_when_there_is_no_noise(monkeypatch):
    monkeypatch.setattr(privcom, "add_gaussian_noise", lambda values, *_: values)
    monkeypatch.setattr(privcom, "MOST_VECTORS", 3)
    graph, blocks = planted([0.9] * 3, 60)
    edges = release_of("privcom", graph, 1000).edges
    assert len(edges) == pytest.approx(len(graph.edges), rel=0.02)
    assert np.equal(*blocks[edges].T).mean() > 0.9


def test_privdpr_trains_on_a_loss_that_pagerank_minimises(monkeypatch):
    torch = pytest.importorskip("torch")
    from simulator.central import privdpr

    def loss(score):
        return privdpr.pagerank_loss(torch.full([NODES], score), PAIRS.T, np.full(NODES, 4))

    assert loss(1 / NODES) < 1e-12 < min(loss(0.19), loss(0.21))
    monkeypatch.setattr(privdpr, "RATE", 0.1)
    one, other = (release_of("privdpr", planted([p], 60)[0], 1000).edges for p in (0.1, 0.5))
    assert not np.array_equal(one, other)
    assert degrees_of(one, 60).min() == 1


def test_the_bound_is_above_nearly_all_degrees_and_ignores_a_lone_hub():
    graph = with_hub(2000)
    bounds = [projection.private_bound(graph.edges, 2000, UNIT // 3, stream(s)) for s in range(30)]
    assert min(bounds) >= np.quantile(degrees_of(graph.edges, 2000), 0.99)
    assert np.median(bounds) < 50


def test_node_curator_keeps_the_degrees_but_not_who_has_which():
    true, found = (
        degrees_of(graph.edges, 3000) for graph in (SOCIAL, release_of("node-curator", SOCIAL, 2))
    )
    assert found.sum() == pytest.approx(true.sum(), rel=0.1)
    assert wasserstein_distance(true, found) < 0.15 * true.mean()
    assert abs(np.corrcoef(true, found)[0, 1]) < 0.06


@pytest.mark.parametrize(("density", "size"), [(0.02, 600), (0.25, 50)])
def test_node_curator_keeps_the_clustering(density, size):
    graph, _ = planted([density] * (600 // size), size, across=0)
    edges = release_of("node-curator", graph, 20).edges
    true, found = (local_clustering(each, 600).mean() for each in (graph.edges, edges))
    assert found == pytest.approx(true, abs=0.05)


def test_node_curator_gives_low_degrees_more_clustering_and_invents_no_assortativity():
    edges = release_of("node-curator", SOCIAL, 4).edges
    degrees, clustering = degrees_of(edges, 3000), local_clustering(edges, 3000)
    assert abs(np.corrcoef(degrees[edges].ravel(), degrees[edges[:, ::-1]].ravel())[0, 1]) < 0.1
    low, high = (
        clustering[(degrees > 3) & (degrees < 9)],
        clustering[(degrees > 15) & (degrees < 25)],
    )
    assert low.mean() > 1.2 * high.mean()


def test_clustering_seen_at_high_degrees_is_raised_for_lower_ones():
    degrees, rng = degrees_of(SOCIAL.edges, 3000), np.random.default_rng(0)
    targets = node_curator._clustering(SOCIAL.edges, degrees, UNIT, stream(), rng)
    assert targets[degrees == 10].mean() > 1.3 * targets[degrees == 40].mean() > 0


def test_label_counts_that_noise_could_explain_are_replaced_by_the_labels_shares():
    weights = np.array([1, 1, 2])
    assert node_curator._shrunk(np.array([130, 70, 200]), weights, 1e4, 400).tolist() == [
        100,
        100,
        200,
    ]
    assert node_curator._shrunk(np.array([130, 70, 200]), weights, 0, 400).tolist() == [
        130,
        70,
        200,
    ]


def test_shards_keep_the_degrees_and_the_clustering_and_are_joined(monkeypatch):
    whole = release_of("node-curator", SOCIAL, 4).edges
    monkeypatch.setattr(node_curator, "SHARD_NODES", 1200)
    sharded = release_of("node-curator", SOCIAL, 4).edges
    assert wasserstein_distance(degrees_of(whole, 3000), degrees_of(sharded, 3000)) < 0.5
    one, other = (local_clustering(edges, 3000).mean() for edges in (whole, sharded))
    assert other == pytest.approx(one, abs=0.05)
    assert np.bincount(connected_components(adjacency(sharded, 3000))[1]).max() > 2700


@pytest.mark.parametrize(("inside", "across"), [([0.04, 0.01, 0.02], 0.003), ([0, 0, 0], 0.01)])
def test_node_curator_keeps_how_public_labels_mix(inside, across):
    graph, blocks = planted(inside, 500, across)
    setting = Setting(graph.nodes, 4 * UNIT, np.random.default_rng(0))
    release = CENTRAL_METHODS["node-curator"].synthesise(
        setting, graph.edges, stream(), public_labels=Labels(blocks - 1, 2)
    )
    true, found = (
        np.bincount((1 << blocks[each]).sum(1), minlength=9) / len(each)
        for each in (graph.edges, release.edges)
    )
    assert abs(true - found).sum() / 2 < 0.08


def audited_loss(name, runs):
    method = replace(CENTRAL_METHODS[name], neighbours=Neighbours.PERSON)
    rng = np.random.default_rng(0)
    games = central_games(method, UNIT, rng)
    results = [r for game in games for r in play(game, Effort(math.inf, runs * game.pairs), rng)]
    return max(lower_bound(result.right, result.wrong, 1e-4) for result in results)


@pytest.mark.parametrize("name", ["tmf", "dk"])
def test_the_audit_catches_an_edge_level_method_that_claims_to_protect_a_person(name):
    assert audited_loss(name, 100) > 1


def test_the_audit_passes_node_curator():
    assert audited_loss("node-curator", 60) <= 1
