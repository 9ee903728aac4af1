"""The privacy of the published central methods, and of the noise that they share."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldp_client.epsilon import UNIT
from ldp_client.errors import InputError
from ldp_server.graphs.edges import adjacency
from ldp_server.graphs.pairs import pair_count
from simulator.central import privgraph, tmf
from simulator.central.noise import ExponentialChoice, add_noise
from simulator.graph import Graph
from tests.methods.helpers import coins, planted, release_of

GRAPH, _ = planted([0.2, 0.45, 0.8], 40)


def test_noise_has_the_two_sided_geometric_distribution_of_its_sensitivity():
    noise = add_noise(np.full((2, 1 << 16), 5), UNIT, coins(), sensitivity=2) - 5
    ratio, values = math.exp(-1 / 2), np.arange(-4, 5)
    shares = [(noise == value).mean() for value in values]
    assert shares == pytest.approx((1 - ratio) / (1 + ratio) * ratio ** abs(values), abs=0.004)
    assert abs(np.corrcoef(noise)[0, 1]) < 0.02


def test_a_choice_follows_the_exponential_of_its_scores():
    choice, scores = ExponentialChoice(UNIT // 2, 4), np.array([4, 0, 2])
    picks = [choice.pick(scores, word) for word in range(0, 1 << 64, 1 << 52)]
    weights = np.exp(scores / 2)
    assert np.bincount(picks) / len(picks) == pytest.approx(weights / weights.sum(), abs=0.001)


def test_the_worst_score_can_still_be_chosen():
    assert ExponentialChoice(1000 * UNIT, 5000).pick(np.array([0, 5000]), 0) == 0


def tmf_loss(epsilon, pairs, count):
    for_stranger, for_edge = tmf.chances(epsilon, pairs, count)
    assert 0 < for_stranger <= for_edge < 1
    return math.log(max(for_edge / for_stranger, (1 - for_stranger) / (1 - for_edge)))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(900, 40 * UNIT), st.integers(2, 10**6), st.integers(-(10**4), 10**7))
def test_tmf_never_tells_more_than_epsilon_about_a_pair(epsilon, nodes, count):
    assert tmf_loss(epsilon, pair_count(nodes), count) <= epsilon / UNIT


@pytest.mark.parametrize("count", [10, 4000, 9990])
@pytest.mark.parametrize("epsilon", [0.1, 1, 5, 12])
def test_tmf_uses_all_of_epsilon_unless_the_threshold_lies_between_0_and_1(epsilon, count):
    loss = tmf_loss(round(epsilon * UNIT), 10_000, count)
    if 0 < tmf.threshold(epsilon, 10_000, count) < 1:
        assert loss < epsilon
    else:
        assert loss == pytest.approx(epsilon, abs=1e-5)


def test_tmf_leaks_with_the_threshold_of_the_public_code(monkeypatch):
    def exchanged(epsilon, pairs, edges):
        return math.log(pairs / edges - 1) / (2 * epsilon)

    monkeypatch.setattr(tmf, "threshold", exchanged)
    assert tmf_loss(UNIT // 2, pair_count(4000), 88_000) > 2


def test_tmf_releases_pairs_at_the_stated_rates():
    graph, _ = planted([0.3, 0.3], 200)
    edges, pairs = release_of("tmf", graph, 2).edges, pair_count(graph.nodes)
    true = adjacency(graph.edges, graph.nodes)[edges[:, 0], edges[:, 1]].sum()
    rates = (len(edges) - true) / (pairs - len(graph.edges)), true / len(graph.edges)
    stated = tmf.chances(1_900_000, pairs, len(graph.edges))
    assert rates == pytest.approx(list(map(float, stated)), rel=0.04)


class Replay:
    """Records PrivGraph's draws on one graph, then forces them on another and adds up the loss."""

    def __init__(self, monkeypatch):
        self.draws, self.recorded, self.keys, self.loss = [], None, set(), 0.0
        replay = self

        class Choice(ExponentialChoice):
            def __init__(self, epsilon, greatest):
                super().__init__(epsilon, greatest)
                self.epsilon = epsilon

            def pick(self, scores, word):
                return replay.force(scores, super().pick(scores, word), self.epsilon / UNIT)

        monkeypatch.setattr(privgraph, "add_noise", self.add_noise)
        monkeypatch.setattr(privgraph, "ExponentialChoice", Choice)

    def add_noise(self, counts, epsilon, coins, sensitivity=1):
        self.keys.add(coins.key)
        noisy = add_noise(counts, epsilon, coins, sensitivity)
        return self.force(counts, noisy, epsilon / sensitivity / UNIT)

    def force(self, private, drawn, loss_a_unit):
        if self.recorded is None:
            self.draws.append((private, drawn))
            return drawn
        before, drawn = next(self.recorded)
        self.loss += loss_a_unit * np.abs(private - before).sum()
        return drawn


def test_privgraph_reads_an_edge_only_through_mechanisms_that_sum_to_epsilon(monkeypatch):
    replay = Replay(monkeypatch)
    release = release_of("privgraph", GRAPH, 3)
    assert len(replay.keys) == 4
    for edge in range(0, len(GRAPH.edges), 40):
        replay.recorded, replay.loss = iter(replay.draws), 0.0
        neighbour = Graph(GRAPH.names, np.delete(GRAPH.edges, edge, axis=0))
        assert np.array_equal(release_of("privgraph", neighbour, 3).edges, release.edges)
        assert 2 < replay.loss <= 3


def test_privgraph_refuses_a_graph_whose_super_node_matrix_would_not_fit():
    huge = Graph(range(privgraph.MAX_NODES + 1), GRAPH.edges)
    with pytest.raises(InputError, match="at most 250,000 nodes"):
        release_of("privgraph", huge, 1)


def test_the_random_line_has_exactly_the_true_size():
    assert len(release_of("random", GRAPH, 1).edges) == len(GRAPH.edges)
