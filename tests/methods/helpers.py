"""Small graphs, and ways to run any method on them."""

import numpy as np
import pytest

from ldp_client.core.epsilon import millionths
from ldp_client.core.noise import RandomStream
from ldp_server.engine.contract import Setting
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.protocols import PROTOCOLS
from simulator.central import CENTRAL_METHODS
from simulator.central.contract import Labels
from simulator.fleets.memory import run_in_memory
from simulator.fleets.population import Keys, Population
from simulator.graph import Graph


def graph_of(matrix):
    return Graph(list(map(str, range(len(matrix)))), np.argwhere(np.triu(matrix, 1)))


def planted(densities, size, across=0.005):
    """A graph of equal blocks with these densities, and each node's block."""
    rng = np.random.default_rng(0)
    blocks = rng.permutation(len(densities) * size) // size
    chances = np.where(blocks[:, None] == blocks, np.take(densities, blocks), across)
    return graph_of(rng.random(chances.shape) < chances), blocks


def with_hub(nodes):
    matrix = np.random.default_rng(0).random((nodes, nodes)) < 3 / nodes
    matrix[nodes // 2] = matrix[:, nodes // 2] = True
    return graph_of(matrix)


def study_of(name, graph, epsilon, seed=0, dropout=0.0, cap=0):
    protocol = PROTOCOLS[name]
    study = design_study("test", protocol, graph.nodes, millionths(epsilon), max_download=cap)
    population = Population.of(study, graph.edges, Keys.of(seed), dropout, protocol.max_rounds)
    return Engine(study, protocol, seed), population


def finished_study(name, graph, epsilon, seed=0, dropout=0.0, cap=0):
    engine, population = study_of(name, graph, epsilon, seed, dropout, cap)
    run_in_memory(engine, population)
    return engine


def release_of(name, graph, epsilon, seed=0, labels=None):
    if name in PROTOCOLS:
        return finished_study(name, graph, epsilon, seed).release
    if CENTRAL_METHODS[name].needs_learn:
        pytest.importorskip("torch")
    if not (labels is None or isinstance(labels, Labels)):
        labels = Labels(labels, int(labels.max()) + 1)
    setting = Setting(graph.nodes, millionths(epsilon), np.random.default_rng(seed))
    return CENTRAL_METHODS[name].synthesise(setting, graph.edges, stream(seed), labels)


def stream(seed=0):
    return RandomStream(Keys.of(seed).key("curator"))


def assert_simple(edges, nodes):
    assert edges.dtype.kind == "i"
    assert edges.shape[1:] == (2,)
    pairs = list(map(tuple, edges.tolist()))
    assert pairs == sorted(set(pairs))
    assert all(0 <= low < high < nodes for low, high in pairs)
