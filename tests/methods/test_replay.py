"""Central methods read the graph only through mechanisms, whose losses add up to their claim.

A method's draws are recorded on one input and forced on a neighbour. The release must not change,
and the loss of each draw follows from how far the private values under it have moved.
"""

import sys

import numpy as np
import pytest

from ldp_client.core.epsilon import UNIT
from ldp_server.engine.contract import Setting
from ldp_server.graphs.edges import simple_edges
from simulator.central import CENTRAL_METHODS, DELTA, der, hrg
from simulator.central.contract import Labels
from simulator.central.noise import (
    ExponentialChoice,
    add_gaussian_noise,
    add_noise,
    noise_multiplier,
)
from simulator.central.parts.ladder import noisy_triangles
from tests.methods.helpers import planted, stream

GRAPH, BLOCKS = planted([0.2, 0.45, 0.8], 40, across=0.02)
LABELS = np.where(np.arange(GRAPH.nodes) % 10, BLOCKS, -1)


class Replay:
    def __init__(self, monkeypatch, name, epsilon, labels=None):
        self.name, self.epsilon, self.draws, self.keys, self.recorded = name, epsilon, [], [], None
        replay, self.real_fill, self.real_randomised = self, der._fill, hrg.randomised

        class Choice(ExponentialChoice):
            def __init__(self, epsilon):
                super().__init__(epsilon)
                self.loss = epsilon / UNIT

            def pick(self, scores, word):
                drawn = super().pick(scores, word)
                return replay.force(scores, drawn, lambda old: self.loss * np.ptp(scores - old))

        stand_ins = {
            "add_noise": self.add_noise,
            "add_gaussian_noise": self.add_gaussian_noise,
            "noisy_triangles": self.noisy_triangles,
            "ExponentialChoice": Choice,
            "_fill": self.fill,
            "randomised": self.randomised,
        }
        CENTRAL_METHODS[name].load()
        for module in [m for m in sys.modules if m.startswith("simulator.central.")]:
            for mechanism in stand_ins.keys() & vars(sys.modules[module]).keys():
                monkeypatch.setattr(sys.modules[module], mechanism, stand_ins[mechanism])
        self.release = self.run(GRAPH.edges, labels)
        assert len(set(self.keys)) == len(self.keys) > 0

    def run(self, edges, labels):
        setting = Setting(GRAPH.nodes, self.epsilon * UNIT, np.random.default_rng(0))
        labels = None if labels is None else Labels(labels, 3)
        return CENTRAL_METHODS[self.name].synthesise(setting, edges, stream(), labels, labels)

    def randomised(self, matrix, epsilon, stream):
        drawn, rate = self.real_randomised(matrix, epsilon, stream), epsilon / UNIT
        return self.force(matrix, drawn, lambda old: rate * (matrix != old).sum() / 2, stream)

    def add_noise(self, counts, epsilon, stream, sensitivity=1):
        drawn, rate = add_noise(counts, epsilon, stream, sensitivity), epsilon / sensitivity / UNIT
        return self.force(counts, drawn, lambda old: rate * abs(counts - old).sum(), stream)

    def add_gaussian_noise(self, values, sensitivity, multiplier, stream):
        def shift(old):
            self.shifts.append(np.linalg.norm(values - old) / sensitivity / multiplier)
            return 0

        drawn = add_gaussian_noise(values, sensitivity, multiplier, stream)
        return self.force(values, drawn, shift, stream)

    def noisy_triangles(self, edges, nodes, epsilon, stream):
        return self.whole_cost(
            edges, noisy_triangles(edges, nodes, epsilon, stream), epsilon, stream
        )

    def fill(self, regions, count, epsilon, stream):
        edges = np.concatenate([region.edges for region in regions])
        drawn = self.real_fill(regions, count, epsilon, stream)
        return self.whole_cost(edges, drawn, epsilon, stream)

    def whole_cost(self, edges, drawn, epsilon, stream):
        return self.force(
            edges, drawn, lambda old: (len(old) != len(edges)) * epsilon / UNIT, stream
        )

    def force(self, private, drawn, loss, stream=None):
        if self.recorded is None:
            self.draws.append((private, drawn))
            self.keys += [stream.key] if stream else []
            return drawn
        before, drawn = next(self.recorded)
        self.loss += loss(before)
        return drawn

    def loss_on(self, edges, labels=None):
        self.recorded, self.loss, self.shifts = iter(self.draws), 0.0, []
        release = self.run(edges, labels)
        for part in "edges", "communities", "degrees", "labels":
            assert np.array_equal(getattr(release, part), getattr(self.release, part))
        return self.loss


def neighbours(count):
    for edge in range(0, len(GRAPH.edges), len(GRAPH.edges) // count + 1):
        yield np.delete(GRAPH.edges, edge, axis=0)


@pytest.mark.parametrize(
    ("name", "epsilon"),
    [(name, 3) for name in ["privgraph", "der", "tricycle", "cagmdp", "dk", "dk2", "hrg"]]
    + [("kronecker", 3), ("der", 60), ("cagmdp", 12)],
)
def test_an_edge_costs_at_most_epsilon(monkeypatch, name, epsilon):
    replay = Replay(monkeypatch, name, epsilon)
    worst = max(replay.loss_on(edges) for edges in neighbours(8))
    assert 0.8 * epsilon < worst <= epsilon + 1e-9


@pytest.mark.parametrize("name", ["tricycle", "cagmdp"])
def test_with_labels_an_edge_or_a_label_costs_at_most_epsilon(monkeypatch, name):
    replay = Replay(monkeypatch, name, 3, LABELS)
    assert max(replay.loss_on(edges, LABELS) for edges in neighbours(6)) <= 3
    # The histogram and the mixing get half of tricycle's budget, and a quarter of cagmdp's.
    for node in range(0, GRAPH.nodes, 15):
        changed = np.where(np.arange(GRAPH.nodes) == node, (LABELS + 1) % 3, LABELS)
        assert 0 < replay.loss_on(GRAPH.edges, changed) <= (1.5 if name == "tricycle" else 0.75)


def gaussian_share(replay, epsilon):
    """The Gaussian releases compose to one, whose shift is given as a share of what is allowed."""
    return np.linalg.norm(replay.shifts) * noise_multiplier(round(epsilon * UNIT), DELTA, 1)


@pytest.mark.parametrize("name", ["dpgvae", "dpggan"])
def test_an_edge_moves_the_sums_and_gradients_no_more_than_is_accounted_for(monkeypatch, name):
    pytest.importorskip("torch")
    replay = Replay(monkeypatch, name, 3)
    for edges in neighbours(2):
        assert replay.loss_on(edges) == pytest.approx(0.3)
        assert 0.89 < gaussian_share(replay, 2.7) <= 1 + 1e-9


def rewritten(count):
    """Graphs in which one person knows nobody, everybody, or others than before."""
    for person in range(count):
        rest = GRAPH.edges[(person != GRAPH.edges).all(1)]
        for contacts in (
            np.arange(0),
            np.arange(GRAPH.nodes),
            np.flatnonzero(BLOCKS[person] != BLOCKS),
        ):
            star = np.column_stack([np.full(len(contacts), person), contacts])
            yield simple_edges(*np.vstack([rest, star]).T)


@pytest.mark.parametrize("labels", [None, LABELS], ids=["plain", "labelled"])
def test_a_person_costs_node_curator_at_most_epsilon(monkeypatch, labels):
    replay = Replay(monkeypatch, "node-curator", 3, labels)
    assert 1 < max(replay.loss_on(edges, labels) for edges in rewritten(3)) <= 3


@pytest.mark.parametrize(("name", "pure"), [("privcom", 0.75), ("privdpr", 0)])
def test_a_person_moves_the_gaussian_releases_no_more_than_is_accounted_for(
    monkeypatch, name, pure
):
    if name == "privdpr":
        pytest.importorskip("torch")
    replay = Replay(monkeypatch, name, 3)
    for edges in rewritten(1):
        assert replay.loss_on(edges) <= pure
        assert 0 < gaussian_share(replay, 3 - pure) <= 1
