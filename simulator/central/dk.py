"""DP-dK of order one (Wang and Wu 2013): a private degree series, wired by Havel-Hakimi.

All of epsilon goes to the sorted degrees, whose sensitivity is 2. The series always has n
entries, where the length of the usual histogram gives away the greatest degree.
"""

from __future__ import annotations

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.chung_lu import round_randomly
from simulator.central.generators.havel_hakimi import havel_hakimi
from simulator.central.parts.degrees import degree_sequence


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    series = degree_sequence(edges, np.zeros(setting.nodes, np.int64), setting.epsilon, stream)
    degrees = round_randomly(setting.rng.permutation(series), setting.rng)
    return Release(Guarantee(setting.loss), havel_hakimi(degrees))
