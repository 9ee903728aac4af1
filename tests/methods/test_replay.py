"""Central methods read the graph only through mechanisms, whose losses add up to their claim.

A method's draws are recorded on one input and forced on a neighbour. The release must not change,
and the loss of each draw follows from how far the private values under it have moved.
"""

import importlib
import sys

import numpy as np
import pytest

from ldp_client.core.epsilon import UNIT
from simulator.central import LEARNING_DELTA, der
from simulator.central.noise import ExponentialChoice, add_gaussian_noise, add_noise
from simulator.central.parts.ladder import noisy_triangles
from simulator.graph import Graph
from tests.methods.helpers import planted, release_of

GRAPH, BLOCKS = planted([0.2, 0.45, 0.8], 40, across=0.02)
LABELS = np.where(np.arange(GRAPH.nodes) % 10, BLOCKS, -1)


class Replay:
    def __init__(self, monkeypatch, name, epsilon, labels=None):
        self.name, self.epsilon, self.draws, self.keys, self.recorded = name, epsilon, [], [], None
        replay, self.real_fill = self, der._fill

        class Choice(ExponentialChoice):
            def __init__(self, epsilon, greatest):
                super().__init__(epsilon, greatest)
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
        }
        importlib.import_module(f"simulator.central.{name}")
        for module in [m for m in sys.modules if m.startswith("simulator.central.")]:
            for mechanism in stand_ins.keys() & vars(sys.modules[module]).keys():
                monkeypatch.setattr(sys.modules[module], mechanism, stand_ins[mechanism])
        self.release = release_of(name, GRAPH, epsilon, labels=labels)
        assert len(set(self.keys)) == len(self.keys) > 0

    def add_noise(self, counts, epsilon, stream, sensitivity=1):
        drawn, rate = add_noise(counts, epsilon, stream, sensitivity), epsilon / sensitivity / UNIT
        return self.force(counts, drawn, lambda old: rate * abs(counts - old).sum(), stream)

    def add_gaussian_noise(self, counts, deviation, stream):
        def shift(old):
            self.shifts.append(np.linalg.norm(counts - old) / deviation)
            return 0

        return self.force(counts, add_gaussian_noise(counts, deviation, stream), shift, stream)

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
        release = release_of(self.name, Graph(GRAPH.names, edges), self.epsilon, labels=labels)
        for part in "edges", "communities", "degrees", "labels":
            assert np.array_equal(getattr(release, part), getattr(self.release, part))
        return self.loss


def neighbours(count):
    for edge in range(0, len(GRAPH.edges), len(GRAPH.edges) // count + 1):
        yield np.delete(GRAPH.edges, edge, axis=0)


@pytest.mark.parametrize(
    ("name", "epsilon"),
    [(name, 3) for name in ["privgraph", "der", "tricycle", "cagmdp", "dk", "hrg", "kronecker"]]
    + [("der", 60), ("hrg", 12)],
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


@pytest.mark.parametrize("name", ["dpgvae", "dpggan"])
def test_an_edge_moves_each_gradient_by_no_more_than_the_accountant_assumes(monkeypatch, name):
    pytest.importorskip("opacus")
    from simulator.central.parts.autoencoder import STEPS
    from simulator.central.parts.gradients import noise_multiplier

    replay = Replay(monkeypatch, name, 3)
    for edges in neighbours(2):
        assert replay.loss_on(edges) == pytest.approx(0.3)
        assert len(replay.shifts) == STEPS
        assert 0.9 < max(replay.shifts) * noise_multiplier(2.7, LEARNING_DELTA, STEPS) <= 1
