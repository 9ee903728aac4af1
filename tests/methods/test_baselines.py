"""Each stage of a published central method does its job, on small planted graphs."""

import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.special import xlogy

from ldp_client.core.epsilon import UNIT
from ldp_server.engine.contract import Setting
from ldp_server.graphs.edges import adjacency, degrees_of
from ldp_server.graphs.pairs import pair_count
from ldp_server.graphs.triangles import count_triangles
from simulator.central import CENTRAL_METHODS, cagmdp, der, hrg, privgraph
from simulator.central.contract import Labels
from simulator.central.generators.havel_hakimi import havel_hakimi
from simulator.metrics.agreement import adjusted_rand
from tests.methods.helpers import graph_of, planted, release_of, stream

BLOCKY, BLOCKS = planted([0.3] * 4, 50, across=0.02)


def share_inside(edges, blocks=BLOCKS):
    return np.equal(*blocks[edges].T).mean()


def degree_correlation(graph, edges):
    return np.corrcoef(degrees_of(graph.edges, graph.nodes), degrees_of(edges, graph.nodes))[0, 1]


@pytest.mark.parametrize("name", ["tricycle", "cagmdp"])
def test_whether_anyone_holds_a_declared_label_does_not_decide_whether_it_is_released(name):
    graph, blocks = planted([0.3] * 2, 15)

    def shows_the_last_label(seed):
        setting = Setting(graph.nodes, UNIT // 10, np.random.default_rng(seed))
        method = CENTRAL_METHODS[name]
        return 2 in method.synthesise(setting, graph.edges, stream(seed), Labels(blocks, 3)).labels

    assert any(map(shows_the_last_label, range(8)))


def test_havel_hakimi_realises_every_small_sequence_that_has_a_graph():
    for degrees in map(np.array, itertools.combinations_with_replacement(range(6), 6)):
        found = degrees_of(havel_hakimi(degrees), 6)
        assert (found <= degrees).all()
        assert (found == degrees).all() == nx.is_graphical(degrees.tolist())


def test_havel_hakimi_breaks_ties_as_networkx_does_and_so_packs_cliques():
    assert count_triangles(havel_hakimi(np.full(40, 3)), 40) == 40


def assortativity(edges):
    ends = np.bincount(edges.ravel())[edges]
    return np.corrcoef(ends.ravel(), ends[:, ::-1].ravel())[0, 1]


@pytest.mark.parametrize(
    "graph",
    [planted([0.3, 0.04], 150, 0.002)[0], graph_of(np.arange(400)[:, None] == np.arange(400) % 8)],
    ids=["like with like", "stars"],
)
def test_dk2_keeps_the_assortativity(graph):
    edges = release_of("dk2", graph, 8).edges
    true, found = assortativity(graph.edges), assortativity(edges)
    assert abs(true) > 0.7
    assert found == pytest.approx(true, abs=0.1)
    assert len(edges) == pytest.approx(len(graph.edges), rel=0.1)


def clades(children):
    """Each fork's two sets of leaves."""

    def leaves(node):
        forks = children[node - len(children) - 1] if node > len(children) else []
        return frozenset().union(*map(leaves, forks)) or frozenset([node])

    return frozenset(frozenset(map(leaves, pair)) for pair in children.tolist())


def log_likelihood(matrix, forks):
    cells = [matrix[np.ix_(*map(list, sides))] for sides in forks]
    return sum(xlogy(c.sum(), c.mean()) + xlogy((~c).sum(), (~c).mean()) for c in cells)


def test_hrgs_chain_visits_each_dendrogram_in_proportion_to_its_likelihood():
    path, rng = np.eye(4, k=1, dtype=bool) | np.eye(4, k=-1, dtype=bool), np.random.default_rng(0)
    start = np.array([[0, 2], [1, 3], [4, 5]])
    visits = Counter(clades(hrg.run_chain(path, start, 200, rng)) for _ in range(3000))
    weights = np.exp([log_likelihood(path, forks) for forks in visits])
    assert len(visits) == 15
    assert np.divide(list(visits.values()), 3000) == pytest.approx(
        weights / weights.sum(), abs=0.02
    )


def test_hrg_improves_on_its_first_dendrogram_and_keeps_the_blocks(monkeypatch):
    real, seen = hrg._blocks, []
    monkeypatch.setattr(hrg, "_blocks", lambda tree, e: real(seen.append(tree) or tree, e))
    assert share_inside(release_of("hrg", BLOCKY, 4).edges) > 0.75
    monkeypatch.setattr(hrg, "STEPS_A_NODE", 0)
    release_of("hrg", BLOCKY, 4)
    matrix = adjacency(BLOCKY.edges, BLOCKY.nodes).toarray() > 0
    after, before = (log_likelihood(matrix, clades(tree)) for tree in seen)
    assert after > before + 100


def test_hrg_flips_each_pair_once_at_the_stated_rate():
    matrix = adjacency(BLOCKY.edges, BLOCKY.nodes).toarray() > 0
    noisy = hrg.randomised(matrix, UNIT, stream())
    assert np.array_equal(noisy, noisy.T)
    for kind in matrix, ~matrix:
        assert (noisy != matrix)[kind].mean() == pytest.approx(1 / (1 + np.e), abs=0.02)


def test_hrg_gives_one_density_to_a_subtree_that_noise_would_drown():
    balanced = np.arange(14).reshape(7, 2)
    assert [len(list(hrg._blocks(balanced, epsilon))) for epsilon in (0.1, 5, 1000)] == [1, 3, 7]


def test_privgraph_merges_super_nodes_that_share_edges():
    super_nodes = np.argsort(np.argsort(BLOCKS, kind="stable")) // 10
    merged = privgraph._merged(super_nodes, BLOCKY.edges, UNIT, stream())
    assert adjusted_rand(merged, BLOCKS) == 1


def test_privgraph_moves_nodes_toward_their_neighbours():
    rng = np.random.default_rng(0)
    blurred = np.where(rng.random(200) < 0.4, rng.integers(4, size=200), BLOCKS)
    moved = privgraph._adjusted(blurred, BLOCKY.edges, 4 * UNIT, stream(), rng)
    assert adjusted_rand(moved, BLOCKS) > 0.9


def test_privgraph_rebuilds_degrees_inside_communities_and_counts_between_them():
    edges = privgraph._rebuilt(BLOCKS, BLOCKY.edges, 10 * UNIT, stream(), np.random.default_rng(0))
    assert share_inside(edges) == pytest.approx(share_inside(BLOCKY.edges), abs=0.02)
    assert degree_correlation(BLOCKY, edges) > 0.5


def test_der_splits_a_region_at_the_border_of_its_dense_part():
    corner = np.array(list(itertools.product(range(30), range(130, 160)))).T
    region = der.Region(range(80), range(80, 160), corner)
    quarters = der._split(region, der.ExponentialChoice(UNIT), 1 << 63)
    assert max(len(quarter.edges) / quarter.cells for quarter in quarters) == 1


def test_der_makes_a_regions_quarters_add_up_to_its_own_count():
    assert der._summing_to(100, [50, 50, 30, -40]) == pytest.approx([40, 40, 20, 0])


def test_cagmdp_rebuilds_the_triangles_inside_communities_and_those_across(monkeypatch):
    graph, blocks = planted([0.6] * 20, 15, across=0.003)
    # Half of the cliques lie in one community, and the others straddle the two.
    sides = np.where(blocks < 10, blocks, np.arange(graph.nodes)) % 2
    monkeypatch.setattr(cagmdp, "private_communities", lambda *_: sides)
    true, found = (
        [count_triangles(part, graph.nodes) for part in (e, e[np.equal(*sides[e].T)])]
        for e in (graph.edges, release_of("cagmdp", graph, 1000).edges)
    )
    assert found == pytest.approx(true, rel=0.1)


def test_der_favours_true_edges_within_a_leaf():
    edges = release_of("der", BLOCKY, 12).edges
    assert adjacency(BLOCKY.edges, BLOCKY.nodes)[*edges.T].mean() > 0.5


@pytest.fixture
def dpggan():
    pytest.importorskip("torch")
    from simulator.central import dpggan

    return dpggan


@pytest.mark.parametrize("stage", [None, "_spectral_features", "edge_gradient"])
def test_the_autoencoder_needs_both_its_neighbour_sums_and_its_gradients(
    monkeypatch, dpggan, stage
):
    sums, gradient = dpggan._spectral_features, dpggan.edge_gradient
    blind = {
        "_spectral_features": lambda edges, *rest: sums(edges[:0], *rest),
        "edge_gradient": lambda vectors, edges: gradient(vectors, edges[:0]),
    }
    if stage:
        monkeypatch.setattr(dpggan, stage, blind[stage])
    assert (share_inside(release_of("dpgvae", BLOCKY, 30).edges) > 0.75) == (stage is None)


def test_the_discriminator_and_the_prior_each_change_what_is_learnt(monkeypatch, dpggan):
    plain = release_of("dpgvae", BLOCKY, 30).edges
    assert not np.array_equal(release_of("dpggan", BLOCKY, 30).edges, plain)
    monkeypatch.setattr(dpggan, "PRIOR_DEVIATION", 0.01)
    assert not np.array_equal(release_of("dpgvae", BLOCKY, 30).edges, plain)


def test_the_discriminator_alone_leads_a_generator_to_the_true_neighbourhoods(dpggan):
    torch, rng = dpggan.torch, np.random.default_rng(0)
    features = torch.eye(dpggan.WIDTH)[BLOCKS]
    sums = torch.from_numpy(adjacency(BLOCKY.edges, 200) @ features.numpy())
    adversary = dpggan.Discriminator(features, sums, degrees_of(BLOCKY.edges, 200), 1.0, rng)
    logits = torch.zeros(200, 200, requires_grad=True)
    for _ in range(40):
        logits.grad = None
        adversary.train_against(logits, torch.arange(200)).backward()
    pull, alike = -logits.grad.numpy(), BLOCKS[:, None] == BLOCKS
    assert (pull[alike] > 0).mean() > 0.9


def test_an_edges_gradient_is_that_of_its_log_likelihood_up_to_the_clip(dpggan):
    torch, edge = dpggan.torch, np.array([[0, 1]])
    for cosine in -1, 0.2, 0.9:
        vectors = torch.tensor([[1, 0], [cosine, (1 - cosine**2) ** 0.5]], requires_grad=True)
        (dpggan.SHARPNESS * vectors[0] @ vectors[1] - dpggan.OFFSET).sigmoid().log().backward()
        clipped = vectors.grad * min(dpggan.CLIP / vectors.grad.norm(), 1)
        found = dpggan.edge_gradient(vectors.detach().numpy(), edge)
        assert found == pytest.approx(clipped.numpy(), abs=1e-5)


def test_the_decoder_draws_pairs_by_their_odds_and_can_fill_a_graph(dpggan):
    rng, sides = np.random.default_rng(0), np.arange(4000) % 2
    vectors = np.array([[1, 0], [0.8, 0.6]])[sides]
    edges = dpggan._draw_edges(vectors, np.repeat(np.arange(4000), 1 + sides), 20_000, rng)
    odds = np.array([1, 4 * np.exp(-0.2 * dpggan.SHARPNESS), 4])
    shares = np.bincount(sides[edges].sum(1)) / 20_000
    assert shares == pytest.approx(odds / odds.sum(), abs=0.01)
    opposed = np.array([[1.0], [-1.0]])[sides[:30]]
    assert len(dpggan._draw_edges(opposed, np.arange(30), pair_count(30), rng)) == pair_count(30)
