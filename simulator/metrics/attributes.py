"""What a copy keeps of labels, direction and two sides. Each gives no scores without its input."""

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import edge_keys
from simulator.metrics.agreement import adjusted_rand, classes_of, hellinger, relative_distance
from simulator.metrics.structure import DAMPING, TOLERANCE, Measured, Scores, ranking_score


def label_scores(original: Measured, synthetic: Measured) -> Scores:
    """A release with labels of its own is scored by those, and any other by the true ones."""
    if original.labels is None or synthetic.labels is None:
        return {}
    true, shown = classes_of(np.stack([original.labels, synthetic.labels]))
    true_edges, edges, known = original.profile.edges, synthetic.profile.edges, shown >= 0
    scores = {
        "label_ari": adjusted_rand(shown[known], synthetic.profile.communities[known]),
        "homophily": homophily(edges, shown),
        "homophily_error": abs(homophily(edges, shown) - homophily(true_edges, true)),
        "label_mixing": mixing_distance(true_edges, true, edges, shown),
    }
    if synthetic.released_labels is not None:
        scores["label_shares"] = hellinger(true[true >= 0], shown[known])
    return scores


def direction_scores(original: Measured, synthetic: Measured) -> Scores:
    if original.arcs is None or synthetic.arcs is None:
        return {}
    nodes, both = original.profile.nodes, (original.arcs, synthetic.arcs)
    true, shown = map(reciprocity, both)
    return {
        "out_degree": relative_distance(*(np.bincount(a[:, 0], minlength=nodes) for a in both)),
        "in_degree": relative_distance(*(np.bincount(a[:, 1], minlength=nodes) for a in both)),
        "reciprocity": shown,
        "reciprocity_error": abs(shown - true),
        "directed_ndcg": ranking_score(*(directed_pagerank(arcs, nodes) for arcs in both)),
    }


def side_scores(original: Measured, synthetic: Measured) -> Scores:
    if (sides := original.sides) is None:
        return {}
    true, shown = original.profile.degrees, synthetic.profile.degrees
    return {"inside_side": homophily(synthetic.profile.edges, sides)} | {
        name: relative_distance(true[sides == side], shown[sides == side])
        for side, name in enumerate(["first_side_degree", "second_side_degree"])
        if (sides == side).any()
    }


def homophily(edges: Ints, labels: Ints) -> float:
    """The share of edges that join equal labels, among those whose ends both have one."""
    ends = _label_pairs(edges, labels)
    return float(np.equal(*ends.T).mean()) if len(ends) else 0.0


def mixing_distance(true_edges: Ints, true_labels: Ints, edges: Ints, labels: Ints) -> float:
    """The Hellinger distance between two graphs' shares of edges for each pair of labels."""
    pairs = _label_pairs(true_edges, true_labels), _label_pairs(edges, labels)
    return hellinger(*map(edge_keys, pairs))


def reciprocity(arcs: Ints) -> float:
    """The share of arcs whose reverse is an arc too."""
    return float(np.isin(edge_keys(arcs[:, ::-1]), edge_keys(arcs)).mean()) if len(arcs) else 0.0


def directed_pagerank(arcs: Ints, nodes: int) -> Floats:
    # Nodes without arcs out hand their rank to everyone alike, which only rescales the result.
    tails, heads = arcs.T
    passed_on = DAMPING / np.bincount(tails, minlength=nodes)[tails]
    ranks: Floats = np.ones(nodes)
    while True:
        previous, ranks = ranks, np.bincount(heads, ranks[tails] * passed_on, nodes) + (1 - DAMPING)
        if np.abs(ranks - previous).mean() <= TOLERANCE:
            return ranks / ranks.sum()


def _label_pairs(edges: Ints, labels: Ints) -> Ints:
    ends = np.sort(labels[edges], axis=1)
    return ends[ends[:, 0] >= 0]
