"""Methods that trust a curator with the whole graph, and the reference lines."""

from simulator.central.contract import CentralMethod

CENTRAL_METHODS = {
    method.name: method
    for method in [
        CentralMethod("curator", "cascade's inference and generator, with a curator's powers"),
        CentralMethod("privgraph", "private communities and block counts (Yuan et al. 2023)"),
        CentralMethod("tmf", "the top-m filter on the noisy matrix (Nguyen et al. 2015)"),
        CentralMethod("exact", "no privacy: cascade's generator on exact statistics", "none"),
        CentralMethod("random", "no structure: a random graph of the same size", "none"),
    ]
}
