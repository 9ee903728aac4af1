"""All that a simulated study needs, whatever its transport."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport.rosters import roster_size
from ldp_client.transport.submissions import KEY_BYTES, MemberKeys
from ldp_server.engine.rounds import Engine
from ldp_server.service.signed_terms import StudyKeys, sign_terms
from simulator.fleets.population import Population


@dataclass(frozen=True, eq=False)
class Fleet:
    engine: Engine
    population: Population
    keys: StudyKeys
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
        study, signer, max_rounds = (
            engine.study,
            Ed25519PrivateKey.generate(),
            engine.protocol.max_rounds,
        )
        # Simulated clients know their places, so the roster is only metered.
        terms = sign_terms(signer, study, 0, max_rounds, bytes(32), roster_size(names))
        keys = StudyKeys(terms, signer, MemberKeys(os.urandom(KEY_BYTES * study.nodes)))
        return cls(engine, population, keys, clients_per_connection, on_progress)
