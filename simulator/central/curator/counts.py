"""Counts by block and by hub, in the form that cascade's generator takes."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.wiring import ends_between
from ldp_server.inference.evidence import BitEvidence, CountEvidence, Evidence, HubEvidence
from ldp_server.inference.realisation import Findings
from ldp_server.inference.summary import Summary

TIER_CUTS = np.array([0.3, 0.6, 0.85])  # shares of the ends of edges, by rising degree


def degree_tiers(degrees: Ints) -> Ints:
    """Splitting communities by these lets the mixing between blocks hold assortativity too."""
    cuts = np.searchsorted(np.bincount(degrees, degrees).cumsum(), TIER_CUTS * degrees.sum())
    return np.searchsorted(np.unique(cuts), degrees)


def hubs_apart(blocks: Ints, count: int, hubs: Ints) -> Ints:
    """Classes: the `count` blocks, and then one for each hub."""
    classes = blocks.copy()
    classes[hubs] = count + np.arange(len(hubs))
    return classes


def without_hubs(edges: Ints, hubs: Ints) -> Ints:
    return edges[~np.isin(edges, hubs).any(axis=1)]


def hub_following(edges: Ints, blocks: Ints, count: int, hubs: Ints) -> Ints:
    """Each hub's contacts in each block, other hubs aside. An edge lies in at most one cell."""
    return ends_between(edges, hubs_apart(blocks, count, hubs), count + len(hubs))[count:, :count]


def findings_without_bits(summary: Summary, degrees: Floats, hubs: Ints) -> Findings:
    nodes = len(degrees)
    evidence = Evidence(
        BitEvidence.of((), nodes, 0.25),  # with no bits, any chance of a flip will do
        CountEvidence.of([], nodes, 1.0),
        HubEvidence.of([], hubs, nodes),
    )
    return Findings(summary, degrees, evidence, np.zeros(0, np.int64), np.zeros(nodes))
