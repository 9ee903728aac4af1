"""The generators and estimators that the published methods share."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldp_server.generators.bter import bter
from ldp_server.generators.chung_lu import block_graph, chung_lu
from ldp_server.graphs.edges import adjacency, degrees_of
from ldp_server.graphs.pairs import numbered_pairs, pair_count, pair_numbers
from ldp_server.protocols.estimates import norm_sub
from tests.methods.helpers import assert_simple


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("nodes", [1, 2, 3, 10])
def test_pairs_are_numbered_in_the_order_of_an_edge_array(nodes):
    numbers = np.arange(pair_count(nodes))
    pairs = numbered_pairs(numbers, nodes)
    assert list(map(tuple, pairs)) == list(combinations(range(nodes), 2))
    assert np.array_equal(pair_numbers(pairs[:, 1], pairs[:, 0], nodes), numbers)


def test_pair_numbers_of_narrow_integers_do_not_overflow():
    first, second = np.array([[999_998], [999_999]], np.int32)
    assert pair_numbers(first, second, 10**6) == [pair_count(10**6) - 1]


@pytest.mark.parametrize("generate", [chung_lu, bter])
def test_nodes_get_their_degrees_on_average(generate, rng):
    wanted = rng.choice([0, 1, 5, 40], 20_000)
    edges = generate(wanted, rng)
    assert_simple(edges, len(wanted))
    got = degrees_of(edges, len(wanted))
    for degree in 0, 1, 5, 40:
        assert got[wanted == degree].mean() == pytest.approx(degree, rel=0.05)


def test_bter_closes_far_more_triangles_than_chung_lu(rng):
    degrees = rng.integers(2, 30, 2000)
    dense, loose = (adjacency(generate(degrees, rng), 2000) for generate in (bter, chung_lu))
    assert (dense @ dense * dense).sum() > 2 * (loose @ loose * loose).sum()


def test_blocks_get_the_mean_of_what_their_two_sides_expect(rng):
    labels = np.arange(600) % 3
    toward = np.array([[80.0, 2, 0], [4, 0, 0], [0, 0, 6]])[labels]
    blocks = np.sort(labels[block_graph(labels, toward, rng)]) @ [3, 1]
    expected = [8000, 600, 0, 0, 0, 0, 0, 0, 600]
    assert np.bincount(blocks) == pytest.approx(expected, rel=0.005)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-50, 50), min_size=1))
def test_norm_sub_keeps_the_sum_and_shifts_all_that_it_leaves_alike(values):
    noisy = np.array(values)
    fixed = norm_sub(noisy)
    assert fixed.min() >= 0
    assert fixed.sum() == pytest.approx(max(noisy.sum(), 0))
    shifts = (noisy - fixed)[fixed > 0]
    assert np.allclose(shifts, shifts[:1])
