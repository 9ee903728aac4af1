"""DPGGAN (Yang et al., IJCAI 2021): `dpgvae`, with a discriminator that shares its gradients."""

from __future__ import annotations

from ldp_client.arrays import Ints
from ldp_client.noise import Coins
from ldp_server.protocols.contract import Setting
from ldp_server.release import Release
from simulator.central import LEARNING_DELTA
from simulator.central.parts.autoencoder import learn_and_generate


def synthesise(setting: Setting, edges: Ints, coins: Coins) -> Release:
    return learn_and_generate(setting, edges, coins, LEARNING_DELTA, adversary_weight=0.1)
