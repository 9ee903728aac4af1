"""A study's signed terms, and the keys of those who may report for it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.core.questions import Study
from ldp_client.transport.signing import digest, sign
from ldp_client.transport.submissions import MemberKeys
from ldp_client.wire.exchange_pb2 import Notice, Terms


def terms_of(study: Study, number: int, max_rounds: int, roster: bytes) -> Terms:
    return Terms(
        study=study.name,
        number=number,
        method=study.method,
        nodes=study.nodes,
        epsilon_edge=study.epsilon_edge,
        epsilon_device=study.epsilon_device,
        max_rounds=max_rounds,
        roster_digest=digest(roster),
        roster_bytes=len(roster),
        delta=study.delta,
        max_download=study.max_download,
    )


@dataclass(frozen=True, eq=False)
class SignedTerms:
    terms: Terms
    signer: Ed25519PrivateKey
    member_keys: MemberKeys
    round_seconds: float = math.inf

    @cached_property
    def signed_terms(self) -> bytes:
        return sign(self.signer, self.terms)

    def notice(self, plan: bytes = b"", failed: bool = False) -> bytes:
        return sign(self.signer, Notice(plan=plan, failed=failed), digest(self.signed_terms))
