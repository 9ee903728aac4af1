"""A hierarchical random graph (Xiao, Chen and Tan, KDD 2014): a private tree, then its counts.

Nine tenths of epsilon go to the tree and a tenth to the edges of each branch, whose sensitivity
is 1. A pair is then linked with the density of the lowest branch that holds both.
"""

from __future__ import annotations

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Ints, Rows
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.chung_lu import join_pools, pools_of, round_randomly
from simulator.central.parts.hierarchy import noisy_branch_edges, noisy_leaves, tree_depth


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes, tenth, rng = setting.nodes, setting.epsilon // 10, setting.rng
    leaves = noisy_leaves(edges, nodes, 9 * tenth, stream.substream(0), rng)
    counts = noisy_branch_edges(edges, leaves, tenth, stream.substream(1))

    depth, ones = tree_depth(nodes), np.ones(nodes, np.int64)
    # Pool b - 1 holds the nodes of branch b.
    pools = Rows.stacked(
        [
            pools_of((leaves >> depth - level) - (1 << level), ones, 1 << level)
            for level in range(depth + 1)
        ]
    )
    branches = np.arange(1, len(counts))
    forks = branches < 1 << depth
    first, second = (np.where(forks, 2 * branches + side, branches) - 1 for side in (0, 1))
    room = pools.sizes[first] * pools.sizes[second]
    wanted = round_randomly(counts[1:].clip(max=room), rng)
    synthetic = join_pools(pools, first, second, wanted, rng)
    return Release(Guarantee(setting.loss), synthetic, np.unique(leaves, return_inverse=True)[1])
