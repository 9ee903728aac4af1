"""Correct the clustering and the size of a draft from cascade's generator."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import adjacency, degrees_of, simple_edges
from ldp_server.graphs.triangles import raise_clustering
from ldp_server.graphs.wiring import join_components
from ldp_server.inference.realisation import Findings
from simulator.central.curator.counts import TIER_CUTS, degree_tiers, hubs_apart

_RAISES = 3
_TOP_UPS = 8


def add_triangles(
    edges: Ints, findings: Findings, targets: Floats, rng: np.random.Generator
) -> Ints:
    """Swap a draft's edges toward these clusterings, keeping its mixing and what bits show."""
    summary, bits = findings.summary, findings.evidence.bits
    classes = hubs_apart(summary.blocks, len(summary.mixing), findings.evidence.hubs.hubs)
    classes = classes * (len(TIER_CUTS) + 1) + degree_tiers(summary.degrees)
    for _ in range(_RAISES):
        edges = raise_clustering(edges, classes, targets, rng, bits.hints)
    return join_components(edges, summary.blocks, bits.ones, rng)


def resized(edges: Ints, size: int, degrees: Ints, rng: np.random.Generator) -> Ints:
    """About `size` edges. New ones close triangles, from nodes short of `degrees` first, and
    lost ones join busy nodes, so that paths keep their lengths."""
    nodes = len(degrees)
    if size < len(edges):
        busy = degrees_of(edges, nodes)[edges].min(axis=1) - 0.999
        dropped = rng.choice(len(edges), len(edges) - size, replace=False, p=busy / busy.sum())
        return np.delete(edges, dropped, axis=0)
    for _ in range(_TOP_UPS):
        if not 0 < len(edges) < size:
            break
        matrix, present = adjacency(edges, nodes), degrees_of(edges, nodes)
        need = np.maximum(degrees - present, 0) * (present > 0) + present * 0.01
        ends = starts = rng.choice(nodes, size - len(edges), p=need / need.sum())
        for _ in range(2):
            ends = matrix.indices[matrix.indptr[ends] + rng.integers(present[ends])]
        edges = simple_edges(np.append(edges[:, 0], starts), np.append(edges[:, 1], ends))
    return edges
