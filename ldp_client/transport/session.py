"""A client's side of one study over any link: it believes only what the aggregator signed."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ldp_client.core.codec.plans import MAX_ROUNDS, decode_plan
from ldp_client.core.epsilon import DELTA_UNIT, LARGEST, UNIT
from ldp_client.core.questions import Plan, Study
from ldp_client.transport.link import Link, LinkError
from ldp_client.transport.rosters import MAX_MEMBERS
from ldp_client.transport.signing import ForgedError, digest, read_signed
from ldp_client.transport.submissions import MemberKeys, encode_submission, round_context, steps_of
from ldp_client.wire.exchange_pb2 import Notice, Receipt, Subscription, Terms, Wanted
from ldp_common.arrays import Ints
from ldp_common.errors import LdpError, MalformedError

_ENVELOPE_BYTES = 500  # signatures, a receipt and a round's questions or counts, roughly


class StudyFailedError(LdpError):
    """The study ended without a release."""


@dataclass(frozen=True, eq=False)
class OpenRound:
    """An open round: its plan, and the context of its tags."""

    encoded: bytes
    plan: Plan
    context: bytes


@dataclass(frozen=True)
class StudyTerms:
    """A study's terms, and the key of the aggregator that signed them."""

    signed: bytes
    public_key: bytes

    @cached_property
    def terms(self) -> Terms:
        terms = read_signed(Terms, self.signed, self.public_key)
        if not (
            2 <= terms.nodes <= MAX_MEMBERS
            and 1 <= terms.epsilon_device <= LARGEST * UNIT
            and 1 <= terms.max_rounds <= MAX_ROUNDS
            and terms.method.isprintable()
        ):
            raise MalformedError(f"the terms of study {terms.study!r} are out of range")
        return terms

    @cached_property
    def study(self) -> Study:
        terms = self.terms
        losses = terms.epsilon_edge, terms.epsilon_device, terms.delta
        return Study(terms.study, terms.method, terms.nodes, *losses, terms.max_download)

    def describe(self) -> str:
        """The cost, as far as it is known before any plan."""
        terms = self.terms
        delta = f"\n  delta:   {terms.delta / DELTA_UNIT:g}, with either epsilon"
        cap = f", and {terms.max_download:,} down in all"
        return (
            f"study {terms.study!r}: {terms.method} over {terms.nodes:,} members\n"
            f"  privacy: up to {terms.epsilon_device / UNIT:g} of a device's budget; an edge "
            f"loses up to {terms.epsilon_edge / UNIT:g} if the aggregator is honest\n"
            f"  roster:  {terms.roster_bytes:,} bytes, unless it is cached\n"
            f"  rounds:  up to {terms.max_rounds}, each within about "
            f"{terms.nodes + _ENVELOPE_BYTES:,} bytes down and "
            f"{terms.nodes // 8 + _ENVELOPE_BYTES:,} up"
            f"{cap if terms.max_download else ''}{delta if terms.delta else ''}"
        )

    def call(self, plan: bytes) -> OpenRound:
        return OpenRound(
            plan, decode_plan(plan, self.terms.nodes), round_context(self.signed, plan)
        )


async def fetch_offer(link: Link, public_key: bytes, study: str) -> StudyTerms | None:
    def read(signed: bytes) -> StudyTerms | None:
        if not signed:
            return None
        offer = StudyTerms(signed, public_key)
        if offer.terms.study != study:
            raise ForgedError(f"the terms are not those of study {study!r}")
        return offer

    return await link.fetch(Wanted(terms=study).SerializeToString(), read)


@dataclass(frozen=True, eq=False)
class Session:
    link: Link
    offer: StudyTerms
    keys: MemberKeys

    async def calls(self, members: Ints, after: int = 0) -> AsyncGenerator[OpenRound, None]:
        """Each round that asks one of these members, until no other can."""
        terms = self.offer.terms
        if after >= terms.max_rounds:
            return
        steps = steps_of(members.tolist())
        subscription = Subscription(study=terms.number, member_steps=steps, after=after)
        calls = self.link.follow(subscription, lambda signed: _read_notice(self.offer, signed))
        async with aclosing(calls):
            async for call in calls:
                if call is None:
                    return
                # A broker may repeat a plan, or bring an old one back.
                if call.plan.round <= after:
                    continue
                after = subscription.after = call.plan.round
                if np.count_nonzero(call.plan.asked[members]):
                    yield call
                    if after >= terms.max_rounds:
                        return
        raise LinkError("the aggregator hung up")

    def submission(self, call: OpenRound, reports: dict[int, bytes]) -> bytes:
        """`reports` are by member, in ascending order."""
        tagged = self.keys.tagged(call.context, reports)
        return encode_submission(self.offer.terms.number, call.plan.round, tagged)

    async def deliver(self, submission: bytes) -> Receipt:
        """Only a receipt means delivery, whatever the link acknowledged."""
        key, context = self.offer.public_key, digest(submission)
        receipt = await self.link.submit(
            submission, lambda signed: read_signed(Receipt, signed, key, context)
        )
        if receipt.refusal:
            kind = LinkError if receipt.retry else MalformedError
            raise kind(f"the aggregator refused the report: {receipt.refusal!r}")
        return receipt


@lru_cache(maxsize=2)  # the clients of a simulated fleet all get the same bytes
def _read_notice(offer: StudyTerms, signed: bytes) -> OpenRound | None:
    notice = read_signed(Notice, signed, offer.public_key, digest(offer.signed))
    if notice.failed:
        raise StudyFailedError(f"study {offer.terms.study!r} failed at the aggregator")
    return offer.call(notice.plan) if notice.plan else None
