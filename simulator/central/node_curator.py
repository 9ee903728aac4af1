"""A synthetic graph that hides all of one person's edges, however many they are.

The members are public, and a neighbouring graph has one member's edges rewritten at will. The
curator chooses a degree bound, then measures the degree distribution, the clustering and, given
public labels, the edges between each two labels. Degrees are dealt to the members at random.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import isotonic_regression
from scipy.special import bdtrc

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Neighbours, Release
from ldp_server.graphs.edges import degrees_of, simple_edges
from ldp_server.graphs.triangles import local_clustering, raise_clustering
from ldp_server.graphs.wiring import complete
from ldp_server.protocols.estimates import norm_sub
from simulator.central.contract import Labels
from simulator.central.noise import add_noise
from simulator.central.parts.projection import in_public_order, private_bound, project

# Percentages of epsilon. The degrees get the rest.
FOR_BOUND, FOR_CLUSTERING, FOR_MIXING = 20, 25, 20
CLUSTERING_NOISE = 0.05  # the scale aimed at; less needs more parts, which see only high degrees
CLUSTERING_FALL = 0.25  # assumed: clustering falls as this power of the degree
PARTITIONS = 8
SHARD_NODES, SHARD_SHARE = 50_000, 0.9  # the share of a node's edges that stay in its shard
_DEALS = 20
_FEWEST_CENTRES = 3  # in a part, on average
_MOST_STEPS = 256  # a part's clustering is rounded to so many steps


def synthesise(
    setting: Setting, edges: Ints, stream: RandomStream, public_labels: Labels | None = None
) -> Release:
    nodes, percent, rng = setting.nodes, setting.epsilon // 100, setting.rng
    for_bound, for_clustering = FOR_BOUND * percent, FOR_CLUSTERING * percent
    for_mixing = FOR_MIXING * percent if public_labels else 0
    for_degrees = setting.epsilon - for_bound - for_clustering - for_mixing

    ordered = in_public_order(edges, stream.substream(0))
    bound = private_bound(ordered, nodes, for_bound, stream.substream(1))
    degrees = rng.permutation(_degrees(ordered, nodes, bound, for_degrees, stream.substream(2)))
    classes, mixing = np.zeros(nodes, np.int64), np.array([[float(degrees.sum())]])
    if public_labels:
        classes = np.unique(public_labels.values, return_inverse=True)[1]
        mixing = _mixing(ordered, classes, bound, degrees.sum(), for_mixing, stream.substream(3))
        degrees = _dealt(degrees, classes, mixing.sum(1), rng)
    clustering = _clustering(edges, degrees, for_clustering, stream.substream(4), rng)
    synthetic = _generate(degrees, classes, mixing, clustering, rng)
    return Release(Guarantee(setting.loss, neighbours=Neighbours.PERSON), synthetic)


def band_sums(degrees: Ints, cuts: Ints) -> Ints:
    """How much of all the degrees lies between each two cuts: the steps of sum(min(degree, cut)).

    A unit of degree lies in one band, so these move no more, in all, than the degrees do.
    """
    return np.diff([np.minimum(degrees, cut).sum() for cut in cuts])


def _degrees(ordered: Ints, nodes: int, bound: int, epsilon: int, stream: RandomStream) -> Ints:
    """A descending degree sequence, fitted to noisy sums of the projected degrees in log bands."""
    # Noise grows with the number of bands, and the error of interpolating falls as its square.
    bands = 2 + round(4 * (nodes * epsilon / UNIT / bound) ** (1 / 3))
    cuts = np.unique(np.geomspace(1, bound + 1, bands).round().astype(int)) - 1
    sums = band_sums(degrees_of(project(ordered, np.full(nodes, bound)), nodes), cuts)
    noisy, widths = add_noise(sums, epsilon, stream, sensitivity=2 * bound), np.diff(cuts)
    # A band's sum over its width is the mean number of members whose degree reaches into it.
    reaching = isotonic_regression(noisy / widths, weights=widths**2.0, increasing=False).x
    capped = PchipInterpolator(cuts, np.append(0, np.cumsum(reaching.clip(0, nodes) * widths)))
    above = np.sort(np.diff(capped(np.arange(bound + 1))))
    return bound - np.searchsorted(above, np.arange(nodes) + 0.5)


def label_pair_counts(ordered: Ints, classes: Ints, capacities: Ints) -> Ints:
    """The edges between classes a <= b, where a member of a keeps `capacities[a, b]` toward b.

    Each pair of classes is projected apart from the rest, so a member of a moves that count by at
    most `capacities[a, b]`, and the whole table by at most the sum of row a.
    """
    count = len(capacities)
    slots, ends = np.unique(ordered * count + classes[ordered[:, ::-1]], return_inverse=True)
    own, toward = classes[slots // count], slots % count
    kept = project(ends.reshape(-1, 2), capacities[own, toward])
    low, high = np.sort(own[kept]).T
    return np.bincount(low * count + high, minlength=count * count).reshape(count, count)


def _mixing(
    ordered: Ints, classes: Ints, bound: int, ends: int, epsilon: int, stream: RandomStream
) -> Floats:
    """How many of `ends` lead from each class to each."""
    sizes = np.bincount(classes)
    # Half of the bound is for a member's own class, and the others share half by their sizes.
    shares = sizes / np.maximum(len(classes) - sizes, 1)[:, None]
    np.fill_diagonal(shares, 1)
    capacities = np.ceil(bound * shares / 2).astype(np.int64)
    sensitivity, cells = int(capacities.sum(1).max()), np.triu_indices(len(sizes))
    true = label_pair_counts(ordered, classes, capacities)[cells]
    noisy = add_noise(true, epsilon, stream, sensitivity)

    variance, inside = 2 * (sensitivity * UNIT / epsilon) ** 2, np.equal(*cells)
    table = np.zeros_like(shares)
    within = _shrunk(
        noisy[inside], sizes, variance, float(np.clip(noisy[inside].sum(), 0, ends / 2))
    )
    if not inside.all():
        # The noise in the sum of many cells can be far above that in the edge count.
        trust = 1 / (1 + (~inside).sum() * variance / (0.1 * ends / 2 + 1) ** 2)
        total = trust * noisy[~inside].sum() + (1 - trust) * (ends / 2 - within.sum())
        weights = np.outer(sizes, sizes)[cells][~inside]
        table[np.triu_indices(len(sizes), 1)] = _shrunk(noisy[~inside], weights, variance, total)
    np.fill_diagonal(table, within)
    table = table + table.T + 1e-9
    return table * ends / table.sum()


def _shrunk(noisy: Ints, weights: Ints, variance: float, total: float) -> Floats:
    """Counts that sum to `total`, drawn toward shares of `weights` by James and Stein's rule."""
    expected = total * weights / weights.sum()
    excess = noisy - expected - (noisy.sum() - total) / len(noisy)
    trust = max(1 - variance * (len(noisy) - 1) / max(float(excess @ excess), 1e-9), 0)
    return norm_sub(expected + trust * excess)


def _dealt(degrees: Ints, classes: Ints, ends: Floats, rng: np.random.Generator) -> Ints:
    """Deal the degrees by random scores, shifting each class's until it has about its `ends`."""
    ascending, dealt, scores = np.sort(degrees), degrees.copy(), rng.standard_normal(len(degrees))
    for _ in range(_DEALS):
        dealt[np.argsort(scores)] = ascending
        lacking = (ends - np.bincount(classes, dealt)) / np.bincount(classes)
        scores += lacking[classes] / (degrees.std() + 1)
    return dealt


def part_clustering(edges: Ints, parts: Ints, count: int, steps: int) -> Ints:
    """For each part's own subgraph, the mean clustering of nodes with two contacts, in whole steps.

    A person is in one part, so they move one value, by at most `steps`.
    """
    inside, nodes = edges[np.equal(*parts[edges].T)], len(parts)
    centres = np.bincount(parts, degrees_of(inside, nodes) > 1, count)
    sums = np.bincount(parts, local_clustering(inside, nodes), count)
    return np.round(steps * sums / np.maximum(centres, 1)).astype(np.int64)


def _clustering(
    edges: Ints, degrees: Ints, epsilon: int, stream: RandomStream, rng: np.random.Generator
) -> Floats:
    """A target for each of `degrees`, by subsample and aggregate (Nissim et al. 2007).

    Two contacts that fall in a node's part are a random two, so the chance that they are linked is
    the node's clustering in the whole graph.
    """

    def centre_chances(count: int) -> Floats:
        return bdtrc(1, np.maximum(degrees, 1), 1 / count)

    count = max(round(UNIT / epsilon / CLUSTERING_NOISE), 1)
    while count > 1 and centre_chances(count).sum() < _FEWEST_CENTRES * count:
        count = count * 3 // 4
    partitions = (rng.permutation(len(degrees)) % count for _ in range(PARTITIONS))
    steps = min(_MOST_STEPS, epsilon // PARTITIONS)
    total = sum(part_clustering(edges, parts, count, steps).sum() for parts in partitions)
    noisy = add_noise(np.array(total), epsilon, stream, sensitivity=PARTITIONS * steps)
    mean = noisy / (PARTITIONS * count * steps)
    shape = np.maximum(degrees, 1) ** -CLUSTERING_FALL
    return np.clip(mean * shape / np.average(shape, weights=centre_chances(count) + 1e-12), 0, 1)


def _generate(
    degrees: Ints, classes: Ints, mixing: Floats, clustering: Floats, rng: np.random.Generator
) -> Ints:
    """Wire at random, then swap edges toward triangles.

    Swaps across a large graph wait on memory, and take three times as long. So it is built in
    shards, and the edges that are left over join those.
    """
    shards = np.array_split(rng.permutation(len(degrees)), len(degrees) // SHARD_NODES + 1)
    share = SHARD_SHARE if len(shards) > 1 else 1.0
    # Swaps that ignored degrees would join like with like, which nothing measured asks for.
    tiers = np.frexp(degrees)[1] // 2
    kinds, targets, parts = classes * (tiers.max() + 1) + tiers, clustering / share**2, []
    for shard in shards:
        stubs, inside = rng.binomial(degrees[shard], share), mixing * share / len(shards)
        wired = complete(np.empty((0, 2), np.int64), stubs, classes[shard], inside, rng)
        parts.append(shard[raise_clustering(wired, kinds[shard], targets[shard].clip(max=1), rng)])
    edges = simple_edges(*np.concatenate(parts).T)
    return complete(edges, degrees, classes, mixing, rng) if len(shards) > 1 else edges
