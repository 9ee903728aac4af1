"""The reference line for no privacy: cascade's generator on exact statistics.

It is told the degrees, Louvain's communities, the edges between them by degree, each hub's
following in each, and clustering by degree. It is handed no list of edges.
"""

import math

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.block_model import BlockModel, Hubs, sample_graph
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.louvain import louvain
from ldp_server.graphs.triangles import local_clustering
from ldp_server.graphs.wiring import ends_between
from ldp_server.protocols.cascade.hubs import choose_hubs
from simulator.central.corrections import (
    add_triangles,
    degree_tiers,
    hub_following,
    without_hubs,
)

_MOST_COMMUNITIES = 500  # smaller ones are wired as one


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    degrees = degrees_of(edges, setting.nodes)
    communities, tiers = louvain(edges, np.ones(len(edges)), setting.nodes), degree_tiers(degrees)
    cells = np.minimum(communities, _MOST_COMMUNITIES) * (tiers.max() + 1) + tiers
    _, blocks, sizes = np.unique(cells, return_inverse=True, return_counts=True)

    hubs = choose_hubs(degrees, math.inf, flip=0)
    hub_chances = np.minimum(hub_following(edges, blocks, len(sizes), hubs) / sizes, 0.99)
    mixing = ends_between(without_hubs(edges, hubs), blocks, len(sizes))

    model = BlockModel(
        degrees, blocks, mixing.astype(float), Hubs.of(hubs, hub_chances, blocks, degrees)
    )
    draft = sample_graph(model, lambda _: np.zeros(setting.nodes), setting.rng)
    synthetic = add_triangles(draft, model, local_clustering(edges, setting.nodes), setting.rng)
    return Release(Guarantee(math.inf), synthetic, communities, degrees.astype(float))
