"""The reference line for no structure: a uniformly random graph with the true edge count."""

from __future__ import annotations

import math

import numpy as np

from ldp_client.arrays import Ints
from ldp_client.noise import Coins
from ldp_server.graphs.pairs import numbered_pairs, pair_count
from ldp_server.protocols.contract import Setting
from ldp_server.release import Guarantee, Release


def synthesise(setting: Setting, edges: Ints, coins: Coins) -> Release:
    numbers = setting.rng.choice(pair_count(setting.nodes), len(edges), replace=False)
    return Release(Guarantee(math.inf), numbered_pairs(np.sort(numbers), setting.nodes))
