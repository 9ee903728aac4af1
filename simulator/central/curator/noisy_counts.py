"""Findings from direct counts alone, for budgets at which single edges cannot be made out."""

import math

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.block_model import BlockModel, Hubs, Tiers
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.wiring import ends_between
from ldp_server.protocols.cascade.degrees import DegreeEvidence, estimate_degrees
from ldp_server.protocols.cascade.findings import Findings
from ldp_server.protocols.cascade.hubs import choose_hubs
from simulator.central.corrections import degree_tiers, hub_following, without_hubs
from simulator.central.curator.assignment import SequentialAssignment
from simulator.central.curator.calibration import calibrated_mixing
from simulator.central.noise import add_noise

_DEGREE_SHARE = 1.0
_MOST_FOR_DEGREES = 0.35
_TABLE_SHARE = 0.03
_COMMUNITIES = 1.1
_FEWEST_COMMUNITIES = 5  # fewer could not hold the modularity of a sparse social graph


def count_findings(
    setting: Setting, edges: Ints, mean_degree: float, stream: RandomStream
) -> Findings:
    """`setting.epsilon`-private, if `mean_degree` is public.

    Every edge pays for degrees. An edge of a hub spends the rest on one count of that hub's
    following. Any other spends it on one placement and on one cell in each of two tables.
    """
    nodes, epsilon, rng = setting.nodes, setting.epsilon, setting.rng
    signal = math.sqrt(setting.loss * mean_degree)
    per_end = max(int(min(_DEGREE_SHARE / signal, _MOST_FOR_DEGREES) * epsilon / 2), 1)
    rest, per_table = epsilon - 2 * per_end, int(_TABLE_SHARE * epsilon)

    noisy = add_noise(degrees_of(edges, nodes), 2 * per_end, stream.substream(0), sensitivity=2)
    estimates = estimate_degrees(DegreeEvidence(noisy, np.ones(nodes, bool), per_end / UNIT), rng)
    degrees, ranking = (
        estimates.sequence(mean_degree * nodes, rng),
        np.lexsort([rng.random(nodes), -noisy]),
    )
    hubs, tiers = choose_hubs(noisy, per_end / UNIT, flip=0), degree_tiers(degrees)

    count = max(round(_COMMUNITIES * signal), _FEWEST_COMMUNITIES)
    shape = count, int(tiers.max()) + 1
    weights = estimates.mean + 1e-6
    weights[hubs] = 1e-6
    assignment = SequentialAssignment(ranking, weights, count, rest - 2 * per_table)
    plain = without_hubs(edges, hubs)
    communities = assignment.place(plain, stream.substream(1))
    by_community = noisy_ends(plain, communities, count, per_table, stream.substream(2))
    by_tier = noisy_ends(plain, tiers, shape[1], per_table, stream.substream(3))
    blocks = np.ravel_multi_index((communities, tiers), shape)
    following = _noisy_following(edges, hubs, blocks, shape, rest, stream.substream(4))

    sizes = np.maximum(np.bincount(blocks, minlength=math.prod(shape)), 1)
    hub_chances = np.minimum(following.reshape(len(hubs), len(sizes)) / sizes, 0.99)
    communities[hubs] = following.sum(axis=2).argmax(axis=1)
    blocks = np.ravel_multi_index((communities, tiers), shape)
    free = np.maximum(degrees - np.rint(hub_chances.sum(axis=0)).astype(int)[blocks], 0)
    free[hubs] = 0

    mixing, found = calibrated_mixing(assignment, by_community, per_table, communities, free, rng)
    variance = 2 * (UNIT / per_table) ** 2 * (1 + 3 * np.eye(shape[1]))
    hub_odds = Hubs.of(hubs, hub_chances, blocks, degrees)
    model = BlockModel(
        degrees, communities, mixing, hub_odds, Tiers(tiers, by_tier.astype(float), variance)
    )
    estimated = np.where(found, communities, 0), estimates.mean
    return Findings(model, [], Release(Guarantee(setting.loss), np.zeros((0, 2), int), *estimated))


def noisy_ends(edges: Ints, classes: Ints, count: int, epsilon: int, stream: RandomStream) -> Ints:
    """`ends_between` public classes. An edge lies in one cell of the upper triangle."""
    once = np.triu(ends_between(edges, classes, count)) // (1 + np.eye(count, dtype=int))
    noisy = np.triu(add_noise(once, epsilon, stream))
    return noisy + noisy.T


def _noisy_following(
    edges: Ints,
    hubs: Ints,
    blocks: Ints,
    shape: tuple[int, int],
    epsilon: int,
    stream: RandomStream,
) -> Floats:
    """Each hub's contacts by community and tier, other hubs aside. An edge lies in one cell."""
    exact = hub_following(edges, blocks, math.prod(shape), hubs)
    noisy = add_noise(exact, epsilon, stream).reshape(-1, *shape)
    variance = 2 * shape[1] * (UNIT / epsilon) ** 2
    # A few false links shorten every path, so a total that noise explains is dropped.
    totals = np.maximum(noisy.sum(axis=2, keepdims=True), 1e-9)
    totals = np.maximum(totals - 2 * variance / totals, 0)
    shares = np.maximum(noisy, 0.1)
    return totals * shares / shares.sum(axis=2, keepdims=True)
