"""Games for a central method. Each coin decides one secret, and only the release is read.

A secret is one edge or, for a node-level method, all of one person's edges.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.attributes import PLAIN, Attributes
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Neighbours, Release
from ldp_server.graphs.edges import adjacency, degrees_of, simple_edges
from simulator.audit.guessing import Clues, Game
from simulator.central.contract import CentralMethod

NODES = 600
RANDOM_PAIRS = 12 * NODES
PEOPLE = 100  # in a node-level game, which has few secrets a run and so needs many runs


def central_games(
    method: CentralMethod, epsilon: int, rng: np.random.Generator, attributes: Attributes = PLAIN
) -> list[Game]:
    def release_of(edges: Ints, nodes: int) -> Release:
        setting = Setting(nodes, epsilon, rng.spawn(1)[0], attributes=attributes)
        return method.synthesise(setting, edges, RandomStream(rng.bytes(32)))

    if method.neighbours is Neighbours.PERSON:
        return _person_games(release_of, rng)
    return _edge_games(release_of, rng, attributes.items)


def _edge_games(
    release_of: Callable[[Ints, int], Release], rng: np.random.Generator, items: Flags | None
) -> list[Game]:
    layouts = {
        # An edge that is its ends' only one shows in their degrees.
        "lone pairs": simple_edges(*rng.permutation(NODES).reshape(2, -1)),
        # Among many edges, enough are copied to the output to measure how often.
        "random pairs": simple_edges(*rng.integers(NODES, size=(2, RANDOM_PAIRS))),
    }
    if items is not None:
        layouts = {name: pairs[np.not_equal(*items[pairs].T)] for name, pairs in layouts.items()}

    def run(pairs: Ints, present: Flags) -> Clues:
        return _edge_clues(release_of(pairs[present], NODES), pairs)

    return [Game(name, len(pairs), partial(run, pairs)) for name, pairs in layouts.items()]


def _edge_clues(release: Release, pairs: Ints) -> Clues:
    first, second = pairs.T
    matrix = adjacency(release.edges, NODES)
    linked = matrix.toarray()[first, second] > 0
    shared = (matrix @ matrix).toarray()[first, second]
    communities = np.zeros(NODES) if release.communities is None else release.communities
    together = communities[first] == communities[second]
    # How far each end's degree is above what its chosen pairs would give it on average.
    usual = degrees_of(pairs, NODES) / 2
    excess = np.hstack([(row - usual)[pairs] for row in _degrees(release, NODES)])
    signs = np.column_stack([linked, together, excess > 0])
    values = np.column_stack([linked, together, shared, excess])
    return Clues(signs, values.astype(np.float32))


def _person_games(
    release_of: Callable[[Ints, int], Release], rng: np.random.Generator
) -> list[Game]:
    """The chosen people know everyone else, or nobody. No two of them are ever linked."""
    order = rng.permutation(PEOPLE)
    ring = np.column_stack([order[1:], np.roll(order[1:], 1)])
    layouts = {
        # Many secrets a run find a leak that names the person.
        "many people": (PEOPLE // 2, ring[:0]),
        # One secret a run finds a leak in the totals: the edges, or the greatest degree.
        "one hub": (1, ring[:0]),
        "one hub on a ring": (1, ring),
    }

    def run(chosen: int, background: Ints, present: Flags) -> Clues:
        stars = np.reshape(np.meshgrid(order[:chosen][present], order[chosen:]), (2, -1))
        release = release_of(simple_edges(*np.hstack([stars, background.T])), PEOPLE)
        degrees = _degrees(release, PEOPLE)
        own = degrees[:, order[:chosen]].T
        totals = np.broadcast_to([*degrees.mean(1), *degrees.max(1)], (chosen, 4))
        signs = np.hstack([own > np.median(degrees, axis=1), own > 0, totals > PEOPLE / 4])
        return Clues(signs, np.hstack([own, totals]))

    return [Game(name, layout[0], partial(run, *layout)) for name, layout in layouts.items()]


def _degrees(release: Release, nodes: int) -> Floats:
    """Two rows: the degrees in the synthetic graph, and the released estimates."""
    estimates = np.zeros(nodes) if release.degrees is None else release.degrees
    return np.array([degrees_of(release.edges, nodes), estimates], float)
