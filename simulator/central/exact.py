"""The reference line for no privacy: cascade's generator on exact statistics.

It is told the degrees, Louvain's communities, the edges between them by degree, each hub's
following in each, and clustering by degree. It is told of no single edge.
"""

from __future__ import annotations

import math

import numpy as np

from ldp_client.arrays import Ints
from ldp_client.noise import Coins
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.louvain import louvain
from ldp_server.graphs.triangles import local_clustering
from ldp_server.graphs.wiring import ends_between
from ldp_server.inference.evidence import BitEvidence, CountEvidence, Evidence, HubEvidence
from ldp_server.inference.realisation import Findings, realise
from ldp_server.inference.summary import Summary
from ldp_server.protocols.cascade.opening import choose_hubs
from ldp_server.protocols.contract import Setting
from ldp_server.release import Guarantee, Release

_MOST_COMMUNITIES = 40  # the rest are wired as one
_TIER_CUTS = np.array([1 / 3, 2 / 3])  # shares of the ends of edges, by rising degree


def synthesise(setting: Setting, edges: Ints, coins: Coins) -> Release:
    nodes = setting.nodes
    degrees = degrees_of(edges, nodes)
    communities = louvain(edges, np.ones(len(edges)), nodes)
    hubs = choose_hubs(degrees.astype(float), np.argsort(-degrees, kind="stable"), flip=0)
    blocks = _blocks(communities, degrees)
    count = int(blocks.max()) + 1

    classes = blocks.copy()
    classes[hubs] = count + np.arange(len(hubs))
    ends = ends_between(edges, classes, count + len(hubs))
    hub_chances = np.minimum(ends[count:, :count] / np.bincount(blocks), 0.99)
    summary = Summary(degrees, blocks, ends[:count, :count].astype(float), hub_chances, communities)

    no_reports = Evidence(
        BitEvidence.of((), nodes, 0.25),
        CountEvidence.of([], nodes, 1.0),
        HubEvidence.of([], hubs, nodes),
    )
    no_core, estimates = np.zeros(0, np.int64), degrees.astype(float)
    findings = Findings(summary, estimates, no_reports, no_core, local_clustering(edges, nodes))
    return Release(Guarantee(math.inf), realise(findings, setting.rng), communities, estimates)


def _blocks(communities: Ints, degrees: Ints) -> Ints:
    """Communities split by degree, so that the mixing between blocks holds assortativity too."""
    tiers = np.searchsorted(np.bincount(degrees, degrees).cumsum(), _TIER_CUTS * degrees.sum())
    cells = np.minimum(communities, _MOST_COMMUNITIES) * (len(tiers) + 1)
    return np.unique(cells + np.searchsorted(tiers, degrees), return_inverse=True)[1]
