"""Questions and sizes that several of the published protocols share."""

import numpy as np

from ldp_client.core.noise import flip_chance
from ldp_client.core.questions import Bits, Counts
from ldp_common.arrays import Flags
from ldp_server.engine.contract import Setting

# While a round's answers are gathered, each of their bytes is held this many times over.
_COPIES = 30


def everyone(nodes: int) -> Flags:
    return np.ones(nodes, bool)


def members_of(setting: Setting) -> Flags:
    """Who has joined, with a flag for each node even when all have."""
    return everyone(setting.nodes) if setting.joined is None else setting.joined


def degree_question(nodes: int, epsilon: int) -> Counts:
    """Every member's degree. Both ends count an edge, so it costs the edge twice `epsilon`."""
    return Counts(epsilon=epsilon, asked=everyone(nodes), groups=np.zeros(nodes, np.int16))


def pair_question(nodes: int, epsilon: int) -> Bits:
    """A bit for every pair, from the end that owns it, so it costs the edge `epsilon`."""
    return Bits(epsilon=epsilon, asked=everyone(nodes), scope=everyone(nodes), oriented=True)


def bits_memory(bits: float, epsilon: int) -> float:
    """The bytes needed for so many randomised bits, sent packed or as the gaps between ones."""
    return _COPIES * bits * min(1 / 8, 2 * float(flip_chance(epsilon)))
