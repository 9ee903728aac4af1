"""The best that we can do with a curator: find structure, draft a graph, and correct the draft.

    edge count   sizes the other steps, and chooses the next
    findings     from cascade's own study or, where that would see little, from noisy counts
    triangles    show how far the draft's clustering is off

The three add up to epsilon, less what any attributes take.
 docs/curator.md gives the privacy argument.
"""

from dataclasses import replace

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Release
from ldp_server.generators.block_model import sample_graph
from ldp_server.graphs.edges import simple_edges
from ldp_server.graphs.pairs import pair_count
from ldp_server.graphs.triangles import local_clustering
from ldp_server.graphs.wiring import resized
from ldp_server.protocols.cascade.attributes import release_of
from simulator.central.contract import Labels
from simulator.central.corrections import add_triangles
from simulator.central.curator.attributes import arc_degrees, label_table, two_mode
from simulator.central.curator.clustering import clustering_gaps
from simulator.central.curator.noisy_counts import count_findings
from simulator.central.curator.study import run_study
from simulator.central.noise import add_noise

# Bits pay once epsilon reaches the first, or epsilon times the mean degree reaches the second.
_CLEAR_EPSILON = 1.75
_CLEAR_SIGNAL = 25
# Epsilon times the nodes for an edge count good to 1%, and times the edges for clustering to 0.02.
_EDGE_COUNT_NEED = 100
_TRIANGLE_NEED = 2200
_EXCESS = 0.01  # swaps only add triangles, so a draft with this much too many is drawn again


def synthesise(
    setting: Setting, edges: Ints, stream: RandomStream, labels: Labels | None = None
) -> Release:
    nodes, epsilon, rng = setting.nodes, setting.epsilon, setting.rng
    listed, edges = edges, simple_edges(*edges.T) if setting.attributes.directed else edges
    for_size = int(np.clip(_EDGE_COUNT_NEED * UNIT // nodes, epsilon // 200, epsilon // 30))
    noisy_size = add_noise(np.array([len(edges)]), for_size, stream.substream(0))[0]
    size = int(np.clip(noisy_size, 1, pair_count(nodes)))
    if setting.attributes.items is not None:
        rest = replace(setting, epsilon=epsilon - for_size)
        return replace(
            two_mode(rest, edges, size, stream.substream(1)), guarantee=setting.guarantee
        )
    for_triangles = int(np.clip(_TRIANGLE_NEED * UNIT // size, epsilon // 100, epsilon // 14))

    table, for_labels = None, 0
    if setting.attributes.label_names:
        table, for_labels = label_table(setting, edges, size, labels, stream.substream(3))
    arcs, for_arcs = None, 0
    if setting.attributes.directed:
        arcs, for_arcs = arc_degrees(setting, listed, edges, size, stream.substream(4))

    rest = replace(setting, epsilon=epsilon - for_size - for_triangles - for_labels - for_arcs)
    mean_degree = 2 * size / nodes
    if setting.loss >= min(_CLEAR_EPSILON, _CLEAR_SIGNAL / mean_degree):
        priors = [(table.groups, table.assortativity)] if table else []
        findings = run_study(rest, edges, stream.substream(1), *priors)
    else:
        findings = count_findings(rest, edges, mean_degree, stream.substream(1))

    findings = arcs.imposed_on(findings, rng) if arcs else findings
    model = findings.model
    draft = sample_graph(model, findings.clustering, rng)
    gaps = clustering_gaps(edges, draft, nodes, for_triangles, stream.substream(2))
    targets = local_clustering(draft, nodes) + gaps
    if gaps.mean() < -_EXCESS:
        draft = sample_graph(model, lambda _: targets, rng)
    elif gaps.any():
        draft = add_triangles(draft, model, targets, rng)

    # As far as noise explains the difference from the edge count, the draft's size stands.
    lacking = size - len(draft)
    lacking = round(lacking * max(1 - 2 * (UNIT / for_size) ** 2 / max(lacking**2, 1), 0))
    synthetic = resized(draft, len(draft) + lacking, model.degrees, rng)
    return release_of(setting, findings, synthetic, table, arcs)
