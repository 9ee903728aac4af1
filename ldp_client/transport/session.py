"""A client's side of one study over any link: it believes only what the aggregator sent."""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import lru_cache, partial

from ldp_client.core.codec.messages import parse
from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.questions import Plan
from ldp_client.transport.envelopes import Credential
from ldp_client.transport.link import Link, LinkError
from ldp_client.transport.signing import ForgedError, digest, read_signed
from ldp_client.transport.submissions import MemberKeys, encode_submission, round_context, steps_of
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import Envelope, Notice, Receipt, Reply, Request, Visit, Wanted
from ldp_common.errors import LdpError, MalformedError

FINAL = {Reply.STATUS_DONE, Reply.STATUS_FAILED, Reply.STATUS_NOT_JOINED, Reply.STATUS_LEFT}


class StudyFailedError(LdpError):
    """The study ended without a release."""


class RefusedError(MalformedError):
    """The aggregator refused a request, and asking again will not help."""


@dataclass(frozen=True, eq=False)
class OpenRound:
    """A round's plan, and the context of its reports' tags."""

    encoded: bytes
    plan: Plan
    context: bytes

    @classmethod
    def of(cls, terms: StudyTerms, plan: bytes) -> OpenRound:
        return cls(plan, decode_plan(plan, terms.study.nodes), round_context(terms.signed, plan))


@dataclass(frozen=True, eq=False)
class Session:
    """A method that takes no member is for a lone device, which need not know its place."""

    link: Link
    terms: StudyTerms
    keys: MemberKeys

    async def roster(self) -> bytes:
        roster = await self._fetch(None, Request(purpose=Request.PURPOSE_ROSTER))
        if digest(roster) != self.terms.message.roster_digest:
            raise MalformedError("the roster is not the one that the terms name")
        return roster

    async def tell(self, purpose: Request.Purpose) -> Reply:
        return parse(Reply, await self._fetch(None, Request(purpose=purpose)))

    async def ask(self, member: int, request: Request) -> Reply:
        return parse(Reply, await self._fetch(member, request))

    async def follow(
        self, members: Sequence[int], skip: Collection[int] = ()
    ) -> AsyncGenerator[Reply]:
        """Each plan for these members, and the end. A plan not added to `skip` may come again."""
        steps, tag = steps_of(members) if len(members) > 1 else [], b""
        credential = Credential(self.keys.joint_key(members), self.terms.digest)

        def encode() -> bytes:
            nonlocal tag
            visit = self._visit(
                credential, members[0], Request(skip=sorted(skip), member_steps=steps)
            )
            tag = visit.tag
            return visit.SerializeToString()

        def read(envelope: bytes) -> Reply:
            return parse(Reply, self._open(credential, tag, False, envelope))

        async with aclosing(self.link.follow(encode, read)) as replies:
            async for reply in replies:
                yield reply
                if reply.last or reply.status in FINAL:
                    return
        raise LinkError("the aggregator hung up")

    def round_in(self, reply: Reply) -> OpenRound:
        return read_notice(self.terms, reply.notice)

    def submission(self, current: OpenRound, reports: dict[int, bytes]) -> bytes:
        """`reports` are by member, in ascending order."""
        tagged = self.keys.tagged(current.context, reports)
        return encode_submission(self.terms.number, current.plan.round, tagged)

    async def deliver(self, submission: bytes) -> Receipt:
        """Only a receipt means delivery, whatever the link acknowledged."""
        key, context = self.terms.public_key, digest(submission)
        receipt = await self.link.submit(
            submission, lambda signed: read_signed(Receipt, signed, key, context)
        )
        if receipt.refusal:
            kind = LinkError if receipt.retry else RefusedError
            raise kind(f"the aggregator refused the report: {receipt.refusal!r}")
        return receipt

    def _visit(self, credential: Credential, member: int | None, request: Request) -> Visit:
        encoded = request.SerializeToString()
        visit = Visit(study=self.terms.number, request=encoded, tag=credential.tag(encoded))
        if member is None:
            visit.handle = credential.handle
        else:
            visit.member = member
        return visit

    async def _fetch(self, member: int | None, request: Request) -> bytes:
        key = self.keys.key_of(self.keys.first if member is None else member)
        credential = Credential(key, self.terms.digest)
        visit = self._visit(credential, member, request)
        read = partial(self._open, credential, visit.tag, request.purpose == Request.PURPOSE_ROSTER)
        return await self.link.fetch(Wanted(visit=visit).SerializeToString(), read)

    def _open(self, credential: Credential, tag: bytes, is_roster: bool, encoded: bytes) -> bytes:
        try:
            envelope = parse(Envelope, encoded)
        except MalformedError as error:
            raise ForgedError(str(error)) from error
        if not envelope.refusal:
            return credential.unseal(envelope.box, is_roster)
        context = self.terms.digest + tag
        receipt = read_signed(Receipt, envelope.refusal, self.terms.public_key, context)
        kind = LinkError if receipt.retry else RefusedError
        raise kind(f"the aggregator refused this device: {receipt.refusal!r}")


@lru_cache(maxsize=2)  # the clients of a simulated fleet all get the same bytes
def read_notice(terms: StudyTerms, signed: bytes) -> OpenRound:
    return OpenRound.of(terms, read_signed(Notice, signed, terms.public_key, terms.digest).plan)
