"""Games for a central method: the chosen pairs are the whole graph. Only the release is read."""

from __future__ import annotations

from functools import partial

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Release
from ldp_server.graphs.edges import adjacency, degrees_of, simple_edges
from simulator.audit.guessing import Clues, Game
from simulator.central.contract import CentralMethod

NODES = 600
RANDOM_PAIRS = 12 * NODES


def central_games(method: CentralMethod, epsilon: int, rng: np.random.Generator) -> list[Game]:
    layouts = {
        # An edge that is its ends' only one shows in their degrees.
        "lone pairs": simple_edges(*rng.permutation(NODES).reshape(2, -1)),
        # Among many edges, enough are copied to the output to measure how often.
        "random pairs": simple_edges(*rng.integers(NODES, size=(2, RANDOM_PAIRS))),
    }

    def run(pairs: Ints, present: Flags) -> Clues:
        setting = Setting(NODES, epsilon, rng.spawn(1)[0])
        return _clues(
            method.synthesise(setting, pairs[present], RandomStream(rng.bytes(32))), pairs
        )

    return [Game(name, len(pairs), partial(run, pairs)) for name, pairs in layouts.items()]


def _clues(release: Release, pairs: Ints) -> Clues:
    first, second = pairs.T
    matrix = adjacency(release.edges, NODES)
    linked = matrix.toarray()[first, second] > 0
    shared = (matrix @ matrix).toarray()[first, second]
    communities = np.zeros(NODES) if release.communities is None else release.communities
    together = communities[first] == communities[second]
    estimates = np.zeros(NODES) if release.degrees is None else release.degrees
    excesses = [
        _excess(degrees, pairs) for degrees in (degrees_of(release.edges, NODES), estimates)
    ]
    signs = np.column_stack([linked, together, np.hstack(excesses) > 0])
    values = np.column_stack([linked, together, shared, *excesses])
    return Clues(signs, values.astype(np.float32))


def _excess(degrees: Ints | Floats, pairs: Ints) -> Floats:
    """How far each end's degree is above what its chosen pairs would give it on average."""
    return (degrees - degrees_of(pairs, NODES) / 2)[pairs]
