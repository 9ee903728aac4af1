"""A private degree sequence that does not say whose degree is whose (Hay et al. 2009)."""

import numpy as np
from scipy.optimize import isotonic_regression

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import degrees_of
from ldp_server.protocols.estimates import possible_degrees
from simulator.central.noise import add_noise


def degree_sequence(edges: Ints, groups: Ints, epsilon: int, stream: RandomStream) -> Floats:
    """Each public group's degrees in ascending order, one group after another.

    An edge raises two degrees by one. Raising a value by one raises one entry of the sorted
    sequence by one, so the sensitivity is 2. The rest is isotonic regression on the noisy values.
    """
    degrees = degrees_of(edges, len(groups))
    noisy = add_noise(degrees[np.lexsort([degrees, groups])], epsilon, stream, sensitivity=2)
    parts = np.split(noisy, np.bincount(groups).cumsum()[:-1])
    return possible_degrees(np.concatenate([isotonic_regression(part).x for part in parts]))


def dealt(groups: Ints, rng: np.random.Generator) -> Ints:
    """For each node, a random place of its own in its group's part of a degree sequence.

    Public code keeps the nodes in the order of their true degrees, which leaks that order.
    """
    return np.argsort(np.lexsort([rng.random(len(groups)), groups]))
