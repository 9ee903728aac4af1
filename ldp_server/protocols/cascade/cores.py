"""How many members give bits about each other, and whether a scaffold sorts them first."""

import math
from dataclasses import dataclass

import numpy as np

from ldp_client.core.noise import flip_chance
from ldp_common.arrays import Floats
from ldp_server.engine.variances import bit_variance
from ldp_server.protocols.cascade.config import CONFIG, Sorting

_MOST_SPARES = 1000


@dataclass(frozen=True)
class CoreDesign:
    """The first `size` members by rank form one core or, if `count` is above 1, are split into
    a scaffold and the members that it sorts into that many cores."""

    size: int
    count: int = 1


def design_cores(degrees: Floats, epsilon: int, most_named: float, sorting: Sorting) -> CoreDesign:
    """From the members' degrees in falling order. A plan can name `most_named` members.

    A row of s bits has noise of deviation sqrt(s v), where v is the variance of one bit. So bits
    show blocks only among few members with many contacts between them.
    """
    flip, sizes = float(flip_chance(epsilon)), np.arange(1, len(degrees) + 1)
    noise, volumes = np.sqrt(bit_variance(flip) * sizes), np.cumsum(degrees)
    shares = volumes / volumes[-1]
    clear = degrees >= CONFIG.core_margin * noise
    size = int(np.sum(clear & (flip * sizes**2 / 2 < CONFIG.most_false_ones)))
    smallest = min(CONFIG.smallest_core, len(degrees))
    size = max(size, smallest)
    signal = volumes * shares / sizes / noise  # the mean degree inside the core, over the noise

    top = int(np.sum(shares <= sorting.volume))
    if 2 * size < top < most_named:
        # A member of the scaffold sees only those before it: on average two thirds of its volume.
        contacts = 2 / 3 * sorting.scaffold_share * volumes[top - 1] * shares[top - 1] / top
        count = min(growable_labels(contacts, epsilon), top // 200, CONFIG.most_cores)
        # Sorting keeps some 60% of a member's contacts in its core, and shortens its row.
        sorted_signal = 0.6 * math.sqrt(count * (1 - sorting.scaffold_share)) * signal[top - 1]
        is_clear = sorted_signal > CONFIG.clear_signal
        is_small = shares[size - 1] < CONFIG.least_core_volume * (1 + is_clear)
        is_faint = 2 * signal[size - 1] < min(sorted_signal, 2.4 * CONFIG.least_signal)
        if (is_small or is_faint) and sorted_signal > CONFIG.least_signal * (2 - is_small):
            return CoreDesign(top, count)
    ahead = signal[size - 1 :]
    if ahead[0] < CONFIG.ample_signal and ahead.max() > 1.1 * ahead[0]:
        # Where degrees are alike, each further member adds more signal than noise.
        size += int(np.argmax(ahead >= min(CONFIG.ample_signal, 0.97 * ahead.max())))
    if signal[size - 1] < CONFIG.least_signal:
        # It would show nothing, and its pairs are better spent on growing spares.
        size = max(int(np.sum(shares <= CONFIG.seed_volume)), smallest)
    return CoreDesign(int(min(size, most_named)))


def spare_count(degrees: Floats, epsilon: int) -> int:
    """How many spares can grow in waves of members with these degrees, in falling order."""
    contacts = float((degrees * np.cumsum(degrees)).max(initial=0)) / float(degrees.sum() + 1e-9)
    contacts = min(contacts, float(np.median(degrees)) if len(degrees) else 0)
    return min(growable_labels(contacts, epsilon), math.isqrt(len(degrees)) // 2, _MOST_SPARES)


def growable_labels(contacts: float, epsilon: int) -> int:
    """How many labels can grow from chance, where a member has so many labelled contacts."""
    flip = float(flip_chance(epsilon))
    return int(min(CONFIG.growth_margin * contacts * (1 - 2 * flip) / flip, 1 << 20))
