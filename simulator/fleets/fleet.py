"""All that a simulated study needs, whatever its transport."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport.rosters import encode_roster
from ldp_client.transport.submissions import KEY_BYTES, MemberKeys
from ldp_server.engine.rounds import Engine
from ldp_server.service.signed_terms import SignedTerms, terms_of
from simulator.fleets.population import Population


@dataclass(frozen=True, eq=False)
class Fleet:
    engine: Engine
    population: Population
    charter: SignedTerms
    clients_per_connection: int | None
    on_progress: Callable[[Engine], None]

    @classmethod
    def of(
        cls,
        engine: Engine,
        population: Population,
        names: Sequence[str],
        clients_per_connection: int | None,
        on_progress: Callable[[Engine], None],
    ) -> Fleet:
        terms = terms_of(engine.study, 0, engine.protocol.max_rounds, encode_roster(names))
        keys = MemberKeys(os.urandom(KEY_BYTES * terms.nodes))
        charter = SignedTerms(terms, Ed25519PrivateKey.generate(), keys)
        return cls(engine, population, charter, clients_per_connection, on_progress)
