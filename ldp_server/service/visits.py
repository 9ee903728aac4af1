"""What a member is told when it comes: its roster, its next plan, or why there is none."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

import numpy as np

from ldp_client.core.codec.messages import parse
from ldp_client.transport.envelopes import Credential
from ldp_client.transport.signing import sign
from ldp_client.wire.exchange_pb2 import Envelope, Receipt, Reply, Request, Visit
from ldp_common.database import StoreError
from ldp_common.errors import MalformedError
from ldp_server.service.study import LiveStudy

_BUSY_SECONDS = 0.5  # within a device's patience with a broker
_SOONEST_RETURN, _LATEST_RETURN = 60, 86_400


class Visitor:
    """A member whose request is authentic. Anyone else gets `MalformedError`."""

    def __init__(self, study: LiveStudy, visit: Visit) -> None:
        self._study, self._engine, nodes = study, study.engine, study.engine.study.nodes
        member = study.keys.member_with(visit.handle) if visit.HasField("handle") else visit.member
        self._request = parse(Request, visit.request)
        steps = np.array(self._request.member_steps or [member], np.int64)
        self._members, self._member, self._is_alone = steps.cumsum(), int(steps[0]), len(steps) == 1
        if self._members[-1] >= nodes or not steps[1:].all():
            raise MalformedError("its members repeat, or are not in the roster")
        key = study.keys.members.joint_key(self._members)
        self._credential = Credential(key, study.keys.terms.digest)
        if not self._credential.made(visit):
            raise MalformedError("it is not in the roster, or its invite has been replaced")
        self._skip = set(self._request.skip)

    async def reply(self) -> bytes:
        study, member = self._study, self._member
        match self._request.purpose:
            case Request.PURPOSE_ROSTER:
                if self._engine.left[member]:
                    raise MalformedError("it has left the study, or was revoked")
                box = self._credential.seal(await study.roster(), is_roster=True)
                return Envelope(box=box).SerializeToString()
            case Request.PURPOSE_DECLINE:
                study.decline(member)
                return self._sealed(Reply())
            case Request.PURPOSE_LEAVE:
                await study.leave(member)
                has_left = self._engine.left[member]
                return self._sealed(
                    Reply(status=Reply.STATUS_LEFT if has_left else Reply.STATUS_DONE)
                )
        return await self._next_plan()

    async def follow(self) -> AsyncGenerator[bytes]:
        """Each plan as it falls due, and then the end."""
        is_first = self._is_alone
        with self._study.connected(self._members):
            self._study.expect(self._member)
            while True:
                reply = await self._news()
                is_final = reply.last or reply.status >= Reply.STATUS_DONE
                if reply.notice or is_final:
                    yield self._sealed(self._with_counted(reply) if is_first else reply)
                    is_first = False
                    if is_final:
                        return
                else:
                    await self._study.news_for(self._members)

    async def _next_plan(self) -> bytes:
        is_new = self._request.purpose == Request.PURPOSE_PLAN
        if self._engine.joined[self._member] or len(self._engine.rounds) == 1:
            self._study.note_visit(self._member, is_new)
        if (reply := await self._news()).status == Reply.STATUS_BUSY:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_BUSY_SECONDS):
                    await self._study.news_for(None)
            reply = await self._news()
        if not reply.notice and reply.status < Reply.STATUS_DONE:
            soon = reply.status == Reply.STATUS_BUSY
            lap = 0 if soon else self._study.pace.expected_lap()
            reply.come_back = round(min(max(lap, _SOONEST_RETURN), _LATEST_RETURN))
        return self._sealed(self._with_counted(reply) if is_new else reply)

    async def _news(self) -> Reply:
        """The earliest plan that is owed, or else the open rolling plan, or else the state."""
        study, engine, rounds = self._study, self._engine, self._engine.rounds
        if (status := self._reason_for_no_plan()) is not None:
            return Reply(status=status)
        for number, past in enumerate(rounds, 1):
            if number in self._skip:
                continue
            can_take = self._is_alone and not past.sealed and past.quota
            is_owed = past.is_owed_by(self._members) and not (number == 1 and past.sealed)
            if is_owed or (can_take and study.hand_over(self._member)):
                if past.quota:
                    await study.intake.flush()  # the charge is on disk before the plan leaves
                self._skip.add(number)
                return Reply(notice=study.notice(number), last=number == engine.protocol.max_rounds)
            if past.sealed:
                self._skip.add(number)
        if len(rounds) == engine.protocol.max_rounds:
            return Reply(status=Reply.STATUS_DONE)
        return Reply(status=Reply.STATUS_BUSY if study.is_about_to_step() else Reply.STATUS_OPEN)

    def _reason_for_no_plan(self) -> Reply.Status | None:
        engine, member = self._engine, self._member
        if engine.left[member]:
            return Reply.STATUS_LEFT
        if engine.failure:
            return Reply.STATUS_FAILED
        if self._is_alone and engine.rounds and not engine.joined[member]:
            first = engine.rounds[0]
            if first.sealed or not first.plan.asked[member]:
                return Reply.STATUS_NOT_JOINED
        if engine.is_over:
            return Reply.STATUS_DONE
        return Reply.STATUS_PAUSED if self._study.orders.paused else None

    def _with_counted(self, reply: Reply) -> Reply:
        rounds = enumerate(self._engine.rounds, 1)
        reply.counted.SetInParent()
        reply.counted.rounds.extend(n for n, past in rounds if past.has_report_of(self._member))
        return reply

    def _sealed(self, reply: Reply) -> bytes:
        return Envelope(box=self._credential.seal(reply.SerializeToString())).SerializeToString()


def refusal(study: LiveStudy, visit: Visit, error: MalformedError | StoreError) -> bytes:
    """Signed, since whoever is refused may hold no key to open an envelope."""
    context = study.keys.terms.digest + visit.tag
    signed = sign(study.keys.signer, receipt_refusing(error), context)
    return Envelope(refusal=signed).SerializeToString()


def receipt_refusing(error: MalformedError | StoreError) -> Receipt:
    if isinstance(error, StoreError):
        return Receipt(refusal="the store cannot be written just now", retry=True)
    return Receipt(refusal=str(error))
