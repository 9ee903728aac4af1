"""Methods that trust a curator with the whole graph, and the reference lines."""

from functools import partial

from ldp_server.engine.release import Neighbours
from simulator.central.contract import CentralMethod

LEARNING_DELTA = 1e-9  # far below one over the edges of any graph that fits

_sparse = partial(CentralMethod, max_nodes=1_000_000)
_labelled = partial(
    CentralMethod, neighbours=Neighbours.EDGE_OR_LABEL, slow=True, max_nodes=250_000
)
_learned = partial(
    CentralMethod, delta=LEARNING_DELTA, slow=True, needs_learn=True, max_nodes=60_000
)

CENTRAL_METHODS = {
    method.name: method
    for method in [
        CentralMethod("curator", "cascade's inference and generator, with a curator's powers"),
        CentralMethod(
            "privgraph",
            "private communities and block counts (Yuan et al. 2023)",
            max_nodes=250_000,  # 78 million pairs of super-nodes, which take under 2 GiB
        ),
        CentralMethod("tmf", "the top-m filter on the noisy matrix (Nguyen et al. 2015)"),
        _sparse("der", "dense regions of the matrix, by a quadtree (Chen et al. 2014)"),
        _labelled("tricycle", "degrees, triangles and label mixing (Jorgensen et al. 2016)"),
        _labelled("cagmdp", "tricycle in and between private communities (Chen et al. 2020)"),
        _learned("dpgvae", "a graph autoencoder trained by DP-SGD (Yang et al. 2021)"),
        _learned("dpggan", "dpgvae with a discriminator (Yang et al. 2021)"),
        _sparse("dk", "a private degree series, wired by Havel-Hakimi (Wang and Wu 2013)"),
        _sparse("hrg", "a private hierarchy and its densities (Xiao et al. 2014)"),
        _sparse("kronecker", "a Kronecker graph fitted to moments (Mir and Wright 2012)"),
        CentralMethod("exact", "no privacy: cascade's generator on exact statistics", "none"),
        CentralMethod("random", "no structure: a random graph of the same size", "none"),
    ]
}
