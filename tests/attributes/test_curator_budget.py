"""No engine counts what the curator spends on attributes, so this does."""

import networkx as nx
import pytest

import ldpgraph
from ldp_client.core.epsilon import UNIT
from simulator.central import curator
from simulator.central.curator import attributes, clustering, noisy_counts
from simulator.central.noise import add_noise

GRAPH = nx.complete_bipartite_graph(20, 20)
LABELS = {node: node % 3 for node in GRAPH}


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (GRAPH, {"public_labels": LABELS}),
        (GRAPH.to_directed(), {"labels": LABELS, "label_epsilon": 1}),
        (GRAPH, {"two_mode": True}),
    ],
)
def test_the_parts_add_up_to_epsilon_and_share_no_noise(graph, options, monkeypatch):
    charges = []

    def noised(counts, cost, stream, sensitivity=1):
        charges.append((stream.key, cost))
        return add_noise(counts, cost, stream, sensitivity)

    def studied(setting, edges, stream, *prior, run=curator.run_study):
        charges.append((stream.key, setting.epsilon))
        return run(setting, edges, stream, *prior)

    def devices(study, members, lists, key, responder=attributes.Responder):
        charges.append((key, study.epsilon_edge))
        return responder(study, members, lists, key)

    for module in curator, attributes, clustering, noisy_counts:
        monkeypatch.setattr(module, "add_noise", noised)
    monkeypatch.setattr(curator, "run_study", studied)
    monkeypatch.setattr(attributes, "Responder", devices)
    ldpgraph.synthesise(graph, 3, "curator", seed=0, **options)
    assert len(dict(charges)) == len(charges)
    assert sum(cost for _, cost in charges) == 3 * UNIT
