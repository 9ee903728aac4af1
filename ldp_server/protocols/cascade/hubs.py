"""Members who claim more contacts than a block model can fit. Only what others say of them counts.

A liar who lists everyone, or a tenth of everyone, makes such a claim. No pair of a hub is ever
reported by the hub alone, so its claim can be set against the other ends' bits.
"""

import math

import numpy as np

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.contract import History
from ldp_server.engine.variances import bit_variance
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.observations import hub_observations

_MOST_HUBS = 0.15  # of the members, so that a dense graph is not all hubs
_NOISE_DEVIATIONS = 3.0


def choose_hubs(noisy_degrees: Ints | Floats, degree_epsilon: float, flip: float) -> Ints:
    """Those whose claim is above the hub level, the noise of degrees and that of a row of bits.

    The level rises from below, so that false claims do not count toward it.
    """
    if not (nodes := len(noisy_degrees)):
        return np.zeros(0, int)
    level = max(
        float(np.quantile(noisy_degrees, 1 - _MOST_HUBS)),
        _greatest_noise(nodes, degree_epsilon),
        _NOISE_DEVIATIONS * math.sqrt(bit_variance(flip) * nodes),
    )
    while True:
        volume = max(noisy_degrees[noisy_degrees <= level].sum(), 0)
        if (higher := CONFIG.hub_level * math.sqrt(volume)) <= level:
            return np.flatnonzero(noisy_degrees > level)
        level = higher


def refuted(history: History, hubs: Ints, claims: Floats, members: int) -> Flags:
    """Which hubs have far fewer contacts among those who gave bits than their claims would give.

    Those members must be all of them, or a random sample.
    """
    found, variance, witnesses = np.zeros((3, len(hubs)))
    for seen in hub_observations(history, hubs, claims, 0):
        found[seen.labels] += seen.column_totals()
        variance[seen.labels] += seen.channel.variance * len(seen.members)
        witnesses[seen.labels] += len(seen.members)
    share, claimed = np.minimum(witnesses / members, 1), claims[hubs]
    expected = claimed * share
    error = CONFIG.refuting_deviations * np.sqrt(variance + expected * (1 - share) + 1)
    overstated = share * _greatest_noise(members, history[1][0].epsilon)
    return (found < expected / 2) & (expected - found > np.hypot(error, overstated))


def _greatest_noise(members: int, degree_epsilon: float) -> float:
    """What noise adds to any honest member's degree in about one study in forty."""
    return (math.log(members) + _NOISE_DEVIATIONS) / degree_epsilon
