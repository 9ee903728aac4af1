"""The three things that a device can ask of an aggregator, bytes in and bytes out."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.core.codec.messages import parse
from ldp_client.transport.signing import digest, sign
from ldp_client.transport.submissions import decode_submission
from ldp_client.wire.exchange_pb2 import Visit, Wanted
from ldp_common.database import StoreError
from ldp_common.errors import MalformedError
from ldp_server.service.study import LiveStudy
from ldp_server.service.visits import Visitor, receipt_refusing, refusal

_UNKNOWN_REQUEST = "the request is of no known kind; a device of release 0.1 needs an upgrade"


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
        """A public document."""
        terms = (study.keys.terms for study in self.studies.values())
        return next((each.signed for each in terms if each.name == wanted.terms), b"")

    async def fetch(self, request: bytes) -> bytes:
        wanted = parse(Wanted, request)
        if wanted.WhichOneof("document") is None:
            raise MalformedError(_UNKNOWN_REQUEST)
        if not wanted.HasField("visit"):
            return await self.document(wanted)
        study = await self.study(wanted.visit.study)
        try:
            return await Visitor(study, wanted.visit).reply()
        except (MalformedError, StoreError) as error:
            self.refusals += 1
            return refusal(study, wanted.visit, error)

    async def follow(self, request: bytes) -> AsyncGenerator[bytes]:
        if not (visit := parse(Visit, request)).tag:
            raise MalformedError(_UNKNOWN_REQUEST)
        study = await self.study(visit.study)
        try:
            async with aclosing(Visitor(study, visit).follow()) as envelopes:
                async for envelope in envelopes:
                    yield envelope
        except (MalformedError, StoreError) as error:
            self.refusals += 1
            yield refusal(study, visit, error)

    async def submit(self, submission: bytes) -> bytes:
        try:
            number, round_number, tagged = decode_submission(submission)
            receipt = await (await self.study(number)).receive(round_number, tagged)
        except (MalformedError, StoreError) as error:
            self.refusals += 1
            receipt = receipt_refusing(error)
        return sign(self.signer, receipt, digest(submission))
