"""One attempt at a device's part in a study. It can start again from the ledger at any point."""

from __future__ import annotations

import logging
from collections.abc import Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ldp_client.core.responder import Responder, Verdict
from ldp_client.device.ledger import Entry, Ledger, Standing
from ldp_client.transport.invites import Invite
from ldp_client.transport.link import Link
from ldp_client.transport.rosters import names_in
from ldp_client.transport.session import Session, StudyFailedError, StudyTerms
from ldp_client.transport.signing import ForgedError, digest
from ldp_client.transport.submissions import MemberKeys
from ldp_client.wire.exchange_pb2 import Wanted
from ldp_common.arrays import Ints, Rows
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_common.files import spelling, write_atomically

logger = logging.getLogger(__name__)

OUTCOMES = {
    Verdict.COUNTED: "counted",
    Verdict.REPEATED: "counted",
    Verdict.CONFLICTING: "not counted: another device has reported with this invite",
    Verdict.LATE: "not counted: the round had closed",
}


@dataclass(frozen=True, eq=False)
class Participation:
    link: Link
    offer: StudyTerms
    invite: Invite
    ledger: Ledger
    roster_cache: Path

    async def run(self, contacts: Collection[str]) -> None:
        study = self.offer.terms.study
        self.ledger.balance().require(self.offer.study)
        members, listed = await self._locate(contacts)
        self.ledger.join(self.offer)
        try:
            await self._answer_rounds(members, listed)
        except (BudgetError, MalformedError, StudyFailedError):
            self.ledger.close_account(study, Standing.LEFT)
            raise
        self.ledger.close_account(study, Standing.DONE)

    async def _locate(self, contacts: Collection[str]) -> tuple[Ints, Rows]:
        """This member's place in the roster, and its contacts' places. Strangers are ignored."""
        # Each contact gets one place, even in a roster that spells it twice.
        unplaced, places, member = set(map(spelling, contacts)), [], None
        for place, name in enumerate(names_in(await self._roster(), self.offer.terms.nodes)):
            if name == self.invite.member:
                member = place
            elif (spelt := spelling(name)) in unplaced:
                unplaced.remove(spelt)
                places.append(place)
        if member is None:
            study = self.offer.terms.study
            raise InputError(f"{self.invite.member!r} is not in the roster of study {study!r}")
        return np.array([member]), Rows(np.array(places, np.int64), np.array([0, len(places)]))

    async def _roster(self) -> bytes:
        expected = self.offer.terms.roster_digest

        def read(roster: bytes) -> bytes:
            if digest(roster) != expected:
                raise ForgedError("the roster is not the one that the terms name")
            return roster

        with suppress(FileNotFoundError, ForgedError):
            return read(self.roster_cache.read_bytes())
        roster = await self.link.fetch(Wanted(roster=expected).SerializeToString(), read)
        write_atomically(self.roster_cache, roster)
        return roster

    async def _answer_rounds(self, members: Ints, contacts: Rows) -> None:
        keys = MemberKeys(self.invite.member_key, first=int(members[0]))
        session = Session(self.link, self.offer, keys)
        entries = self.ledger.entries(self.offer.terms.study)
        for entry in entries:
            await self._send(session, members, entry)
        after = entries[-1].round if entries else 0
        async with aclosing(session.calls(members, after)) as calls:
            async for call in calls:
                entry = self.ledger.answer(call, Responder(self.offer.study, members, contacts))
                await self._send(session, members, entry)

    async def _send(self, session: Session, members: Ints, entry: Entry) -> None:
        if entry.verdict is not None:
            return
        study = self.offer.terms.study
        reports = {int(members[0]): entry.report}
        submission = session.submission(self.offer.call(entry.plan), reports)
        receipt = await session.deliver(submission)
        verdicts, records = receipt.verdicts, receipt.checkpoint.records
        if len(verdicts) != 1 or verdicts[0] not in OUTCOMES or records >= 1 << 63:
            raise MalformedError("the receipt is out of range")
        self.ledger.keep_receipt(study, entry.round, receipt)
        outcome = OUTCOMES[Verdict(verdicts[0])]
        logger.info("round %d: sent %d bytes, %s", entry.round, len(submission), outcome)
