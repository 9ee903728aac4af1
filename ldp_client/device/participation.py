"""One attempt at a device's part in a study. It can start again from the ledger at any point."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ldp_client.core.budget import Standing
from ldp_client.core.responder import Responder, Verdict
from ldp_client.device.ledger import Entry, Ledger
from ldp_client.transport.invites import Invite
from ldp_client.transport.link import Link, backoff
from ldp_client.transport.rosters import keyed_finder, named_finder
from ldp_client.transport.session import FINAL, OpenRound, RefusedError, Session, StudyFailedError
from ldp_client.transport.signing import digest
from ldp_client.transport.submissions import MemberKeys
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import Reply, Request
from ldp_common.arrays import Rows
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_common.files import Match, match_names, write_atomically

logger = logging.getLogger(__name__)

# A visitor waits this long for the next plan, since its next chance may be a day away.
BUSY_SECONDS = 60.0
_VERDICTS = {
    Verdict.COUNTED: "counted",
    Verdict.REPEATED: "counted",
    Verdict.CONFLICTING: "not counted: another device has reported with this invite",
    Verdict.LATE: "not counted: the study is over for this device",
}
_NOTES = {
    Reply.STATUS_OPEN: "nothing more is open for this device",
    Reply.STATUS_BUSY: "the aggregator is preparing the next round",
    Reply.STATUS_PAUSED: "the operator has paused it",
    Reply.STATUS_DONE: "it will ask this device nothing more",
    Reply.STATUS_FAILED: "it was cancelled or failed at the aggregator",
    Reply.STATUS_NOT_JOINED: "joining has closed, so this device is in no output",
    Reply.STATUS_LEFT: "this device has left, and is in no output",
}


@dataclass(frozen=True)
class Outcome:
    """Where a study stands for this device. None of it is sent anywhere.

    `come_back` is in seconds, and is None if there is no need to.
    """

    terms: StudyTerms
    note: str
    come_back: float | None = None
    match: Match | None = None


class Participation:
    def __init__(
        self,
        link: Link,
        terms: StudyTerms,
        invite: Invite,
        ledger: Ledger,
        roster_cache: Path,
        label: str | None = None,
        senders: Collection[str] | None = None,
    ) -> None:
        self._terms, self._invite, self._ledger = terms, invite, ledger
        self._session = Session(link, terms, MemberKeys(invite.member_key))
        self._roster_cache, self._label = roster_cache, label
        self._senders, self._sender_places = senders, _row([])
        self._skip: set[int] = set()

    async def run(self, contacts: Collection[str], stay: bool) -> Outcome:
        """Answer what is open and, if `stay`, all that follows."""
        name, balance = self._terms.name, self._ledger.balance()
        account = balance.accounts.get(name)
        if account and account.standing == Standing.WITHDRAWN:
            return await self.withdraw()
        try:
            if not (account and account.standing == Standing.DONE):
                balance.require(self._terms.study)
            if self._terms.study.directed and self._senders is None:
                raise InputError(
                    f"study {name!r} is about arcs: give --senders too, even if the file is empty"
                )
        except BudgetError, InputError:
            with suppress(RefusedError):
                await self._session.tell(Request.PURPOSE_DECLINE)
            raise
        if (choices := self._terms.study.label_set) and self._label not in choices:
            logger.warning("no label of the study's was given, so the answer is a random one")
        try:
            member, match = await self.locate(contacts)
            reply = await self._answer_plans(member, match.places, stay)
        except BudgetError, MalformedError:
            self._close(Standing.LEFT)
            raise
        status = Reply.STATUS_DONE if reply.last else reply.status
        if status in FINAL:
            self._close(Standing.DONE if status == Reply.STATUS_DONE else Standing.LEFT)
        if status == Reply.STATUS_FAILED:
            raise StudyFailedError(f"study {name!r} was cancelled or failed at the aggregator")
        come_back = None if status in FINAL else reply.come_back
        return Outcome(self._terms, _NOTES.get(status, "its state is unknown"), come_back, match)

    async def withdraw(self) -> Outcome:
        if (await self._session.tell(Request.PURPOSE_LEAVE)).status == Reply.STATUS_LEFT:
            return Outcome(self._terms, _NOTES[Reply.STATUS_LEFT])
        return Outcome(self._terms, "it had ended before the aggregator heard of the leaving")

    async def locate(self, contacts: Collection[str]) -> tuple[int, Match]:
        """This member's place in the roster, and its contacts' places.

        Both come from the one roster that the terms fix. If a place could change between rounds,
        two scopes that look disjoint could cover one contact twice.
        """
        terms = self._terms.message
        finder = keyed_finder if terms.keyed_roster else named_finder
        place_of = finder(await self._roster(), terms.nodes)
        if (member := place_of(self._invite.member)) is None:
            raise InputError(f"{self._invite.member!r} is not in the roster of {terms.study!r}")
        self._sender_places = _row(match_names(self._senders or (), place_of).places)
        return member, match_names(contacts, place_of)

    async def _roster(self) -> bytes:
        with suppress(FileNotFoundError):
            if (
                digest(cached := self._roster_cache.read_bytes())
                == self._terms.message.roster_digest
            ):
                return cached
        roster = await self._session.roster()
        write_atomically(self._roster_cache, roster)
        return roster

    async def _answer_plans(self, member: int, places: list[int], stay: bool) -> Reply:
        """Returns the aggregator's last reply."""
        keys = MemberKeys(self._invite.member_key, first=member)
        self._session = Session(self._session.link, self._terms, keys)
        contacts = _row(places)
        await self._send_again([entry for entry in self._entries() if entry.verdict is None])
        replies = self._session.follow([member], self._skip) if stay else self._visit(member)
        async with aclosing(replies):
            async for reply in replies:
                if reply.HasField("counted"):
                    await self._send_lost(reply.counted.rounds)
                if reply.notice:
                    await self._answer(self._session.round_in(reply), member, contacts)
        return reply

    async def _visit(self, member: int) -> AsyncGenerator[Reply]:
        purpose, pauses = Request.PURPOSE_PLAN, backoff(0.02, 2)
        give_up = time.monotonic() + BUSY_SECONDS
        while True:
            reply = await self._session.ask(member, Request(purpose=purpose, skip=self._skip))
            yield reply
            purpose = Request.PURPOSE_NEXT_PLAN
            if reply.status == Reply.STATUS_BUSY and time.monotonic() < give_up:
                await asyncio.sleep(next(pauses))
            elif reply.last or not reply.notice:
                return

    async def _answer(self, current: OpenRound, member: int, contacts: Rows) -> None:
        number = current.plan.round
        entry = next((entry for entry in self._entries() if entry.round == number), None)
        if entry and entry.plan != current.encoded:
            logger.warning("round %d: not answered again, though its plan has changed", number)
            self._skip.add(number)
        elif not current.plan.asked[member]:
            self._skip.add(number)
        else:
            if entry is None:
                study, label = self._terms.study, None
                self._ledger.join(study, self._terms.signed)
                if study.label_epsilon:
                    label = np.array([self._ledger.noisy_label(study, self._label)])
                responder = Responder(
                    study,
                    np.array([member]),
                    contacts,
                    noisy_labels=label,
                    senders=self._sender_places,
                )
                entry = self._ledger.answer(current.encoded, responder)
            await self._send(entry)

    async def _send_lost(self, counted: Collection[int]) -> None:
        if lost := [e for e in self._entries() if e.is_counted and e.round not in counted]:
            logger.warning("the aggregator has lost %d counted reports; sending again", len(lost))
            self._ledger.forget_verdicts(self._terms.name, [entry.round for entry in lost])
            await self._send_again(lost)

    async def _send_again(self, entries: list[Entry]) -> None:
        for entry in entries:
            with suppress(RefusedError):  # a restored aggregator may not have reached this round
                await self._send(entry)

    async def _send(self, entry: Entry) -> None:
        reports = {self._session.keys.first: entry.report}
        submission = self._session.submission(OpenRound.of(self._terms, entry.plan), reports)
        receipt = await self._session.deliver(submission)
        verdicts, checkpoint = receipt.verdicts, receipt.checkpoint
        if len(verdicts) != 1 or verdicts[0] not in _VERDICTS or checkpoint.records >= 1 << 63:
            raise MalformedError("the receipt is out of range")
        self._ledger.keep_receipt(self._terms.name, entry.round, verdicts[0], checkpoint)
        outcome = _VERDICTS[Verdict(verdicts[0])]
        logger.info("round %d: sent %d bytes, %s", entry.round, len(submission), outcome)

    def _entries(self) -> list[Entry]:
        return self._ledger.entries(self._terms.name)

    def _close(self, standing: Standing) -> None:
        account = self._ledger.balance().accounts.get(self._terms.name)
        if account and account.standing == Standing.JOINED:
            self._ledger.close_account(self._terms.name, standing)


def _row(places: list[int]) -> Rows:
    return Rows(np.array(places, np.int64), np.array([0, len(places)]))
