"""A stochastic Kronecker graph fitted to private moments (Mir and Wright 2012).

Half of epsilon goes to the sorted degrees, from which the edges and the two- and three-stars
are worked out. The other half goes to the triangles, by the ladder, which needs no delta.
"""

import numpy as np
from scipy.special import binom

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from simulator.central.generators.kronecker import fit_initiator, kronecker
from simulator.central.parts.degrees import degree_sequence
from simulator.central.parts.ladder import noisy_triangles


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes, half = setting.nodes, setting.epsilon // 2
    degrees = degree_sequence(edges, np.zeros(nodes, np.int64), half, stream.substream(0))
    stars = [binom(degrees[degrees > arms - 1], arms).sum() for arms in (2, 3)]
    triangles = noisy_triangles(edges, nodes, half, stream.substream(1))
    initiator = fit_initiator(np.array([degrees.sum() / 2, *stars, triangles]), nodes)
    return Release(Guarantee(setting.loss), kronecker(initiator, nodes, setting.rng))
