import math

import numpy as np
import pytest

from ldp_server.graphs.edges import adjacency, simple_edges
from simulator.metrics import profile
from simulator.metrics.agreement import auroc, macro_f1
from simulator.metrics.edge_guessing import EdgeGuessing, guess_bound
from simulator.metrics.influence import choose_seeds, spread
from simulator.metrics.pairs import absent_pairs, among
from simulator.social import planted_graph


def all_pairs(nodes):
    return np.column_stack(np.triu_indices(nodes, 1))


def test_spread_matches_the_exact_value_on_a_path():
    # From the end of 0-1-2-3, each inner node follows with probability 1/2 and the last with 1.
    path = adjacency(np.array([[0, 1], [1, 2], [2, 3]]), 4)
    assert 4 * spread(path, np.array([0]), 20_000) == pytest.approx(1 + 0.5 + 0.25 + 0.25, abs=0.04)


def test_seeds_cover_new_ground_rather_than_follow_degree():
    # Hubs 0 and 1 share 100 leaves, so the second adds under 25; hub 2 has 40 leaves to itself.
    hubs = np.repeat([0, 1, 2], [100, 100, 40])
    leaves = np.r_[3:103, 3:103, 103:143]
    seeds = choose_seeds(adjacency(simple_edges(hubs, leaves), 200))
    assert len(seeds) == 2
    assert seeds[0] in (0, 1)
    assert seeds[1] == 2


def test_without_edges_only_the_seeds_are_reached():
    matrix = adjacency(np.empty((0, 2), np.int64), 300)
    assert spread(matrix, choose_seeds(matrix)) == pytest.approx(0.01)


def test_absent_pairs_are_the_free_ones():
    rng = np.random.default_rng(0)
    free, taken = np.split(rng.permutation(all_pairs(20)), [15])
    drawn = absent_pairs(20, 500, taken, rng)
    assert len(drawn) == 500
    assert set(map(tuple, drawn)) == set(map(tuple, free))
    assert among(free, drawn).all() and not among(taken, drawn).any()
    assert len(absent_pairs(20, 5, all_pairs(20), rng)) == 0


def test_auroc_and_f1_on_worked_examples():
    assert auroc(np.array([3.0, 1.0]), np.array([1.0, 2.0])) == (2 + 0.5) / 4
    f1 = macro_f1(np.array([0, 0, 0, 3]), np.array([0, 0, 3, 3]))
    assert f1 == pytest.approx((4 / 5 + 2 / 3) / 2)


@pytest.fixture(scope="module")
def planted():
    return planted_graph(700, 0)


@pytest.fixture(scope="module")
def risk_of(planted):
    edges, nodes = planted[0].edges, planted[0].nodes
    guessing = EdgeGuessing(profile(edges, nodes))
    return lambda output, epsilon: guessing.scores(profile(output, nodes), epsilon)


@pytest.mark.parametrize("epsilon", [0, 1, 3, math.inf])
def test_randomised_response_is_guessed_as_well_as_the_bound_allows(planted, risk_of, epsilon):
    pairs = all_pairs(700)
    flipped = np.random.default_rng(0).random(len(pairs)) < 1 / (1 + math.exp(epsilon))
    scores = risk_of(pairs[among(pairs, planted[0].edges) ^ flipped], epsilon)
    assert scores["edge_guess"] == pytest.approx(scores["edge_guess_bound"], abs=0.025)


def test_communities_alone_help_inference_but_not_the_look_alike_guess(planted, risk_of):
    pairs = all_pairs(700)
    inside = pairs[np.equal(*planted[1][pairs].T)]
    scores = risk_of(inside[np.random.default_rng(0).random(len(inside)) < 0.1], 0)
    assert scores["edge_guess"] == pytest.approx(0.5, abs=0.03)
    assert scores["edge_inference"] > 0.7


def test_a_graph_without_look_alikes_is_not_called_safe():
    star = simple_edges(np.zeros(30, np.int64), np.arange(1, 31))
    scores = EdgeGuessing(profile(star, 31)).scores(profile(star, 31), 1000)
    assert scores == {"edge_guess_bound": 1, "edge_inference": 1}


def test_the_bound_at_odds_of_three_to_one():
    assert guess_bound(math.log(3)) == pytest.approx(0.75)
