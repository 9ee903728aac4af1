"""How separate the communities behind a placement are. Nothing here reads the true graph.

Misplaced nodes blur real communities, and placement finds faint ones in any graph. So it is
repeated on random graphs whose communities are ever more separate, and the results compared.
"""

import math

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.wiring import complete, ends_between
from simulator.central.curator.assignment import SequentialAssignment

# The share of edges that must stay in their community. The others fall anywhere.
_SEPARATIONS = (0.0, 0.3, 0.5, 0.7, 0.95)
_MARGIN = 2.0  # standard deviations
_SCATTER = 1.5  # a placement's modularity varies by about this over the root of the ends


def calibrated_mixing(
    assignment: SequentialAssignment,
    ends: Ints,
    epsilon: int,
    communities: Ints,
    degrees: Ints,
    rng: np.random.Generator,
) -> tuple[Floats, bool]:
    """The mixing behind `ends` between placed communities, which were counted with `epsilon`,
    and whether they show more structure than a random graph would."""
    count = assignment.count
    volumes = np.bincount(communities, degrees, count) + 1e-3
    total, noise = volumes.sum(), math.sqrt(2) * UNIT / epsilon
    neutral = np.outer(volumes, volumes) / total

    def simulate(separation: float) -> float:
        mixing = separation * np.diag(volumes) + (1 - separation) * neutral
        edges = complete(np.zeros((0, 2), np.int64), degrees, communities, mixing, rng)
        return _modularity(
            ends_between(edges, assignment.place(edges, RandomStream(rng.bytes(32))), count)
        )

    measured, by_chance = _modularity(ends), (simulate(0) + simulate(0)) / 2
    error = math.hypot(2 * math.sqrt(count) * noise / total, _SCATTER / math.sqrt(total))
    if measured <= by_chance + _MARGIN * error:
        return neutral, False
    curve = np.maximum.accumulate([by_chance, *map(simulate, _SEPARATIONS[1:])])
    separation = np.interp(measured, curve, _SEPARATIONS)

    # The table still says which communities are close, wherever it stands above its noise.
    between = (1 - measured) * neutral
    between += (np.maximum(ends, between / 20) - between) * between**2 / (between**2 + noise**2)
    np.fill_diagonal(between, 0)
    between *= min((1 - separation) * (total - neutral.trace()) / between.sum(), 1)
    return between + np.diag(np.maximum(volumes - between.sum(axis=1), neutral.diagonal())), True


def _modularity(ends: Ints) -> float:
    shares = ends / max(float(ends.sum()), 1)
    return float(np.clip(shares.trace() - np.square(shares.sum(axis=0)).sum(), 0, 0.99))
