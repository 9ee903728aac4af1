"""The local protocols. An entry here enrols one in the commands, the audit and the tests."""

from ldp_common.errors import InputError
from ldp_common.plugins import installed, load_plugin
from ldp_server.engine.attributes import Feature
from ldp_server.engine.contract import ENTRY_POINTS, Protocol

PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol(
            "cascade",
            "dense cores by bits, then the rest in waves by counts",
            ends=1,
            keeps=tuple(Feature),
        ),
        Protocol(
            "ldpgen",
            "counts toward clusters, refined once (Qin et al. 2017)",
            2,
            ends=2,
            groups_everyone=True,
            departures="its own rule for the number of groups; degree-corrected, undirected blocks",
        ),
        Protocol(
            "rr",
            "randomised response on each pair, thinned to the edge count",
            1,
            ends=1,
            departures="one end reports each pair; the ones are thinned",
        ),
        Protocol(
            "dgg",
            "noisy degrees and the BTER generator (Qin et al. 2017)",
            1,
            ends=2,
            departures="block densities, which the paper leaves open, are ours",
        ),
        Protocol(
            "dprr",
            "degree-preserving randomised response (Hidano, Murakami)",
            2,
            ends=1,
            groups_everyone=True,
            departures="one end reports each pair; the aggregator sets the thinning",
        ),
        Protocol(
            "blink",
            "bits weighed against a prior from degrees (Zhu et al. 2023)",
            1,
            ends=2,
            departures="a fixed budget split; the hybrid graph, unweighted",
        ),
        Protocol(
            "entropy",
            "communities around nodes of high entropy (Wu)",
            1,
            ends=1,
            departures="most formulas are ours; adds a generator; no blockchain",
        ),
    ]
}
DEFAULT_PROTOCOL = "cascade"


def find_protocol(name: str) -> Protocol:
    """A built-in protocol or an installed package's. A stored study finds its own by this name."""
    if name in PROTOCOLS:
        return PROTOCOLS[name]
    if name in (offered := installed(ENTRY_POINTS)):
        return Protocol.of(load_plugin(name, Protocol.FUNCTION, ENTRY_POINTS))
    advice = ", or install the file's package with an entry point" * name.endswith(".py")
    choices = ", ".join([*PROTOCOLS, *offered])
    raise InputError(f"no local method is called {name!r}; choose from {choices}{advice}")
