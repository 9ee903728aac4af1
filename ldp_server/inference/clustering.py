"""How clustered each node should be, from the triangles that the core's bits show."""

from __future__ import annotations

import math

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.engine.variances import bit_variance
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.triangles import count_triangles, local_clustering
from ldp_server.inference.evidence import BitEvidence

# Standard deviations of the count that are put down to noise, with communities and without.
_DOUBT, _DOUBT_ALONE = 1.5, 3.0
_SLOPE = 0.28
_MOST_LIFT = 0.2  # a draft lacks the triangles that reach outside the core


def clustering_targets(edges: Ints, bits: BitEvidence, core: Ints, communities: bool) -> Floats:
    """Scale the clustering of a draft's best-connected nodes to the measured triangles.

    Nothing measures triangles outside the core. In social graphs clustering rises as degree
    falls, so it is carried down from the core along a fixed slope, but only in a graph that has
    shown communities or surplus triangles.
    """
    nodes = len(bits.cohorts)
    inside = _among(edges, core, nodes)
    drafted = count_triangles(inside, nodes)
    measured, error = count_noisy_triangles(bits, core)
    missing = max(measured - drafted, 1e-9)
    doubt = _DOUBT if communities else _DOUBT_ALONE
    missing *= max(1 - (doubt * error / missing) ** 2, 0)
    shortfall = min(1 + missing / max(drafted, 1), 5)

    degrees, clustering = degrees_of(edges, nodes), local_clustering(edges, nodes)
    top = core[: 2 * len(core) // 5]
    top = top[degrees[top] > 1]
    if not len(top) or not (communities or missing):
        return clustering
    lift = 1 + min(1 - len(inside) / len(edges), _MOST_LIFT)
    level = min(clustering[top].mean() * shortfall * lift, 0.95)
    below = np.median(degrees[top]) / np.maximum(degrees, 1)
    return np.where(below > 1, 1 - (1 - level) ** (below**_SLOPE), clustering * shortfall)


def count_noisy_triangles(bits: BitEvidence, core: Ints) -> tuple[float, float]:
    """An unbiased count of the triangles among members whose pairs all have a bit, and its
    standard error: the sum over triples of the product of their three debiased bits."""
    nodes, size, flip = len(bits.cohorts), len(core), bits.flip
    ones = _among(bits.ones, core, nodes)
    degrees = degrees_of(ones, nodes)
    by_ones = [
        math.comb(size, 3),
        len(ones) * (size - 2),
        (degrees * (degrees - 1) / 2).sum(),
        count_triangles(ones, nodes),
    ]
    total = sum(count * (-flip) ** (3 - used) for used, count in enumerate(by_ones))
    return total / (1 - 2 * flip) ** 3, math.sqrt(by_ones[0] * bit_variance(flip) ** 3)


def _among(edges: Ints, members: Ints, nodes: int) -> Ints:
    return edges[(np.bincount(members, minlength=nodes) > 0)[edges].all(axis=1)]
