"""The reference line for no structure: a uniformly random graph with the true edge count."""

import math

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.pairs import numbered_pairs, pair_count


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    numbers = setting.rng.choice(pair_count(setting.nodes), len(edges), replace=False)
    return Release(Guarantee(math.inf), numbered_pairs(np.sort(numbers), setting.nodes))
