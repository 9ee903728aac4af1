"""What every method must do. An entry in either registry is enrolled here."""

import io
import math
from dataclasses import replace

import numpy as np
import pytest

from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.epsilon import millionths
from ldp_server.engine.checks import checked_release
from ldp_server.engine.release import Guarantee
from ldp_server.protocols import PROTOCOLS
from simulator.central import CENTRAL_METHODS
from tests.methods.helpers import (
    assert_simple,
    finished_study,
    graph_of,
    planted,
    release_of,
    study_of,
    with_hub,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

METHODS = [*PROTOCOLS, *CENTRAL_METHODS]
KEEP_NOTHING = {"jian", "privdpr", "privcom"}  # as published
BLIND_TO_COMMUNITIES = KEEP_NOTHING | {
    "dgg",
    "dk",
    "dk2",
    "kronecker",
    "tricycle",
    "node-curator",
    "random",
}
COMMUNITIES, BLOCKS = planted([0.2, 0.45, 0.8], 60)
EXTREMES = {
    "two friends": graph_of(np.ones((2, 2))),
    "two strangers": graph_of(np.zeros((2, 2))),
    "no edges": graph_of(np.zeros((45, 45))),
    "complete": graph_of(np.ones((25, 25))),
    "hub": with_hub(101),
}


def assert_valid(release, nodes):
    assert_simple(release.edges, nodes)
    checked_release(release, nodes)  # what a plug-in is held to


@pytest.mark.parametrize("epsilon", [0.001, 0.01, 1000])
@pytest.mark.parametrize("shape", EXTREMES)
@pytest.mark.parametrize("name", METHODS)
def test_extreme_input_gives_a_simple_graph(name, shape, epsilon):
    assert_valid(release_of(name, EXTREMES[shape], epsilon), EXTREMES[shape].nodes)


@pytest.mark.parametrize("name", METHODS)
def test_a_release_states_its_guarantee_and_has_about_the_true_size(name):
    release = release_of(name, COMMUNITIES, 4)
    stated = Guarantee(4)
    if entry := CENTRAL_METHODS.get(name):
        stated = Guarantee(math.inf if entry.trust == "none" else 4, entry.delta, entry.neighbours)
    assert release.guarantee == stated
    assert_valid(release, COMMUNITIES.nodes)
    if name not in KEEP_NOTHING:
        assert len(release.edges) == pytest.approx(len(COMMUNITIES.edges), rel=0.2)


@pytest.mark.parametrize("name", METHODS)
def test_the_seed_decides_the_graph(name):
    first, again, other = (release_of(name, COMMUNITIES, 2, seed).edges for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", [name for name in METHODS if name not in BLIND_TO_COMMUNITIES])
def test_planted_communities_are_found_at_a_large_epsilon(name):
    # 99% of the true edges lie inside a block, and 41% of those that keep only the degrees.
    edges = release_of(name, COMMUNITIES, 1000).edges
    assert np.equal(*BLOCKS[edges].T).mean() > 0.7


@pytest.mark.parametrize("dropout", [0.3, 1.0])
@pytest.mark.parametrize("shape", ["two friends", "hub"])
@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_study_outlives_its_dropouts(name, shape, dropout):
    graph = EXTREMES[shape]
    assert_valid(finished_study(name, graph, 2, dropout=dropout).release, graph.nodes)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_study_ends_even_if_nobody_ever_reports(name):
    engine, _ = study_of(name, COMMUNITIES, 2)
    for _ in range(PROTOCOLS[name].max_rounds + 1):
        if engine.release is None:
            engine.advance()
    assert_valid(engine.release, COMMUNITIES.nodes)


def revealed_by(engine):
    """What member `u` was asked to reveal about member `v`, counted pair by pair."""
    nodes = engine.study.nodes
    member, other = np.indices((nodes, nodes))
    ahead = (other - member) % nodes
    owns = (2 * ahead < nodes) | ((2 * ahead == nodes) & (member < other))
    revealed = np.zeros((nodes, nodes), np.int64)
    for published in engine.rounds:
        for question in decode_plan(published.encoded, nodes).questions:
            covered = question.asked[member] & question.scope[other] & (member != other)
            revealed += question.epsilon * (covered & owns if question.oriented else covered)
    return revealed


@pytest.mark.parametrize(("epsilon", "dropout"), [(0.010007, 0), (1, 0.2), (3.333333, 0), (50, 0)])
@pytest.mark.parametrize("graph", [COMMUNITIES, EXTREMES["hub"]], ids=["even", "odd"])
@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_study_keeps_to_its_budget_and_its_rounds(name, graph, epsilon, dropout):
    engine = finished_study(name, graph, epsilon, dropout=dropout)
    revealed = revealed_by(engine)
    assert millionths(epsilon) / 2 < (revealed + revealed.T).max() <= millionths(epsilon)
    assert revealed.max() <= engine.study.epsilon_device
    assert len(engine.rounds) <= PROTOCOLS[name].max_rounds


@pytest.mark.parametrize("batch_size", [7, 64])
@pytest.mark.parametrize("name", PROTOCOLS)
def test_batches_and_their_order_do_not_change_the_graph(name, batch_size):
    engine, population = study_of(name, COMMUNITIES, 2, dropout=0.1)
    batches, rng = population.batches(batch_size), np.random.default_rng(0)
    engine.advance()
    while engine.release is None:
        plan = engine.rounds[-1].plan
        for number in rng.permutation(len(batches)):
            if plan.asked[batches[number].devices.members].any():
                engine.receive(batches[number].answer(plan))
        engine.advance()
    in_one_batch = finished_study(name, COMMUNITIES, 2, dropout=0.1)
    assert np.array_equal(engine.release.edges, in_one_batch.release.edges)


def through_a_file(state):
    file = io.BytesIO()
    np.savez(file, **state)
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_study_goes_on_alike_from_state_saved_without_pickle(name):
    engine, population = study_of(name, COMMUNITIES, 2)
    (everyone,) = population.batches(COMMUNITIES.nodes)
    while engine.release is None:
        engine.seal()
        step = engine.next_step()
        assert all(isinstance(value, np.ndarray | np.generic) for value in step.state.values())
        engine.publish(replace(step, state=through_a_file(step.state)))
        if engine.release is None:
            engine.receive(everyone.answer(engine.rounds[-1].plan))
    assert np.array_equal(engine.release.edges, release_of(name, COMMUNITIES, 2).edges)
