"""cascade's likelihood and estimators against brute force, and each stage on a planted graph."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import dlaplace, nbinom

from ldp_client.core.epsilon import UNIT
from ldp_common.arrays import Rows
from ldp_server.graphs.edges import adjacency, degrees_of, edge_keys, rows_of, simple_edges
from ldp_server.graphs.louvain import louvain
from ldp_server.graphs.triangles import local_clustering
from ldp_server.protocols.cascade import check
from ldp_server.protocols.cascade.clustering import clustering_targets, count_noisy_triangles
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.cores import design_cores
from ldp_server.protocols.cascade.degrees import DegreeEvidence, estimate_degrees
from ldp_server.protocols.cascade.discovery import discover_blocks
from ldp_server.protocols.cascade.evidence import bit_evidence
from ldp_server.protocols.cascade.hubs import choose_hubs
from ldp_server.protocols.cascade.likelihood import bit_channel, count_channel
from ldp_server.protocols.cascade.observations import Core, Observation
from ldp_server.protocols.cascade.pairs import likely_pairs
from ldp_server.protocols.cascade.posterior import Affinity, estimate_affinity, place
from ldp_server.protocols.cascade.priors import degree_tiers, log_shares, log_shares_by_tier
from simulator.graph import Graph
from simulator.metrics.agreement import adjusted_rand
from simulator.social import social_graph
from tests.core.helpers import counts, heard, plan_of
from tests.methods.helpers import planted


def count_chance(answer, rate, epsilon):
    true = np.arange(300)
    prior = nbinom.pmf(true, CONFIG.count_shape, CONFIG.count_shape / (CONFIG.count_shape + rate))
    return prior @ (dlaplace.pmf if answer else dlaplace.cdf)(answer - true, epsilon)


def bit_chance(answer, rate, epsilon):
    edge, flip = min(rate, CONFIG.densest), 1 / (1 + math.exp(epsilon))
    one = edge * (1 - flip) + (1 - edge) * flip
    return one if answer else 1 - one


def observation(table, weights, volumes, labels, channel):
    columns = Rows.of_sizes(table.nonzero()[1].astype(np.uint32), (table > 0).sum(axis=1))
    values = table[table > 0].astype(np.uint16)
    return Observation(np.arange(len(table)), weights, columns, values, volumes, labels, channel)


def noisy_core(graph, epsilon, rng):
    truth = adjacency(graph.edges, graph.nodes).toarray() > 0
    shown = truth ^ (rng.random(truth.shape) < 1 / (1 + math.exp(epsilon)))
    return Core(np.arange(graph.nodes), np.argwhere(np.triu(shown, 1)), epsilon)


@pytest.mark.parametrize("epsilon", [0.3, 1.7, 6])
def test_the_posterior_over_blocks_is_bayes_rule_on_counts_and_bits_together(epsilon):
    rng = np.random.default_rng(0)

    def factors(low, high, *shape):  # on the tables' grid, so that nothing is rounded
        return np.exp(rng.integers(low, high, shape) / 8)

    weights, links = factors(8, 28, 6), factors(-56, -36, 3, 4) * (rng.random((3, 4)) < 0.6)
    affinity, prior = Affinity(links, math.exp(-9)), np.log([0.5, 0.3, 0.2])
    expected, seen = np.tile(prior, (6, 1)), []
    for chance, channel, most in [(count_chance, count_channel, 4), (bit_chance, bit_channel, 2)]:
        table, volumes, labels = (
            rng.integers(most, size=(6, 5)),
            factors(0, 30, 5),
            np.arange(5) % 4,
        )
        seen.append(observation(table, weights, volumes, labels, channel(epsilon)))
        for member, block, column in np.ndindex(6, 3, 5):
            rate = weights[member] * volumes[column] * affinity.dense[block, labels[column]]
            expected[member, block] += math.log(chance(table[member, column], rate, epsilon))
    expected = softmax(expected, axis=1)

    placed = place(seen, np.arange(6), affinity, prior, rng)
    assert placed.likeliest.tolist() == expected.argmax(axis=1).tolist()
    assert placed.confidence == pytest.approx(expected.max(axis=1), abs=1e-3)
    draws = np.array([place(seen, np.arange(6), affinity, prior, rng).drawn for _ in range(300)])
    assert (draws[..., None] == np.arange(3)).mean(axis=0) == pytest.approx(expected, abs=0.1)
    joint = place(seen, np.arange(6), affinity, prior, rng, communities=np.array([0, 1, 1]))
    assert joint.confidence == pytest.approx(
        np.maximum(expected[:, 0], 1 - expected[:, 0]), abs=1e-3
    )


def test_a_handicap_moves_only_close_calls_and_confidence_follows_the_choice():
    rng, affinity = np.random.default_rng(0), Affinity(np.zeros((2, 2)), 1.0)
    prior, members = np.log([[0.6, 0.4], [0.9, 0.1]]), np.arange(2)
    placed = place([], members, affinity, prior, rng, rows=members, handicaps=np.array([0.5, 0.1]))
    assert placed.likeliest.tolist() == [1, 0]
    assert placed.confidence == pytest.approx([0.4, 0.9], abs=1e-3)


def test_a_members_degree_says_which_blocks_it_may_be_in():
    blocks, tiers = np.repeat([0, 1, -1], 100), degree_tiers(np.repeat([3.0, 80.0, 3.0], 100))
    chances = np.exp(log_shares_by_tier(blocks, tiers, 2))
    assert chances.sum(axis=1) == pytest.approx(1)
    assert 0.95 < chances[tiers[0], 0] < 1 and 0.95 < chances[tiers[100], 1] < 1


def test_spares_are_kept_evener_than_blocks_that_a_core_showed():
    blocks = np.repeat([0, 1, 2, 3], [10, 40, 10, 40])
    chances = np.exp(log_shares(blocks, np.array([False, False, True, True])))
    assert 1 < chances[3] / chances[2] < chances[1] / chances[0] < 4


def test_a_faint_core_takes_members_beyond_the_clear_ones_only_if_degrees_are_alike():
    noise = np.sqrt(bit_channel(1.7).variance * np.arange(1, 901))
    alike, unlike = np.linspace(26, 18, 900), 1500 / np.arange(5, 905) ** 0.8
    more = [
        design_cores(degrees, 1_700_000, math.inf, CONFIG.sorting).size
        - sum(degrees >= CONFIG.core_margin * noise)
        for degrees in (alike, unlike)
    ]
    assert more[0] > 40 and more[1] == 0


def test_bits_are_evidence_for_true_communities_but_not_for_those_fitted_to_noise():
    rng, (graph, blocks) = np.random.default_rng(0), planted([0.2] * 3, 130)
    assert bit_evidence(noisy_core(graph, 1.7, rng), blocks) > CONFIG.least_evidence
    noise = noisy_core(planted([0.07], 390)[0], 1.7, rng)
    assert bit_evidence(noise, louvain(noise.ones, np.ones(len(noise.ones)), 390)) < 0


@pytest.mark.parametrize("true", [0, 1, 5])
def test_a_count_cut_off_at_zero_is_made_unbiased(true):
    noise, channel = np.arange(-200, 200), count_channel(0.7)
    chances, answers = dlaplace.pmf(noise, 0.7), np.maximum(true + noise, 0)
    unbiased = channel.zero + channel.gains[answers] * (answers > 0)
    assert chances @ unbiased == pytest.approx(true, abs=1e-9)
    if not true:
        assert chances @ unbiased**2 == pytest.approx(channel.variance)


def test_affinities_are_recovered_and_absent_links_are_left_out():
    rng, blocks, weights = np.random.default_rng(0), np.arange(6000) % 3, np.full(6000, 10.0)
    true = np.array([[2.4, 0.6, 0], [0.6, 2.4, 0], [0, 0, 3]]) / weights.sum()
    volumes, noise = np.full(3, 20_000.0), dlaplace.rvs(1, size=(6000, 3), random_state=rng)
    table = np.maximum(rng.poisson(10 * true[blocks] * volumes) + noise, 0)
    seen = observation(table, weights, volumes, np.arange(3), count_channel(1.0))
    assert estimate_affinity([seen], blocks, weights, (3, 3)).links == pytest.approx(true, rel=0.05)


def test_blocks_are_found_in_a_core_and_members_of_none_are_left_out():
    rng, (graph, blocks) = np.random.default_rng(0), planted([0.5] * 4 + [0.005] * 2, 60)
    degrees = np.full(graph.nodes, 30.0)
    found = discover_blocks(noisy_core(graph, 1.7, rng), degrees, rng)
    assert adjusted_rand(found.blocks[blocks < 4] + 1, blocks[blocks < 4]) > 0.9
    assert (found.confidence[blocks >= 4] < CONFIG.sure).mean() > 0.85


def test_faint_blocks_are_found_and_beliefs_in_them_are_calibrated():
    rng, (graph, blocks) = np.random.default_rng(0), planted([0.165] * 6, 110, across=0.001)
    found = discover_blocks(noisy_core(graph, 1.7, rng), np.full(graph.nodes, 18.5), rng)
    placed = found.blocks >= 0
    table = np.zeros((found.blocks.max() + 1, 6))
    np.add.at(table, (found.blocks[placed], blocks[placed]), 1)
    right = table.argmax(axis=1)[found.blocks[placed]] == blocks[placed]
    assert right.sum() > 0.75 * graph.nodes
    assert found.confidence[placed].mean() == pytest.approx(right.mean(), abs=0.05)


def test_a_core_gets_more_blocks_while_splitting_parts_communities():
    rng, (graph, blocks) = np.random.default_rng(0), planted([0.7] * 60, 20, across=0.0005)
    found = discover_blocks(noisy_core(graph, 3.5, rng), np.full(graph.nodes, 14.0), rng)
    assert adjusted_rand(found.blocks + 1, blocks) > 0.85


def test_dense_blocks_are_found_under_heavy_noise():
    rng, (graph, blocks) = np.random.default_rng(0), planted([0.7] * 3, 130)
    found = discover_blocks(noisy_core(graph, 0.4, rng), np.full(graph.nodes, 92.0), rng)
    assert adjusted_rand(found.blocks + 1, blocks) > 0.8


def test_a_loose_community_that_fills_most_of_a_core_is_one_block():
    rng, blocks = np.random.default_rng(0), (np.arange(1000) >= 700) * 1
    chances = np.array([[0.06, 0.003], [0.003, 0.12]])[blocks][:, blocks]
    edges = np.argwhere(np.triu(rng.random(chances.shape) < chances, 1))
    core = noisy_core(Graph(list(map(str, range(1000))), edges), 1.8, rng)
    assert adjusted_rand(discover_blocks(core, np.full(1000, 41.0), rng).blocks + 1, blocks) > 0.7


def test_a_core_of_random_edges_shows_no_blocks():
    rng, (graph, _) = np.random.default_rng(0), planted([0.05], 400)
    degrees = degrees_of(graph.edges, graph.nodes) + 1.0
    assert (discover_blocks(noisy_core(graph, 1.7, rng), degrees, rng).blocks >= 0).mean() < 0.1


def test_a_large_core_of_nearly_true_bits_may_hold_very_many_blocks():
    rng, (graph, blocks) = np.random.default_rng(0), planted([0.9] * 140, 16, across=0.0001)
    found = discover_blocks(noisy_core(graph, 8, rng), np.full(graph.nodes, 14.0), rng)
    assert adjusted_rand(found.blocks + 1, blocks) > 0.9


def test_a_core_that_is_one_community_of_a_large_graph_is_one_block():
    rng, (graph, _) = np.random.default_rng(0), planted([0.25], 120)
    found = discover_blocks(noisy_core(graph, 3.5, rng), np.full(10_000, 40.0), rng)
    assert ((found.blocks == 0) & (found.confidence > CONFIG.sure)).mean() > 0.9


def test_shared_friends_tell_true_ones_from_false():
    rng, (graph, _) = np.random.default_rng(0), planted([0.9] * 20, 20, across=0.002)
    core, density = noisy_core(graph, 2.5, rng), len(graph.edges) / math.comb(graph.nodes, 2)
    pairs, chances = likely_pairs(core, lambda pairs: np.full(len(pairs), density), rng)
    true = np.isin(edge_keys(pairs), edge_keys(graph.edges))
    assert chances[true].sum() / chances.sum() > 0.6  # 0.35 from each pair's own bit


def test_the_count_of_triangles_is_unbiased_over_every_way_to_flip_the_bits():
    pairs, flip = np.array(list(itertools.combinations(range(4), 2))), 0.2
    truth, expected = np.array([1, 1, 1, 1, 1, 0], bool), 0.0
    for shown in map(np.array, itertools.product([False, True], repeat=6)):
        chance = np.where(shown == truth, 1 - flip, flip).prod()
        expected += chance * count_noisy_triangles(Core(np.arange(4), pairs[shown], np.log(4)))[0]
    assert expected == pytest.approx(2)


def test_clustering_is_measured_in_the_core_and_rises_as_degree_falls():
    rng, graph = np.random.default_rng(0), social_graph(1000, 0, mean_degree=20)
    degrees = degrees_of(graph.edges, graph.nodes)
    members = np.flatnonzero(degrees > 20)
    ones = np.searchsorted(members, graph.edges[(degrees[graph.edges] > 20).all(axis=1)])
    draft = simple_edges(graph.edges[:, 0], rng.permutation(graph.edges[:, 1]))
    targets = clustering_targets(draft, [Core(members, ones, 20.0)], degrees, True)
    high, low = degrees > 35, degrees < 10
    assert targets[high].mean() > 3 * local_clustering(draft, graph.nodes)[high].mean()
    assert targets[low].mean() > 1.3 * targets[high].mean()


def test_the_degree_distribution_is_recovered_from_under_the_noise():
    rng = np.random.default_rng(0)
    true = np.ceil(rng.lognormal(1.5, 1, 20_000)).astype(int)
    noisy = true + np.subtract(*rng.geometric(1 - np.exp(-0.15), (2, len(true))))
    degrees = estimate_degrees(DegreeEvidence(noisy, np.ones(len(true), bool), 0.15), rng)
    sequence, (low, high) = degrees.sequence(true.sum(), rng), degrees.intervals.T
    assert np.abs(np.sort(sequence) - np.sort(true)).mean() < 0.05 * true.mean()
    assert np.abs(degrees.mean - true).mean() < 0.7 * np.abs(noisy - true).mean()
    assert 0.94 < np.mean((low <= true) & (true <= high)) < 0.99


def test_false_claims_do_not_raise_the_level_that_would_catch_them():
    claims = np.concatenate([np.full(3800, 40), np.full(200, 400)])
    assert choose_hubs(claims, 0.1, 0.15).tolist() == list(range(3800, 4000))
    assert not len(choose_hubs(np.full(100, 99), 1, 0.01))


@pytest.mark.parametrize(("count", "share"), [(4, 1.0), (40, 1.0), (4, 0.3)])
def test_the_check_measures_modularity_with_an_honest_error(count, share):
    graph, blocks = planted([count / 100] * count, 1600 // count, across=0.004)
    lists, degrees = rows_of(adjacency(graph.edges, 1600)), degrees_of(graph.edges, 1600) + 1e-9
    true = np.equal(*blocks[graph.edges].T).mean()
    true -= np.square(np.bincount(blocks, degrees) / degrees.sum()).sum()
    errors, lists = [], {member: lists[member] for member in range(1600)}
    for seed in range(30):
        rng, everyone = np.random.default_rng(seed), np.ones(1600, bool)
        question = check.check_question(blocks, everyone, share, math.inf, UNIT // 5, rng)
        (answers,) = heard(plan_of(question), lists, key=bytes([seed]))
        value, variance = check.modularity(answers, blocks, degrees, (len(graph.edges), 0))
        errors.append((value - true) / math.sqrt(variance))
    assert abs(np.mean(errors)) < 0.6 and 0.6 < np.std(errors) < 1.4


@pytest.mark.parametrize("epsilon", [0.2, 1.5])
def test_sparse_counts_are_two_sided_geometric_counts_raised_to_zero(epsilon):
    members = range(10, 20_010)
    groups = [0, 1, 1, 1, 2, 3] + [-1] * 20_004
    plan = plan_of(counts(groups, round(epsilon * UNIT), asked=list(members), sparse=True))
    (answers,) = heard(plan, {member: [0, 1, 2, 3] for member in members})
    for true, column in zip([1, 3, 0, 0], answers.counts.T, strict=True):
        found = (column[:, None] <= np.arange(12)).mean(axis=0)
        assert found == pytest.approx(dlaplace.cdf(np.arange(12) - true, epsilon), abs=0.012)
    assert abs(np.corrcoef(answers.counts.T)[np.triu_indices(4, 1)]).max() < 0.03
