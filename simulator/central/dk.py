"""DP-dK of order one (Wang and Wu 2013): a private degree series, wired by Havel-Hakimi.

All of epsilon goes to the sorted degrees, whose sensitivity is 2. The series always has n
entries, where the length of the usual histogram gives away the greatest degree.
"""

from __future__ import annotations

import numpy as np

from ldp_client.arrays import Ints
from ldp_client.noise import Coins
from ldp_server.graphs.chung_lu import round_randomly
from ldp_server.graphs.havel_hakimi import havel_hakimi
from ldp_server.protocols.contract import Setting
from ldp_server.release import Guarantee, Release
from simulator.central.parts.degrees import degree_sequence


def synthesise(setting: Setting, edges: Ints, coins: Coins) -> Release:
    series = degree_sequence(edges, np.zeros(setting.nodes, np.int64), setting.epsilon, coins)
    degrees = round_randomly(setting.rng.permutation(series), setting.rng)
    return Release(Guarantee(setting.loss), havel_hakimi(degrees))
