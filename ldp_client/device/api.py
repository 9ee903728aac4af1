"""What an application embeds.

with Device.enroll("state", "ana.invite", budget=3) as device:
    await device.visit(contacts=["ben", "cho"], study="friends")
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

from ldp_client.core.budget import Standing
from ldp_client.core.epsilon import DELTA_UNIT, UNIT, delta_units, millionths
from ldp_client.device.ledger import Ledger
from ldp_client.device.participation import Outcome, Participation
from ldp_client.transport.history import witness
from ldp_client.transport.invites import Card, Invite
from ldp_client.transport.link import Link, LinkError, backoff
from ldp_client.transport.session import StudyFailedError
from ldp_client.transport.terms import StudyTerms, fetch_open_studies, fetch_terms
from ldp_client.wire.exchange_pb2 import Checkpoint
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_common.files import Match, write_atomically

logger = logging.getLogger(__name__)

# A device and its study may be started together, but a mistyped name should not wait for ever.
UNKNOWN_STUDY_SECONDS = 10.0
VISIT_SECONDS = 10.0  # how long a visitor tries to reach an aggregator that is away
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 30.0
_INVITE, _LEDGER, _ROSTER = "invite.json", "ledger.sqlite", "roster"


@dataclass(frozen=True)
class Route:
    """How to reach the aggregator. `broker` replaces the one in the invite."""

    transport: str = "grpc"
    broker: str | None = None

    def connect(self, card: Card) -> AbstractAsyncContextManager[Link]:
        try:
            if self.transport == "grpc":
                from ldp_client.transport import grpc_link

                return grpc_link.connect(card.address, card.authority)
            if self.transport == "mqtt" and (broker := self.broker or card.broker):
                from ldp_client.transport import mqtt_link

                return mqtt_link.connect(broker, card.public_key)
        except ModuleNotFoundError as error:
            extra = f"ldpgraph-client[{self.transport}]"
            raise InputError(f"{error.name} is not installed; install {extra}") from error
        raise InputError("the transport must be grpc, or mqtt with a broker; the invite names none")


class Device:
    """An enrolled device. Cancelling or killing it at any point loses nothing.

    `label` is the member's private label, for a study that asks for one. `senders` are those who
    have an arc to it, and then its contacts are those to whom it has one. A device joins a directed
    study only if it has them, and in any other study they are contacts too.
    """

    def __init__(
        self,
        state: str | PathLike[str],
        route: Route | None = None,
        label: str | None = None,
        senders: Iterable[str] | None = None,
    ) -> None:
        self.senders = None if senders is None else _listed(senders)
        self.state, self.route, self.label = Path(state), route or Route(), label
        if not (self.state / _INVITE).exists():
            raise InputError(f"{self.state} is not enrolled; run `ldp-client enroll` first")
        self.invite = Invite.read(self.state / _INVITE)
        self.ledger = Ledger(self.state / _LEDGER)

    @classmethod
    def enroll(
        cls,
        state: str | PathLike[str],
        invite: str | PathLike[str],
        budget: float | str,
        delta: float | str | None = None,
        label_budget: float | str | None = None,
    ) -> Self:
        """Enrolling again can renew the invite or lower the budget, and keeps what is spent.

        A device takes part in no study with a delta unless it first enrols with one, and in
        none that asks for a label until it has a `label_budget`.
        """
        for_labels = None if label_budget is None else millionths(label_budget, "the label budget")
        allowed = None if delta is None else delta_units(delta)
        state, limit, new = Path(state), millionths(budget, "the budget"), Invite.read(Path(invite))
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (state / _INVITE).exists():
            with suppress(FileExistsError):
                Ledger.create(state / _LEDGER, limit, allowed or 0)
            with suppress(FileExistsError):
                write_atomically(state / _INVITE, new.encode(), replace=False)
        with cls(state) as device:
            old = device.invite
            if (old.member, old.card.public_key) != (new.member, new.card.public_key):
                raise InputError(f"{state} is enrolled as another member or at another aggregator")
            device.ledger.lower_budget(limit, allowed)
            if for_labels is not None:
                device.ledger.set_label_budget(for_labels)
        if new != old:
            write_atomically(state / _INVITE, new.encode())
        return cls(state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.ledger.close()

    def status(self) -> dict[str, float]:
        """The figures bound what this device's reports reveal about any one contact.

        What a directed study spent is for one arc, and counts twice for a mutual contact.
        """
        balance = self.ledger.balance()
        status = {"budget": balance.budget / UNIT, "spent": balance.spent / UNIT}
        if balance.delta:
            spent = sum(account.delta for account in balance.accounts.values() if account.spent)
            status |= {"delta": balance.delta / DELTA_UNIT, "delta_spent": spent / DELTA_UNIT}
        if balance.label_budget is not None:
            status["label_budget"] = balance.label_budget / UNIT
            status["label_spent"] = balance.label_spent / UNIT
        return status

    async def preview(self, study: str) -> StudyTerms:
        """The study's terms. Nothing is reserved or spent."""
        async with self.route.connect(self.invite.card) as link:
            return await self._terms_of(link, study)

    async def open_studies(self) -> list[StudyTerms]:
        """The terms of every study that has not ended. Nothing is reserved or spent."""
        async with self.route.connect(self.invite.card) as link:
            return await self._open_studies(link)

    async def match(self, study: str, contacts: Iterable[str]) -> Match:
        """Which contacts are in the study's roster. They are looked up here, and never sent."""
        listed = _listed(contacts)
        async with self.route.connect(self.invite.card) as link:
            terms = await self._terms_of(link, study)
            return (await self._part_in(terms, link).locate(listed))[1]

    async def take_part(self, study: str, contacts: Iterable[str]) -> Outcome:
        """Join a study and stay until this device's part is done, reconnecting as needed."""
        return await self._run(study, _listed(contacts), stay=True)

    async def visit(
        self, contacts: Iterable[str], study: str | None = None, join_up_to: float | None = None
    ) -> list[Outcome]:
        """Answer what is open, and return. It raises `LinkError` if the aggregator stays away.

        Naming a `study` joins it. Otherwise it gives an outcome for each open study, answers
        those already joined, and joins only those that cost at most `join_up_to`.
        """
        listed = _listed(contacts)
        if study is not None:
            return [await self._run(study, listed, stay=False)]
        limit = 0 if join_up_to is None else millionths(join_up_to, "the cost to join up to")

        async def attempt(link: Link) -> list[Outcome]:
            studies = await self._open_studies(link)
            return [await self._run_if_allowed(link, terms, listed, limit) for terms in studies]

        return await self._persistently(attempt, VISIT_SECONDS)

    def leave(self, study: str) -> None:
        """Answer no more, and free what the study has reserved. What it has spent stays spent.

        The aggregator hears of it from `withdraw`, or at the next visit.
        """
        if study not in self.ledger.balance().accounts:
            raise InputError(f"this device has not joined a study called {study!r}")
        self.ledger.close_account(study, Standing.WITHDRAWN)

    async def withdraw(self, study: str) -> Outcome:
        """`leave`, and tell the aggregator, which keeps this member out of the release."""
        self.leave(study)
        terms = self.joined_terms()[study]
        return await self._persistently(lambda link: self._part_in(terms, link).withdraw(), 0)

    def move(self, card: str | PathLike[str]) -> None:
        """Take a new address and broker from a public card. Whom it trusts does not change."""
        old, new = self.invite.card, Card.read(Path(card))
        if new.public_key != old.public_key:
            raise InputError(f"{card} is the card of another aggregator")
        self.invite = replace(self.invite, card=replace(new, authority=old.authority))
        write_atomically(self.state / _INVITE, self.invite.encode())

    def joined_terms(self) -> dict[str, StudyTerms]:
        """The terms of each study in the ledger, as this device agreed to them."""
        accounts, key = self.ledger.balance().accounts, self.invite.card.public_key
        return {name: StudyTerms(account.signed_terms, key) for name, account in accounts.items()}

    async def verify(self, seen: Iterable[Checkpoint] = ()) -> Checkpoint:
        """Check that the aggregator's log still holds every checkpoint in a receipt."""
        card, checkpoints = self.invite.card, [*seen, *self.ledger.checkpoints()]
        async with self.route.connect(card) as link:
            return await witness(link, card.public_key, checkpoints)

    def _part_in(self, terms: StudyTerms, link: Link) -> Participation:
        return Participation(
            link, terms, self.invite, self.ledger, self.state / _ROSTER, self.label, self.senders
        )

    async def _run(self, study: str, contacts: list[str], stay: bool) -> Outcome:
        async def attempt(link: Link) -> Outcome:
            terms = await self._terms_of(link, study)
            if study not in self.ledger.balance().accounts:
                logger.info("%s", terms.describe())
            return await self._part_in(terms, link).run(contacts, stay)

        account = self.ledger.balance().accounts.get(study)
        if not (account and account.standing == Standing.DONE):
            return await self._persistently(attempt, math.inf if stay else VISIT_SECONDS)
        try:  # The aggregator may have been restored from a backup since.
            return await self._persistently(attempt, 0)
        except LinkError as error:
            return Outcome(self.joined_terms()[study], f"its reports were not checked: {error}")

    async def _run_if_allowed(
        self, link: Link, terms: StudyTerms, contacts: list[str], limit: int
    ) -> Outcome:
        account = self.ledger.balance().accounts.get(terms.name)
        if account and account.signed_terms != terms.signed:
            return Outcome(terms, "this device has joined another study of that name")
        is_joined = account and account.standing != Standing.LEFT
        cost = max(terms.message.epsilon_device, terms.message.label_epsilon)
        if not is_joined and cost > limit:
            return Outcome(terms, "open, and not joined")
        try:
            return await self._part_in(terms, link).run(contacts, stay=False)
        except (BudgetError, InputError, MalformedError, StudyFailedError) as error:
            return Outcome(terms, str(error))  # one study must not hold up the others

    async def _open_studies(self, link: Link) -> list[StudyTerms]:
        """It also frees the reservation of each study that has ended."""
        studies = await fetch_open_studies(link, self.invite.card.public_key)
        for name, account in self.ledger.balance().accounts.items():
            terms = StudyTerms(account.signed_terms, self.invite.card.public_key)
            if account.standing == Standing.JOINED and studies.has_ended(terms):
                self.ledger.close_account(name, Standing.DONE)
        return studies.terms

    async def _terms_of(self, link: Link, study: str) -> StudyTerms:
        public_key, accounts = self.invite.card.public_key, self.ledger.balance().accounts
        if any(a.standing == Standing.JOINED and a.study != study for a in accounts.values()):
            await self._open_studies(link)
        if account := accounts.get(study):
            return StudyTerms(account.signed_terms, public_key)
        give_up = time.monotonic() + UNKNOWN_STUDY_SECONDS
        if not (terms := await fetch_terms(link, public_key, study)):
            logger.info("the aggregator has no study called %r yet; waiting", study)
        while not terms:
            if time.monotonic() > give_up:
                raise InputError(f"the aggregator has no study called {study!r}")
            await asyncio.sleep(0.5)
            terms = await fetch_terms(link, public_key, study)
        return terms

    async def _persistently[T](self, attempt: Callable[[Link], Awaitable[T]], seconds: float) -> T:
        """Try again for up to `seconds` after the first failure."""

        async def connected() -> T:
            async with self.route.connect(self.invite.card) as link:
                return await attempt(link)

        pauses, give_up = backoff(FIRST_PAUSE, LONGEST_PAUSE), math.inf
        while True:
            began = time.monotonic()
            try:
                # grpclib cancels a task whose connection drops, so that must not be the caller's.
                return await asyncio.create_task(connected())
            except LinkError as error:
                if time.monotonic() - began > 2 * LONGEST_PAUSE:  # the link had been working
                    pauses = backoff(FIRST_PAUSE, LONGEST_PAUSE)
                give_up, pause = min(give_up, time.monotonic() + seconds), next(pauses)
                if time.monotonic() + pause > give_up:
                    raise
                logger.warning("%s; trying again in %.1f s", error, pause)
                await asyncio.sleep(pause)


def _listed(contacts: Iterable[str]) -> list[str]:
    if isinstance(contacts, str):
        raise InputError("contacts must be a collection of names, not one string")
    listed = list(contacts)
    if not all(isinstance(name, str) for name in listed):
        raise InputError("contacts must be names, as strings")
    return listed
