"""cascade's study on most of the budget, and direct counts of what it estimates worst.

docs/curator.md gives the privacy argument.
"""

from __future__ import annotations

from dataclasses import replace

from ldp_client.arrays import Ints
from ldp_client.noise import Coins
from ldp_server.inference.realisation import realise
from ldp_server.protocols.contract import Setting
from ldp_server.release import Guarantee, Release
from simulator.central.curator.clustering import measure_clustering
from simulator.central.curator.investigation import investigate


def synthesise(setting: Setting, edges: Ints, coins: Coins) -> Release:
    share = setting.epsilon // 20
    findings = investigate(
        replace(setting, epsilon=setting.epsilon - share), edges, coins.stream(0)
    )
    clustering = measure_clustering(edges, findings.summary.degrees, share, coins.stream(1))
    synthetic = realise(replace(findings, clustering=clustering), setting.rng)
    return Release(
        Guarantee(setting.loss), synthetic, findings.summary.communities, findings.degrees
    )
