"""What is particular to cascade. The contract tests tally its cost for every pair."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Bits, Counts
from ldp_server.engine.contract import Setting
from ldp_server.graphs.edges import degrees_of, simple_edges
from ldp_server.protocols.cascade.config import CONFIG
from simulator.central.curator.study import run_study
from simulator.files import from_networkx
from simulator.fleets import run_fleet
from simulator.fleets.liars import with_liars
from simulator.fleets.memory import run_in_memory
from simulator.fleets.population import Keys, Population
from simulator.graph import Graph
from simulator.metrics import Evaluator
from simulator.metrics.agreement import adjusted_rand
from simulator.social import planted_graph, social_graph
from tests.methods.helpers import assert_simple, finished_study, planted, stream, study_of, with_hub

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


@settings(max_examples=4, derandomize=True, deadline=None)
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


def test_labels_that_grow_in_a_random_graph_are_not_taken_for_communities():
    rng, edges = np.random.default_rng(0), np.array(nx.gnm_random_graph(3000, 30_000, 0).edges)
    findings = run_study(Setting(3000, 2 * UNIT, rng), simple_edges(*edges.T), stream())
    assert len(findings.cores[0].members) < 100
    assert not findings.estimates.communities.any()


def test_a_large_loose_community_is_found_beside_a_small_dense_one():
    rng, blocks = np.random.default_rng(0), (np.arange(1000) >= 750) * 1
    chances = np.array([[0.04, 0.002], [0.002, 0.12]])[blocks][:, blocks]
    edges = np.argwhere(np.triu(rng.random(chances.shape) < chances, 1))
    studies = [run_study(Setting(1000, 2 * UNIT, each), edges, stream()) for each in rng.spawn(3)]
    assert min(adjusted_rand(study.estimates.communities, blocks) for study in studies) > 0.5


def test_communities_and_degrees_are_released_too():
    graph, blocks = planted([0.3, 0.2, 0.15, 0.1], 200)
    release = finished_study("cascade", graph, 3).release
    for block in range(4):
        found = release.communities == np.median(release.communities[blocks == block])
        assert (found == (blocks == block)).mean() > 0.97
    assert np.corrcoef(release.degrees, degrees_of(graph.edges, graph.nodes))[0, 1] > 0.8


def test_confidence_allows_for_communities_that_were_not_found():
    graph, blocks = planted([0.3] * 3 + [0.02] * 3, 150, across=0.001)
    confidence = finished_study("cascade", graph, 2).release.confidence
    assert confidence[blocks < 3].mean() > 0.95
    assert confidence[blocks >= 3].mean() < 0.4  # 0.56 by the posterior alone


def test_a_device_makes_few_visits():
    engine = finished_study("cascade", SOCIAL, 2)
    assert len(engine.rounds) > 16
    assert sum(past.plan.asked.sum() for past in engine.rounds) / SOCIAL.nodes < 5


def hundred_communities(rng):
    blocks = np.arange(30_000) % 100
    stubs = np.repeat(np.arange(30_000), np.ceil(rng.lognormal(2.8, 0.3, 30_000)).astype(int))
    return simple_edges(stubs, 100 * rng.integers(300, size=len(stubs)) + blocks[stubs]), blocks


def test_a_scaffold_sorts_a_large_graph_into_cores_and_its_many_communities_are_found():
    rng = np.random.default_rng(0)
    edges, blocks = hundred_communities(rng)
    findings = run_study(Setting(30_000, 4 * UNIT, rng), edges, stream())
    assert len(findings.cores) > 10
    assert adjusted_rand(findings.estimates.communities, blocks) > 0.7


def test_a_large_fleet_that_wakes_daily_finds_its_communities_in_six_days():
    edges, blocks = hundred_communities(np.random.default_rng(0))
    graph = Graph(tuple(map(str, range(len(blocks)))), edges)
    engine, _ = study_of("cascade", graph, 4)
    population = Population.of(engine.study, edges, Keys.of(0), wake_seconds=86_400)
    assert run_fleet("memory", engine, population, graph.names).study_hours <= 6 * 24
    assert adjusted_rand(engine.release.communities, blocks) > 0.75


def test_spares_grow_communities_that_no_core_shows():
    graph, blocks = planted_graph(10_000, 0, mean_degree=20)
    findings = run_study(Setting(10_000, 2 * UNIT, np.random.default_rng(0)), graph.edges, stream())
    assert len(findings.cores[0].members) < 100
    assert adjusted_rand(findings.estimates.communities, blocks) > 0.2


def test_blocks_beyond_the_groups_that_a_question_can_have_are_given_up(monkeypatch):
    monkeypatch.setattr("ldp_server.protocols.cascade.beliefs.MAX_GROUPS", 25)
    engine = finished_study("cascade", SOCIAL, 4)
    widths = [len(q.group_sizes) for past in engine.rounds[3:-1] for q in past.plan.questions]
    assert 5 < max(widths) <= 25


@pytest.mark.parametrize(
    ("density", "size", "least_ari", "most"), [(0.3, 100, 0.9, 0.01), (0.15, 150, 0.85, 0.05)]
)
def test_communities_with_no_edges_between_them_get_next_to_none(density, size, least_ari, most):
    graph, blocks = planted([density] * 6, size, across=0)
    release = finished_study("cascade", graph, 2).release
    assert adjusted_rand(release.communities, blocks) > least_ari
    assert np.not_equal(*release.communities[release.edges].T).mean() < most


def test_the_release_says_how_well_it_went():
    graph, blocks = planted([0.2, 0.1, 0.07, 0.05], 250)
    release, degrees = finished_study("cascade", graph, 2).release, degrees_of(graph.edges, 1000)
    found = release.communities
    modularity = np.equal(*found[graph.edges].T).mean()
    modularity -= np.square(np.bincount(found, degrees) / degrees.sum()).sum()
    assert 0.2 < release.modularity[1] < modularity < release.modularity[2]
    assert release.edge_count[1] < len(graph.edges) < release.edge_count[2]
    homes = np.array([np.bincount(found[blocks == block]).argmax() for block in range(4)])
    right, sure = found == homes[blocks], release.confidence > 0.9
    assert right[sure].mean() > 0.9 > right[~sure].mean()
    assert not len(release.suspects)


@pytest.mark.parametrize("liars", [0.004, 0.07])  # too few for an audit, and enough
def test_members_who_list_everyone_are_named_and_change_little(liars):
    graph, blocks = planted([0.15] * 5, 200)
    engine, honest = study_of("cascade", graph, 2)
    lists = with_liars(honest.contacts, liars, "everyone", np.random.default_rng(0))
    run_in_memory(engine, replace(honest, contacts=lists))
    assert engine.release.suspects.tolist() == np.flatnonzero(lists.sizes == 1000).tolist()
    assert adjusted_rand(engine.release.communities, blocks) > 0.7
    assert len(engine.release.edges) == pytest.approx(len(graph.edges), rel=0.06)
    assert times_covered(engine).max() == 1


def test_a_true_hub_is_believed_and_keeps_its_contacts():
    graph = with_hub(600)
    release = finished_study("cascade", graph, 3).release
    assert not len(release.suspects)
    assert degrees_of(release.edges, 600)[300] > 500


def test_a_fleet_that_wakes_daily_takes_six_days_and_covers_no_pair_twice():
    engine, _ = study_of("cascade", SOCIAL, 2)
    population = Population.of(engine.study, SOCIAL.edges, Keys.of(0), wake_seconds=86_400)
    assert run_fleet("memory", engine, population, SOCIAL.names).study_hours <= 6 * 24
    assert any(past.quota for past in engine.rounds)
    assert times_covered(engine).max() == 1
    always_on = finished_study("cascade", SOCIAL, 2).release
    assert engine.release.modularity[0] > always_on.modularity[0] - 0.15


@pytest.mark.parametrize("most", [20, 40, 60])
def test_a_study_keeps_within_the_classes_that_the_accountant_allows(monkeypatch, most):
    def study():
        engine, _ = study_of("cascade", SOCIAL, 2)
        waking = {"wake_seconds": 86_400, "missed_wakes": 0.3}
        population = Population.of(engine.study, SOCIAL.edges, Keys.of(0), **waking)
        run_fleet("memory", engine, population, SOCIAL.names)
        return engine

    monkeypatch.setattr("ldp_server.protocols.cascade.CONFIG", replace(CONFIG, check_members=600))
    assert len(study().accountant.owned) > most
    monkeypatch.setattr("ldp_client.core.accounting.MAX_CLASSES", most)
    monkeypatch.setattr("ldp_server.protocols.cascade.schedule.MAX_CLASSES", most)
    engine = study()
    assert times_covered(engine).max() == 1
    blocks = planted_graph(SOCIAL.nodes, 0, mean_degree=20)[1][engine.joined]
    assert adjusted_rand(engine.release.communities[engine.joined], blocks) > 0.05  # 0 by chance
