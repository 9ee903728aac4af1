"""The structural statistics of one graph, and the errors between those of two."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_common.errors import InputError
from ldp_server.graphs.edges import adjacency, degrees_of, rows_of
from simulator.metrics.agreement import adjusted_rand, ndcg, relative_distance, wasserstein

if TYPE_CHECKING:
    import scipy.sparse as sp

type Scores = dict[str, float]

DAMPING = 0.85
TOLERANCE = 1e-7  # of PageRank
OVERSHOOT = 2 / (1 + (1 - DAMPING**2) ** 0.5)  # Chebyshev's limit: a third of the iterations
TOP_SHARE = 0.01  # of the PageRank order, for NDCG
ERROR_FLOOR = 0.02  # keeps one error near zero from deciding `overall`
LEAST_MODULARITY = 1e-9  # below which there are no communities to keep
LEAST_CLOSENESS = 1e-9  # keeps the harmonic diameter of an edgeless graph finite


@dataclass(frozen=True, eq=False)
class Profile:
    """Arrays hold one value a node, except `closeness`: one a sampled source."""

    degrees: Ints
    clustering: Floats
    closeness: Floats
    betweenness: Floats
    pagerank: Floats
    communities: Ints  # by Louvain's method, numbered from the largest
    modularity: float
    assortativity: float
    edges: Ints

    @property
    def nodes(self) -> int:
        return len(self.degrees)

    @property
    def edge_count(self) -> int:
        return int(self.degrees.sum()) // 2

    @property
    def harmonic_diameter(self) -> float:
        return 1 / max(float(self.closeness.mean()), LEAST_CLOSENESS)


@dataclass(frozen=True, eq=False)
class Measured:
    """A graph as metrics see it. The fields are the arguments of `Evaluator` and `evaluate`."""

    profile: Profile
    true_labels: Ints | None = None
    arcs: Ints | None = None
    sides: Ints | None = None
    released_labels: Ints | None = None
    epsilon: float = math.inf
    rerun: Callable[[Ints], Ints] | None = None

    @property
    def labels(self) -> Ints | None:
        return self.true_labels if self.released_labels is None else self.released_labels


def profile(edges: Ints, nodes: int) -> Profile:
    """Measure a graph. The same graph always gives the same profile."""
    # Imported late, so that a command that only lists the metrics does not wait for Numba.
    from ldp_server.graphs.louvain import louvain
    from ldp_server.graphs.triangles import local_clustering
    from simulator.metrics.paths import path_centralities, sample_sources

    if nodes < 1:
        raise InputError("a graph with no nodes cannot be measured")
    if len(edges) and edges.max() >= nodes:
        raise InputError(f"an edge ends at node {edges.max()}, but there are only {nodes} nodes")
    matrix, degrees = adjacency(edges, nodes), degrees_of(edges, nodes)
    with ThreadPoolExecutor(1) as pool:
        paths = pool.submit(path_centralities, rows_of(matrix), sample_sources(nodes))
        ranks = pool.submit(_pagerank, matrix, degrees)
        clustering = local_clustering(edges, nodes)
        communities = louvain(edges, np.ones(len(edges)), nodes)
    closeness, betweenness = paths.result()
    return Profile(
        degrees=degrees,
        clustering=clustering,
        closeness=closeness,
        betweenness=betweenness,
        pagerank=ranks.result(),
        communities=communities,
        modularity=modularity(edges, communities),
        assortativity=_assortativity(degrees[edges]),
        edges=edges,
    )


def errors(original: Profile, synthetic: Profile) -> Scores:
    """The structural scores, `overall` first. `METRICS` describes each."""
    if original.nodes != synthetic.nodes:
        raise InputError(
            f"the original has {original.nodes} nodes and the synthetic graph {synthetic.nodes}"
        )
    distances = {
        "density": abs(synthetic.edge_count - original.edge_count) / max(original.edge_count, 1),
        "degree": relative_distance(original.degrees, synthetic.degrees),
        "clustering": wasserstein(original.clustering, synthetic.clustering),
        "closeness": relative_distance(original.closeness, synthetic.closeness),
        "betweenness": relative_distance(original.betweenness, synthetic.betweenness),
        "diameter": abs(synthetic.harmonic_diameter / original.harmonic_diameter - 1),
        "assortativity": abs(synthetic.assortativity - original.assortativity),
        "modularity": abs(synthetic.modularity - original.modularity),
    }
    agreements = {
        "ari": adjusted_rand(original.communities, synthetic.communities),
        "ndcg": ranking_score(original.pagerank, synthetic.pagerank),
    }
    losses = np.array([*distances.values(), *(1 - value for value in agreements.values())])
    scores = (
        {"overall": float(np.exp(np.log(losses + ERROR_FLOOR).mean()))} | distances | agreements
    )
    if original.modularity > LEAST_MODULARITY:
        kept = modularity(original.edges, synthetic.communities)
        scores["modularity_kept"] = kept / original.modularity
    return scores


def ranking_score(true_ranks: Floats, ranks: Floats) -> float:
    """The NDCG of the top of a PageRank order, which is at least 10 nodes."""
    return ndcg(true_ranks, ranks, max(10, int(TOP_SHARE * len(ranks))))


def _pagerank(matrix: sp.csr_array, degrees: Ints) -> Floats:
    # Isolated nodes hand their rank to everyone alike, which only rescales the result.
    matrix, passed_on = matrix.astype(np.float64), DAMPING / np.maximum(degrees, 1)
    ranks = previous = np.ones(len(degrees))
    while np.abs(step := matrix @ (ranks * passed_on) + (1 - DAMPING) - ranks).mean() > TOLERANCE:
        ranks, previous = previous + OVERSHOOT * (ranks + step - previous), ranks
    return ranks / ranks.sum()


def modularity(edges: Ints, communities: Ints) -> float:
    """The share of edges inside communities, less the share expected from degrees alone."""
    if not len(edges):
        return 0.0
    end_communities = communities[edges]
    shares = np.bincount(end_communities.ravel()) / end_communities.size
    return float(np.equal(*end_communities.T).mean() - np.square(shares).sum())


def _assortativity(end_degrees: Ints) -> float:
    """The correlation of degrees across edges; 0 where they do not vary."""
    if not len(end_degrees) or not np.ptp(end_degrees):
        return 0.0
    centred = end_degrees - end_degrees.mean()
    return float((centred[:, 0] * centred[:, 1]).mean() / np.square(centred).mean())
