"""DPGVAE (Yang et al., IJCAI 2021): a variational autoencoder of edges, trained by DP-SGD."""

from __future__ import annotations

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Release
from simulator.central import LEARNING_DELTA
from simulator.central.parts.autoencoder import learn_and_generate


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    return learn_and_generate(setting, edges, stream, LEARNING_DELTA, adversary_weight=0)
