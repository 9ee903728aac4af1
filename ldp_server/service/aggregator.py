"""The three things that a device can ask of an aggregator, bytes in and bytes out."""

from __future__ import annotations

from collections.abc import AsyncIterator

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.core.codec.messages import parse
from ldp_client.transport.signing import digest, sign
from ldp_client.transport.submissions import decode_submission
from ldp_client.wire.exchange_pb2 import Receipt, Subscription, Wanted
from ldp_common.arrays import Ints
from ldp_common.database import StoreError
from ldp_common.errors import MalformedError
from ldp_server.service.study import LiveStudy


class Aggregator:
    """Serves the studies in `studies`, by number. A subclass can look further, in a store."""

    def __init__(self, signer: Ed25519PrivateKey) -> None:
        self.signer = signer
        self.studies: dict[int, LiveStudy] = {}
        self.refusals = 0

    async def study(self, number: int) -> LiveStudy:
        if number not in self.studies:
            raise MalformedError(f"there is no study number {number}")
        return self.studies[number]

    async def document(self, wanted: Wanted) -> bytes:
        charters = (study.charter for study in self.studies.values())
        return next((c.signed_terms for c in charters if c.terms.study == wanted.terms), b"")

    async def fetch(self, request: bytes) -> bytes:
        wanted = parse(Wanted, request)
        if not wanted.HasField("notice"):
            return await self.document(wanted)
        study = await self.study(wanted.notice.study)
        return study.notice(_members(wanted.notice), wanted.notice.after)

    async def follow(self, request: bytes) -> AsyncIterator[bytes]:
        subscription = parse(Subscription, request)
        study = await self.study(subscription.study)
        async for notice in study.notices(_members(subscription), subscription.after):
            yield notice

    async def submit(self, submission: bytes) -> bytes:
        try:
            number, round_number, tagged = decode_submission(submission)
            receipt = await (await self.study(number)).receive(round_number, tagged)
        except MalformedError as error:
            receipt = Receipt(refusal=str(error))
        except StoreError:
            receipt = Receipt(refusal="the store cannot be written just now", retry=True)
        self.refusals += bool(receipt.refusal)
        return sign(self.signer, receipt, digest(submission))


def _members(subscription: Subscription) -> Ints:
    return np.array(subscription.member_steps, np.int64).cumsum()
