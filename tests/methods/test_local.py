"""What is particular to each published local protocol."""

import numpy as np
import pytest

from ldp_client.core.epsilon import UNIT
from ldp_common.errors import InputError
from ldp_server.engine.rounds import design_study
from ldp_server.graphs.edges import adjacency, degrees_of, rows_of
from ldp_server.graphs.louvain import louvain
from ldp_server.graphs.triangles import local_clustering
from ldp_server.protocols import PROTOCOLS, entropy
from simulator.metrics.agreement import adjusted_rand
from simulator.social import social_graph
from tests.methods.helpers import finished_study, planted, release_of, with_hub

SOCIAL = social_graph(2000, seed=0, mean_degree=20)
SMALL = social_graph(800, seed=0, mean_degree=40)


@pytest.mark.parametrize("name", ["rr", "dprr", "blink"])
def test_bits_without_noise_give_the_graph_itself(name):
    graph = with_hub(150)
    assert np.array_equal(release_of(name, graph, 1000).edges, graph.edges)


@pytest.mark.parametrize("dropout", [0, 0.2])
@pytest.mark.parametrize("name", ["ldpgen", "rr", "dgg", "dprr", "blink", "entropy"])
def test_neither_noise_nor_dropouts_bend_the_edge_count(name, dropout):
    engine = finished_study(name, SOCIAL, 1.5, dropout=dropout)
    among_joined = engine.joined[SOCIAL.edges].all(1).sum()
    assert len(engine.release.edges) == pytest.approx(among_joined, rel=0.06)


@pytest.mark.parametrize("name", ["ldpgen", "dgg"])
def test_each_node_keeps_its_own_degree(name):
    synthetic = degrees_of(release_of(name, SOCIAL, 4).edges, SOCIAL.nodes)
    assert np.corrcoef(synthetic, degrees_of(SOCIAL.edges, SOCIAL.nodes))[0, 1] > 0.9


def test_ldpgens_second_round_sharpens_the_groups_of_its_first():
    graph, blocks = planted([0.1, 0.4, 0.6], 100)
    engine = finished_study("ldpgen", graph, 3)
    first = engine.rounds[1].plan.questions[0].groups

    def purity(groups):
        table = np.histogram2d(groups, blocks, [groups.max() + 1, 3])[0]
        return table.max(1).sum() / graph.nodes

    assert purity(engine.release.communities) > purity(first) + 0.02 > 0.8


def test_ldpgens_degrees_are_as_good_as_its_first_rounds_alone():
    errors = release_of("ldpgen", SOCIAL, 4).degrees - degrees_of(SOCIAL.edges, SOCIAL.nodes)
    assert errors.var() < 2 * 1.84  # two counts, each with the noise of an epsilon of 1


def test_dgg_packs_like_degrees_into_dense_blocks():
    assert local_clustering(release_of("dgg", SOCIAL, 4).edges, SOCIAL.nodes).mean() > 0.15


@pytest.mark.parametrize("stage", ["louvain", "refinement"])
def test_entropy_finds_less_without_any_one_stage(monkeypatch, stage):
    def found():
        return np.mean([modularity_of(release_of("entropy", SMALL, 2, s)) for s in range(3)])

    def modularity_of(release):
        ends = release.communities[SMALL.edges]
        return np.equal(*ends.T).mean() - np.square(np.bincount(ends.ravel()) / ends.size).sum()

    whole = found()
    if stage == "louvain":
        monkeypatch.setattr(entropy, "louvain", lambda edges, weights, count: np.arange(count))
    else:
        monkeypatch.setattr(entropy, "REFINEMENTS", 0)
    assert found() < whole - 0.01


def test_entropy_gathers_each_node_around_a_centre_of_its_own_block():
    graph, blocks = planted([0.4] * 4, 60)
    lists = rows_of(adjacency(graph.edges, graph.nodes))
    centre_of = entropy.gather(lists, lists.sizes.astype(float), np.random.default_rng(0))
    assert len(set(centre_of)) < graph.nodes / 3
    assert np.array_equal(blocks[centre_of], blocks)


def test_ldpgen_asks_about_more_groups_when_there_is_less_noise():
    studies = [finished_study("ldpgen", SOCIAL, epsilon) for epsilon in (0.1, 2, 1000)]
    few, some, many = (len(study.rounds[1].plan.questions[0].group_sizes) for study in studies)
    assert 2 == few < some < many <= 50


def test_dprr_uploads_about_one_one_for_each_contact_whose_pair_it_owns():
    engine = finished_study("dprr", SOCIAL, 8)
    reporters = np.concatenate([answers.ones()[0] for answers in engine.rounds[1].answers])
    ones, degrees = np.bincount(reporters, minlength=2000), degrees_of(SOCIAL.edges, 2000)
    assert ones.sum() == pytest.approx(degrees.sum() / 2, rel=0.05)
    assert np.corrcoef(ones, degrees)[0, 1] > 0.9


def test_dprr_has_one_end_report_each_pair_with_nine_tenths_of_epsilon():
    engine = finished_study("dprr", SOCIAL, 2)
    assert {(q.epsilon, q.oriented) for q in engine.rounds[1].plan.questions} == {(1_800_000, True)}
    assert (engine.accountant.edge_loss(), engine.accountant.device_loss()) == (2 * UNIT, 1_900_000)


@pytest.mark.parametrize("epsilon", [3, 1000])
def test_entropy_finds_communities_even_where_no_node_is_of_high_entropy(epsilon):
    graph, blocks = planted([0.3, 0.3, 0.5, 0.8], 80)
    assert adjusted_rand(release_of("entropy", graph, epsilon).communities, blocks) > 0.95


def test_entropy_bounds_the_links_that_louvain_gets_when_flips_drown_the_graph(monkeypatch):
    links = []

    def counted(edges, weights, nodes):
        links.append(len(edges))
        return louvain(edges, weights, nodes)

    monkeypatch.setattr(entropy, "louvain", counted)
    communities = release_of("entropy", SOCIAL, 0.1).communities
    assert links[0] < 2 * entropy.LINKS_A_NODE * SOCIAL.nodes
    assert communities.max() < entropy.MOST_COMMUNITIES


def test_entropy_gives_degrees_more_of_the_budget_on_a_larger_roster():
    small, large = (finished_study("entropy", graph, 8) for graph in (with_hub(50), SOCIAL))
    assert small.rounds[0].plan.questions[0].epsilon < large.rounds[0].plan.questions[0].epsilon
    assert small.accountant.edge_loss() == large.accountant.edge_loss() == 8 * UNIT


@pytest.mark.parametrize(("epsilon", "dropout"), [(1, 0), (4, 0), (4, 0.3)])
def test_blink_releases_the_top_of_the_posterior_worked_out_pair_by_pair(epsilon, dropout):
    graph, _ = planted([0.1, 0.3, 0.8], 300, across=0.02)
    engine = finished_study("blink", graph, epsilon, dropout=dropout)
    bits, degrees = engine.rounds[0].answers[1], engine.release.degrees.clip(1, graph.nodes - 2)
    odds, others = degrees / np.sqrt(degrees.sum()), 1 - np.eye(graph.nodes)
    for _ in range(25):
        odds = np.sqrt(odds * degrees / (others / (odds[:, None] + 1 / odds)).sum(1))
    said = np.outer(bits.answered, np.full(graph.nodes, -1))
    said[bits.ones()] = 1
    posterior = 1 / (1 + np.exp(-bits.epsilon * (said + said.T)) / np.outer(odds, odds))
    posterior = np.triu(posterior * np.outer(bits.answered, bits.answered), 1)

    released = posterior[adjacency(engine.release.edges, graph.nodes).toarray() > 0].sum()
    count = len(engine.release.edges)
    assert count == pytest.approx(posterior.sum(), rel=0.005)
    assert released > 0.995 * np.sort(posterior, axis=None)[-count:].sum()


@pytest.mark.parametrize(
    ("name", "nodes"), [("rr", 10**7), ("entropy", 10**7), ("blink", 10**7), ("dprr", 10**11)]
)
def test_a_hopeless_size_is_refused_at_the_start(name, nodes):
    with pytest.raises(InputError, match=f"{name} would need about"):
        design_study("huge", PROTOCOLS[name], nodes, UNIT, memory=16 << 30)
