"""The privacy of the published central methods, and of the noise that they share."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from ldp_client.core.epsilon import UNIT
from ldp_common.errors import InputError
from ldp_server.graphs.edges import adjacency
from ldp_server.graphs.pairs import pair_count
from ldp_server.graphs.triangles import count_triangles
from simulator.central import CENTRAL_METHODS, tmf
from simulator.central.contract import Labels
from simulator.central.noise import (
    ExponentialChoice,
    add_gaussian_noise,
    add_noise,
    noise_multiplier,
)
from simulator.central.parts.ladder import ladder_noise, most_shared
from simulator.graph import Graph
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import run_method
from tests.methods.helpers import graph_of, planted, release_of, stream

GRAPH, _ = planted([0.2, 0.45, 0.8], 40)


def test_noise_has_the_two_sided_geometric_distribution_of_its_sensitivity():
    noise = add_noise(np.full((2, 1 << 16), 5), UNIT, stream(), sensitivity=2) - 5
    ratio, values = math.exp(-1 / 2), np.arange(-4, 5)
    shares = [(noise == value).mean() for value in values]
    assert shares == pytest.approx((1 - ratio) / (1 + ratio) * ratio ** abs(values), abs=0.004)
    assert abs(np.corrcoef(noise)[0, 1]) < 0.02


def test_a_choice_follows_the_exponential_of_its_scores():
    choice, scores = ExponentialChoice(UNIT // 2), np.array([4, 0, 2])
    picks = [choice.pick(scores, word) for word in range(0, 1 << 64, 1 << 52)]
    weights = np.exp(scores / 2)
    assert np.bincount(picks) / len(picks) == pytest.approx(weights / weights.sum(), abs=0.001)


def test_the_worst_score_can_still_be_chosen():
    assert ExponentialChoice(1000 * UNIT).pick(np.array([0, 5000]), 0) == 0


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


@pytest.mark.parametrize("name", [name for name, m in CENTRAL_METHODS.items() if m.max_nodes])
def test_a_graph_that_would_not_fit_is_refused(name):
    most = CENTRAL_METHODS[name].max_nodes
    with pytest.raises(InputError, match=f"{name} takes at most {most:,} nodes"):
        release_of(name, Graph(range(most + 1), GRAPH.edges), 1)


def test_too_many_labels_are_refused_only_by_a_method_that_reads_them():
    labels = Labels(np.arange(GRAPH.nodes), GRAPH.nodes)
    with pytest.raises(InputError, match="at most 64 different labels, not 120"):
        release_of("cagmdp", GRAPH, 1, labels=labels)
    assert release_of("tmf", GRAPH, 1, labels=labels).labels is None


def test_a_share_of_epsilon_that_rounds_to_nothing_is_refused():
    with pytest.raises(InputError, match="epsilon is too small"):
        add_noise(np.zeros(3), 1, stream(), sensitivity=2)


@pytest.mark.parametrize("deviation", [0.8, 3.5, 1e5])
def test_gaussian_noise_has_its_distribution(deviation):
    noise = add_gaussian_noise(np.full((2, 1 << 15), 5.3), 2, deviation / 2, stream()) - 5.3
    assert noise.std() == pytest.approx(deviation, rel=0.01)
    assert np.mean((noise / deviation) ** 4) == pytest.approx(3, abs=0.1)
    assert abs(noise.mean()) < 0.015 * deviation


@pytest.mark.parametrize("epsilon", [0.01, 1, 20])
def test_the_accountant_is_sound_and_nearly_tight_by_the_exact_gaussian_curve(epsilon):
    def exact_delta(multiplier):
        shift = math.sqrt(40) / multiplier
        tails = ndtr(np.array([shift, -shift]) / 2 - epsilon / shift)
        return tails[0] - math.exp(epsilon) * tails[1]

    multiplier = noise_multiplier(round(epsilon * UNIT), 1e-9, 40)
    assert exact_delta(multiplier) < 1e-9 < exact_delta(0.85 * multiplier)


def test_ladder_noise_falls_by_half_of_epsilon_a_rung():
    noise = np.array([ladder_noise(np.array([2, 3]), 2 * UNIT, stream(s)) for s in range(1500)])
    rungs = np.array([0, 1, 1, *np.arange(60) // 3 + 2])
    weights = np.exp(-rungs) * np.where(rungs, 2, 1)
    shares = np.bincount(abs(noise))[:9] / len(noise)
    assert shares == pytest.approx(weights[:9] / weights.sum(), abs=0.025)
    assert abs(np.sign(noise).mean()) < 0.07


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(2, 12), st.floats(0, 1), st.integers(0, 99))
def test_the_ladder_starts_from_the_most_that_one_edge_can_change(nodes, density, seed):
    graph = graph_of(np.random.default_rng(seed).random((nodes, nodes)) < density)
    matrix = adjacency(graph.edges, nodes).toarray()
    assert most_shared(graph.edges, nodes) == np.triu(matrix @ matrix, 1).max()
    assert count_triangles(graph.edges, nodes) == np.trace(matrix @ matrix @ matrix) / 6


def test_der_shares_epsilon_among_correlated_edges():
    graph = InputGraph("planted", GRAPH)
    grouped = run_method(graph, RunOptions("der", 6, seed=0, group_size=3)).release
    assert grouped.guarantee.epsilon == 2
    alone = run_method(graph, RunOptions("der", 2, seed=0)).release
    assert np.array_equal(grouped.edges, alone.edges)


@pytest.mark.parametrize(
    ("method", "size", "cause"),
    [("der", 0, "1 or more"), ("der", 2000, "at least 0.001"), ("dpgvae", 2, "delta|needs")],
)
def test_a_group_that_cannot_be_protected_is_refused(method, size, cause):
    with pytest.raises(InputError, match=cause):
        RunOptions(method, 1, group_size=size)


def test_the_random_line_has_exactly_the_true_size():
    assert len(release_of("random", GRAPH, 1).edges) == len(GRAPH.edges)
