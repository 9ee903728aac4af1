"""A study's terms as the aggregator signs them, and the keys that go with them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.core.questions import Study
from ldp_client.transport.envelopes import HANDLE_BYTES, Credential
from ldp_client.transport.signing import sign
from ldp_client.transport.submissions import MemberKeys
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import UNIT_ARC, UNIT_EDGE, Notice, Terms
from ldp_common.arrays import Ints


def sign_terms(
    signer: Ed25519PrivateKey,
    study: Study,
    number: int,
    max_rounds: int,
    roster_digest: bytes,
    roster_bytes: int,
) -> StudyTerms:
    terms = Terms(
        study=study.name,
        number=number,
        method=study.method,
        nodes=study.nodes,
        epsilon_edge=study.epsilon_edge,
        epsilon_device=study.epsilon_device,
        max_rounds=max_rounds,
        roster_digest=roster_digest,
        roster_bytes=roster_bytes,
        keyed_roster=True,
        delta=study.delta,
        max_download=study.max_download,
        unit=UNIT_ARC if study.directed else UNIT_EDGE,
        label_set=study.label_set,
        label_epsilon=study.label_epsilon,
    )
    return StudyTerms(sign(signer, terms), signer.public_key().public_bytes_raw())


@dataclass(frozen=True, eq=False)
class StudyKeys:
    """What authenticates one study's messages, in both directions."""

    terms: StudyTerms
    signer: Ed25519PrivateKey
    members: MemberKeys

    def notice(self, plan: bytes) -> bytes:
        return sign(self.signer, Notice(plan=plan), self.terms.digest)

    def credential(self, member: int) -> Credential:
        return Credential(self.members.key_of(member), self.terms.digest)

    def member_with(self, handle: bytes) -> int:
        """The member whose handle is nearest. Only its tag can show that it is the right one."""
        handles, order = self.handles
        place = handles.searchsorted(np.uint64(int.from_bytes(handle[:HANDLE_BYTES], "little")))
        return int(order[min(int(place), len(order) - 1)])

    @cached_property
    def handles(self) -> tuple[Ints, Ints]:
        """In ascending order, and the member that has each."""
        members = range(self.terms.message.nodes)
        handles = np.frombuffer(b"".join([self.credential(m).handle for m in members]), "<u8")
        order = np.argsort(handles)
        return handles[order], order
