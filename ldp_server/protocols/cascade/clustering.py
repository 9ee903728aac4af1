"""How clustered each node should be, from the triangles that the cores' bits show."""

import math
from collections.abc import Sequence

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.engine.variances import bit_variance
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.triangles import count_triangles, local_clustering
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.observations import Core

# Standard deviations of the count that are put down to noise, with communities and without.
_DOUBT, _DOUBT_ALONE = 1.5, 2.0
_MOST_LIFT = 0.2  # a draft lacks the triangles that reach outside the core


def clustering_targets(
    edges: Ints, cores: Sequence[Core], degrees: Ints, has_communities: bool
) -> Floats:
    """Scale the clustering of a draft's best-connected nodes to the measured triangles.

    Nothing measures triangles outside the cores. In social graphs clustering rises as degree
    falls, so it is carried down from the cores along a fixed slope, but only in a graph that has
    shown communities or surplus triangles.
    """
    nodes = len(degrees)
    homes = core_numbers(cores, nodes)
    first, second = homes.astype(np.int16)[edges].T
    inside = edges[(first == second) & (first > 0)]
    drafted = count_triangles(inside, nodes)
    measured, variance = np.sum([(0, 0), *map(count_noisy_triangles, cores)], axis=0)
    missing = max(measured - drafted, 1e-9)
    doubt = _DOUBT if has_communities else _DOUBT_ALONE
    missing *= max(1 - doubt**2 * variance / missing**2, 0)
    shortfall = min(1 + missing / max(drafted, 1), 5)

    clustering, members = local_clustering(edges, nodes), np.flatnonzero(homes)
    top = members[np.argsort(-degrees[members], kind="stable")][: 2 * len(members) // 5]
    top = top[degrees[top] > 1]
    if not len(top) or not (has_communities or missing):
        return clustering
    lift = 1 + min(1 - len(inside) / max(len(edges), 1), _MOST_LIFT)
    level = min(clustering[top].mean() * shortfall * lift, 0.95)
    below = np.median(degrees[top]) / np.maximum(degrees, 1)
    carried = 1 - (1 - level) ** (below**CONFIG.clustering_slope)
    return np.where(below > 1, carried, clustering * shortfall)


def core_numbers(cores: Sequence[Core], nodes: int) -> Ints:
    """Each member's core, from 1, or 0."""
    numbers = np.zeros(nodes, np.int64)
    for number, core in enumerate(cores, 1):
        numbers[core.members] = number
    return numbers


def count_noisy_triangles(core: Core) -> tuple[float, float]:
    """An unbiased count of a core's triangles, and its variance: the sum over triples of the
    product of their three debiased bits."""
    size, flip = len(core.members), core.flip
    degrees = degrees_of(core.ones, size)
    by_ones = [
        math.comb(size, 3),
        len(core.ones) * (size - 2),
        (degrees * (degrees - 1) / 2).sum(),
        count_triangles(core.ones, size),
    ]
    total = sum(count * (-flip) ** (3 - used) for used, count in enumerate(by_ones))
    return total / (1 - 2 * flip) ** 3, by_ones[0] * bit_variance(flip) ** 3
