"""Methods that trust a curator with the whole graph, and the reference lines.

docs/papers.md gives the reason for each departure from a paper.
"""

from functools import partial

from ldp_server.engine.attributes import Feature
from ldp_server.engine.contract import Lazy
from ldp_server.engine.release import Neighbours
from simulator.central.contract import CentralMethod

DELTA = 1e-9  # far below one over the edges of any graph that fits

_sparse = partial(CentralMethod, max_nodes=1_000_000)
_labelled = partial(
    CentralMethod, neighbours=Neighbours.EDGE_OR_LABEL, slow=True, max_nodes=250_000
)
_learned = partial(CentralMethod, delta=DELTA, slow=True, needs_learn=True, max_nodes=60_000)
_personal = partial(CentralMethod, neighbours=Neighbours.PERSON)
_NOISY_ENCODER = "the encoder reads noisy neighbour sums; 8 features, 20 steps"

CENTRAL_METHODS = {
    method.name: method
    for method in [
        CentralMethod(
            "curator",
            "cascade's inference and generator, with a curator's powers",
            keeps=tuple(Feature),
        ),
        CentralMethod(
            "privgraph",
            "private communities and block counts (Yuan et al. 2023)",
            departures="repairs the public code's edges between communities",
            max_nodes=250_000,  # 78 million pairs of super-nodes, which take under 2 GiB
        ),
        CentralMethod(
            "tmf",
            "the top-m filter on the noisy matrix (Nguyen et al. 2015)",
            departures="a corrected threshold; the edge count gets at most 0.1 of epsilon",
        ),
        _sparse(
            "der",
            "dense regions of the matrix, by a quadtree (Chen et al. 2014)",
            departures="orders nodes by noisy degree, not by swaps; fills leaves as tmf does",
        ),
        _labelled(
            "tricycle",
            "degrees, triangles and label mixing (Jorgensen et al. 2016)",
            departures="one label a node; rewiring moves one end of an edge, and may stop short",
        ),
        _labelled(
            "cagmdp",
            "tricycle in and between private communities (Chen et al. 2020)",
            departures="splits communities by noisy votes, not by MCMC; otherwise as tricycle",
        ),
        _learned(
            "dpgvae",
            "a graph autoencoder trained by DP-SGD (Yang et al. 2021)",
            function=Lazy("simulator.central.dpggan", "synthesise_without_discriminator"),
            departures=f"{_NOISY_ENCODER}; edges are drawn by score and noisy degree",
        ),
        _learned(
            "dpggan",
            "dpgvae with a discriminator (Yang et al. 2021)",
            departures="as dpgvae; the discriminator also reads noisy neighbour sums",
        ),
        _sparse(
            "dk",
            "a private degree series, wired by Havel-Hakimi (Wang and Wu 2013)",
            departures="noise goes on the sorted degrees, not on their histogram",
        ),
        _sparse(
            "dk2",
            "a private joint degree table (Sala et al. 2011)",
            function=Lazy("simulator.central.dk", "synthesise_order_two"),
            departures="counts edges between 32 bins of noisy degree, not between true degrees",
        ),
        CentralMethod(
            "hrg",
            "a dendrogram by MCMC, and its noisy densities (Xiao et al. 2014)",
            departures="the chain reads a randomised matrix, from a spectral start",
            slow=True,
            max_nodes=10_000,
        ),
        _sparse(
            "kronecker",
            "a Kronecker graph fitted to moments (Mir and Wright 2012)",
            departures="counts triangles by the ladder mechanism, with no delta",
        ),
        _personal(
            "node-curator",
            "degrees, clustering and label mixing, under a private degree bound",
            keeps=(Feature.PUBLIC_LABELS,),
            takes_public_labels=True,
        ),
        _personal(
            "jian",
            "thinned edges among invented nodes (Jian et al. 2023)",
            departures="the edge variant only; more invented nodes; all are renamed",
            delta=DELTA,
        ),
        _personal(
            "privdpr",
            "embeddings trained on the PageRank equation (Zhang et al. 2025)",
            departures="one step an epoch, whose gradient is normalised, not bounded by depth",
            delta=DELTA,
            slow=True,
            needs_learn=True,
            max_nodes=10_000,
        ),
        _personal(
            "privcom",
            "the Katz matrix by a noisy Oja method (Zhang et al. 2020)",
            departures="decay 1/4n; 64 vectors, 10 steps, equal shares; keeps the heaviest pairs",
            delta=DELTA,
            slow=True,
            max_nodes=10_000,
        ),
        CentralMethod("exact", "no privacy: cascade's generator on exact statistics", "none"),
        CentralMethod("random", "no structure: a random graph of the same size", "none"),
    ]
}
