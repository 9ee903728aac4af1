"""The local protocols. An entry here enrols one in the commands, the audit and the tests."""

from ldp_common.errors import InputError
from ldp_server.engine.contract import Protocol

PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol("cascade", "a dense core by bits, then the rest in waves by counts", 16, ends=1),
        Protocol(
            "ldpgen",
            "counts toward clusters, refined once (Qin et al. 2017)",
            2,
            ends=2,
            groups_everyone=True,
        ),
        Protocol("rr", "randomised response on each pair, thinned to the edge count", 1, ends=1),
        Protocol("dgg", "noisy degrees and the BTER generator (Qin et al. 2017)", 1, ends=2),
        Protocol(
            "dprr",
            "degree-preserving randomised response (Hidano, Murakami)",
            2,
            ends=1,
            groups_everyone=True,
        ),
        Protocol("blink", "bits weighed against a prior from degrees (Zhu et al. 2023)", 1, ends=2),
        Protocol("entropy", "communities around nodes of high entropy (Wu)", 1, ends=1),
    ]
}
DEFAULT_PROTOCOL = "cascade"


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f"no local method is called {name!r}; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]
