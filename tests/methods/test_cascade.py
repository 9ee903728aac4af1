"""What is particular to cascade. The contract tests tally its cost for every pair."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldp_client.core.questions import Bits, Counts
from ldp_server.graphs.edges import degrees_of
from ldp_server.protocols.cascade.clustering import count_noisy_triangles
from ldp_server.protocols.cascade.degrees import DegreeEvidence, estimate_degrees
from ldp_server.protocols.cascade.observations import Core
from simulator.files import from_networkx
from simulator.metrics import Evaluator
from simulator.social import social_graph
from tests.methods.helpers import assert_simple, finished_study, planted

SOCIAL = social_graph(1500, 0, mean_degree=20)


def scores(graph, epsilon, **options):
    edges = finished_study("cascade", graph, epsilon, **options).release.edges
    return Evaluator(graph.edges, graph.nodes).evaluate(edges, epsilon).scores


def times_covered(engine):
    """How often each pair was asked about between the degrees and the check, from either end."""
    members = np.arange(engine.study.nodes)
    distance = (members - members[:, None]) % len(members)
    covered = np.zeros(distance.shape, int)
    for past in engine.rounds[2:]:
        for question in past.plan.questions:
            if isinstance(question, Counts) and not question.sparse:
                continue
            within = (distance > 0) & (distance <= question.span(members)[:, None])
            covered += np.outer(question.asked, question.scope) & within
    return (covered + covered.T)[np.triu_indices(len(members), 1)]


@pytest.mark.parametrize("epsilon", [0.5, 2, 4])
def test_most_pairs_are_covered_and_none_twice(epsilon):
    engine = finished_study("cascade", SOCIAL, epsilon)
    kinds = {type(question) for past in engine.rounds[2:] for question in past.plan.questions}
    assert kinds == {Bits, Counts}
    assert times_covered(engine).max() == 1 and times_covered(engine).mean() > 0.5


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(60, 500), st.floats(0.3, 5), st.floats(0.05, 0.7), st.integers(0, 99))
def test_no_pair_is_covered_twice_whoever_drops_out(nodes, epsilon, dropout, seed):
    engine = finished_study("cascade", social_graph(nodes, seed), epsilon, seed, dropout)
    assert times_covered(engine).max() == 1
    assert_simple(engine.release.edges, nodes)


@pytest.mark.parametrize("cap", [3200, 4000])
def test_under_a_cap_fewer_are_listed_and_no_pair_is_covered_twice(cap):
    engine = finished_study("cascade", SOCIAL, 2, cap=cap)
    assert len(engine.rounds) < len(finished_study("cascade", SOCIAL, 2).rounds)
    assert times_covered(engine).max() == 1
    assert len(engine.release.edges) == pytest.approx(len(SOCIAL.edges), rel=0.05)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.floats(0.3, 8), st.floats(0.05, 0.7), st.integers(3200, 6000), st.integers(0, 99))
def test_no_pair_is_covered_twice_under_a_cap_whoever_drops_out(epsilon, dropout, cap, seed):
    engine = finished_study("cascade", SOCIAL, epsilon, seed, dropout, cap)
    assert times_covered(engine).max() == 1
    assert_simple(engine.release.edges, SOCIAL.nodes)


def test_more_budget_helps_until_the_graph_is_the_true_one():
    overall = [scores(SOCIAL, epsilon)["overall"] for epsilon in (0.5, 2, 8)]
    assert overall == sorted(overall, reverse=True)
    assert np.array_equal(finished_study("cascade", SOCIAL, 25).release.edges, SOCIAL.edges)


@pytest.mark.parametrize("epsilon", [1, 2, 4])
def test_a_random_graph_gains_no_structure(epsilon):
    graph = from_networkx(nx.gnm_random_graph(1500, 12_000, seed=0)).graph
    release = finished_study("cascade", graph, epsilon).release
    errors = Evaluator(graph.edges, graph.nodes).evaluate(release.edges, epsilon).scores
    assert errors["clustering"] < 0.02
    assert errors["modularity"] < 0.03
    assert not release.communities.any()


def test_communities_and_degrees_are_released_too():
    graph, blocks = planted([0.3, 0.2, 0.15, 0.1], 200)
    release = finished_study("cascade", graph, 3).release
    for block in range(4):
        found = release.communities == np.median(release.communities[blocks == block])
        assert (found == (blocks == block)).mean() > 0.97
    assert np.corrcoef(release.degrees, degrees_of(graph.edges, graph.nodes))[0, 1] > 0.8


def test_the_degree_distribution_is_recovered_from_under_the_noise():
    rng = np.random.default_rng(0)
    true = np.ceil(rng.lognormal(1.5, 1, 20_000)).astype(int)
    noisy = true + np.subtract(*rng.geometric(1 - np.exp(-0.15), (2, len(true))))
    degrees = estimate_degrees(DegreeEvidence(noisy, np.ones(len(true), bool), 0.15), rng)
    sequence = degrees.sequence(true.sum(), rng)
    assert np.abs(np.sort(sequence) - np.sort(true)).mean() < 0.05 * true.mean()
    assert np.abs(degrees.mean - true).mean() < 0.7 * np.abs(noisy - true).mean()


def test_the_count_of_triangles_is_unbiased_over_every_way_to_flip_the_bits():
    pairs, flip = np.array(list(itertools.combinations(range(4), 2))), 0.2
    truth, expected = np.array([1, 1, 1, 1, 1, 0], bool), 0.0
    for shown in map(np.array, itertools.product([False, True], repeat=6)):
        bits = Core(np.arange(4), pairs[shown], np.log(4))
        chance = np.where(shown == truth, 1 - flip, flip).prod()
        expected += chance * count_noisy_triangles(bits)[0]
    assert expected == pytest.approx(2)
