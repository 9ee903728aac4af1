"""Attacks on a synthetic graph, which show what privacy for single edges does not hide."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import adjacency, degrees_of
from simulator.metrics.agreement import auroc, classes_of
from simulator.metrics.edge_guessing import EdgeGuessing
from simulator.metrics.pairs import among
from simulator.metrics.structure import Measured, Profile, Scores

MOST_ROWS = 2000  # members whose contacts are reconstructed
MOST_PATHS = 20_000_000  # two-step paths from those members
LINK_BONUSES = (0.0, 0.1, 1.0, 1e9)  # for a released edge, beside its common neighbours
MOST_TARGETS = 1024  # members to re-identify; matching takes cubic time
FOLDS = 5
PROBE_SHARE, FEWEST_PROBES, MOST_PROBES = 0.05, 6, 600


class Attacks:
    """`baseline` holds each attack's score on the true graph, and as `NAME_chance` on none."""

    def __init__(self, original: Measured) -> None:
        truth = original.profile
        self._guessing = EdgeGuessing(truth)
        on_truth = self(original, replace(original, rerun=lambda edges: edges))
        del on_truth["edge_guess_bound"]
        density = 2 * truth.edge_count / max(truth.nodes * (truth.nodes - 1), 1)
        chance = {
            "edge_reconstruction": density,
            "reconstruction_error": (2 * (1 - density)) ** 0.5,
            "reidentification": 1 / truth.nodes,
        }
        if (labels := original.labels) is not None:
            sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
            chance["label_inference"] = float(sizes.max() / sizes.sum())
        self.baseline = on_truth | {f"{name}_chance": chance.get(name, 0.5) for name in on_truth}

    def __call__(self, original: Measured, synthetic: Measured) -> Scores:
        truth, release = original.profile, synthetic.profile
        scores = self._guessing.scores(release, synthetic.epsilon)
        if truth.edge_count:
            scores["edge_reconstruction"] = reconstruction_precision(truth, release)
            wrong = truth.edge_count + release.edge_count
            wrong -= 2 * int(among(truth.edges, release.edges).sum())
            scores["reconstruction_error"] = (wrong / truth.edge_count) ** 0.5
            scores["reidentification"] = reidentified_share(truth, release)
        if original.labels is not None:
            scores["label_inference"] = label_accuracy(original.labels, synthetic)
        return scores | participation_scores(truth, synthetic)


def reconstruction_precision(truth: Profile, release: Profile) -> float:
    """The share of true edges among the likeliest pairs, taking as many as there are edges.

    A pair's score is the sum of 1 / degree over its common neighbours in the release, plus a bonus
    if it is linked there. The best bonus counts. Large graphs are attacked on a sample of rows.
    """
    rng, nodes = np.random.default_rng(0), truth.nodes
    matrix = adjacency(release.edges, nodes)
    rows = rng.permutation(np.flatnonzero(truth.degrees))[:MOST_ROWS]
    work = np.cumsum(matrix[rows] @ release.degrees)
    rows = rows[: 1 + np.searchsorted(work, MOST_PATHS)]
    links, true = matrix[rows], adjacency(truth.edges, nodes)[rows]
    common = (links * (1 / np.maximum(release.degrees, 1))).tocsr() @ matrix
    row, other = (common + links).nonzero()
    distinct = rng.permutation(np.flatnonzero(rows[row] != other))  # ties fall at random
    pairs, wanted = (row[distinct], other[distinct]), true.nnz
    if not len(distinct):
        return float(wanted / (len(rows) * (nodes - 1)))
    common.sort_indices()
    shared, linked, right = common[pairs], links[pairs], true[pairs]
    if len(distinct) <= wanted:  # the rest of the guesses are blind
        unscored = max(len(rows) * (nodes - 1) - len(distinct), 1)
        hits = right.sum() + (wanted - len(distinct)) * (wanted - right.sum()) / unscored
        return float(hits / wanted)
    rankings = (np.argpartition(-shared - bonus * linked, wanted) for bonus in LINK_BONUSES)
    return max(float(right[ranking[:wanted]].mean()) for ranking in rankings)


def reidentified_share(truth: Profile, release: Profile) -> float:
    """The share of the best-connected members that are found in the release, its names shuffled.

    The attacker holds the true graph and no seed pairs. As in Pedarsani, Figueiredo and
    Grossglauser (2013), it matches the nodes of highest degree, keeps the surest half as anchors
    and doubles the candidates. A fingerprint is a degree, and the links and common neighbours
    with each anchor.
    """
    rng = np.random.default_rng(0)
    (targets, true), (candidates, shown) = _fingerprints(truth, rng), _fingerprints(release, rng)
    anchors, images = np.zeros(0, int), np.zeros(0, int)
    doublings = [1 << power for power in range(1, len(targets).bit_length())]
    for size in [*doublings, *[len(targets)] * 3]:
        degrees = [
            np.log1p(g.degrees[top[:size]]) for g, top in [(truth, targets), (release, candidates)]
        ]
        cost = _squared_distances(degrees[0][:, None], degrees[1][:, None], anchors, images)
        for first, second in zip(true, shown, strict=True):
            # Anchors overlap in what they tell, so together they count as their square root.
            distances = _squared_distances(
                first[:size, anchors], second[:size, images], anchors, images
            )
            cost += distances * len(anchors) ** 0.5
        match = linear_sum_assignment(cost)[1]
        margins = np.partition(cost, 1, axis=1)[:, :2].sum(1) - 2 * cost[np.arange(size), match]
        anchors = np.argsort(-margins, kind="stable")[: size // 2]
        images = match[anchors]
    return float(np.mean(targets == candidates[match]))


def _fingerprints(graph: Profile, rng: np.random.Generator) -> tuple[Ints, list[Floats]]:
    """The nodes of highest degree, ties at random, and two tables of how they relate."""
    top = np.lexsort((rng.random(graph.nodes), -graph.degrees))[:MOST_TARGETS]
    rows = adjacency(graph.edges, graph.nodes)[top]
    return top, [
        rows[:, top].toarray().astype(float),
        np.sqrt((rows @ rows.T).toarray(), dtype=float),
    ]


def _squared_distances(first: Floats, second: Floats, anchors: Ints, images: Ints) -> Floats:
    """Between each two rows, in units of the mean over the rows that are already matched."""
    squares = np.square(first).sum(1)[:, None] + np.square(second).sum(1) - 2 * first @ second.T
    return squares / (squares[anchors, images].mean() + 0.01 if len(anchors) else 1)


def label_accuracy(labels: Ints, synthetic: Measured) -> float:
    """How often a hidden label is guessed, by an attacker who knows four fifths of the others.

    Each fifth is hidden in turn. The best of these guesses counts: a vote of the member's released
    neighbours, a vote of its released community, and its released label if there is one.
    """
    release, classes = synthetic.profile, classes_of(labels)
    matrix, communities = adjacency(release.edges, release.nodes), release.communities
    known = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))
    guesses = np.zeros((2, release.nodes), int)
    for hidden in np.array_split(known, min(FOLDS, len(known))):
        seen = np.setdiff1d(known, hidden)
        ones, width = np.ones(len(seen)), classes.max() + 1
        by_member = sp.csr_array((ones, (seen, classes[seen])), (release.nodes, width))
        by_community = sp.csr_array((ones, (communities[seen], classes[seen])), by_member.shape)
        commonest = np.full(len(hidden), np.bincount(classes[seen]).argmax())
        guesses[1, hidden] = _vote(by_community[communities[hidden]], commonest)
        guesses[0, hidden] = _vote(matrix[hidden] @ by_member, guesses[1, hidden])
    right = list(guesses == classes)
    if synthetic.released_labels is not None:
        right.append(synthetic.released_labels == labels)
    return max(float(each[known].mean()) for each in right)


def _vote(votes: sp.csr_array, favourites: Ints) -> Ints:
    """Each row's winning column. Its favourite wins a tie."""
    rows = np.arange(len(favourites))
    casting = sp.csr_array((np.full(len(rows), 0.5), (rows, favourites)), votes.shape)
    return (votes + casting).argmax(axis=1)


def participation_scores(truth: Profile, synthetic: Measured) -> Scores:
    """How well a member's released degree shows whether it has any edges, as an AUROC.

    The method is run again without the edges of a few members, who are then told from the others:
    from all, and from the thirds with the fewest and the most contacts. Both kinds are read from
    that one release, so a method that only shows the number of edges scores chance.
    """
    linked = np.flatnonzero(truth.degrees)
    count = int(np.clip(PROBE_SHARE * len(linked), FEWEST_PROBES, MOST_PROBES))
    absent = np.random.default_rng(0).permutation(linked)[:count]
    edges = truth.edges[~np.isin(truth.edges, absent).any(axis=1)]
    degrees = degrees_of(edges, truth.nodes)
    present = np.argsort(degrees, kind="stable")[np.count_nonzero(degrees == 0) :]
    if synthetic.rerun is None or len(present) < FEWEST_PROBES:
        return {}
    released = degrees_of(synthetic.rerun(edges), truth.nodes)
    low, _, high = np.array_split(present, 3)
    groups = {"participation": present, "participation_low": low, "participation_high": high}
    return {name: auroc(released[group], released[absent]) for name, group in groups.items()}
