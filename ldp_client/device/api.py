"""What an application embeds.

with Device.enroll("state", "ana.invite", budget=3) as device:
    await device.take_part("friends", contacts=["ben", "cho"])
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from ldp_client.core.epsilon import DELTA_UNIT, UNIT, delta_units, millionths
from ldp_client.device.ledger import Ledger, Standing
from ldp_client.device.participation import Participation
from ldp_client.transport.history import witness
from ldp_client.transport.invites import Card, Invite
from ldp_client.transport.link import Link, LinkError, T, backoff
from ldp_client.transport.session import StudyTerms, fetch_offer
from ldp_client.wire.exchange_pb2 import Checkpoint
from ldp_common.errors import InputError
from ldp_common.files import write_atomically

logger = logging.getLogger(__name__)

# A device and its study may be started together, but a mistyped name should not wait for ever.
UNKNOWN_STUDY_SECONDS = 10.0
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
    """An enrolled device. Cancelling or killing it at any point loses nothing."""

    def __init__(self, state: str | PathLike[str], route: Route | None = None) -> None:
        self.state, self.route = Path(state), route or Route()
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
    ) -> Self:
        """Enrolling again can renew the invite or lower the budget, and keeps what is spent.

        A device takes part in no study with a delta unless it first enrols with one.
        """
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
        if new != old:
            write_atomically(state / _INVITE, new.encode())
        return cls(state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.ledger.close()

    def status(self) -> dict[str, float]:
        """The figures bound what this device's reports reveal about any one contact."""
        balance = self.ledger.balance()
        status = {"budget": balance.budget / UNIT, "spent": balance.spent / UNIT}
        if balance.delta:
            spent = sum(account.delta for account in balance.accounts.values() if account.spent)
            status |= {"delta": balance.delta / DELTA_UNIT, "delta_spent": spent / DELTA_UNIT}
        return status

    async def preview(self, study: str) -> StudyTerms:
        """The study's terms. Nothing is reserved or spent."""
        async with self.route.connect(self.invite.card) as link:
            return await self._offer(link, study)

    async def take_part(self, study: str, contacts: Iterable[str]) -> None:
        """Return when this device's part is done, reconnecting for as long as that takes."""
        if isinstance(contacts, str):
            raise InputError("contacts must be a collection of names, not one string")
        listed = set(contacts)
        if not all(isinstance(name, str) for name in listed):
            raise InputError("contacts must be names, as strings")
        account = self.ledger.balance().accounts.get(study)
        if account and account.standing == Standing.DONE:
            return

        async def attempt(link: Link) -> None:
            offer = await self._offer(link, study)
            if study not in self.ledger.balance().accounts:
                logger.info("%s", offer.describe())
            roster_cache = self.state / _ROSTER
            await Participation(link, offer, self.invite, self.ledger, roster_cache).run(listed)

        await self._persistently(attempt)

    def leave(self, study: str) -> None:
        """Free what an unfinished study has reserved. What it has spent stays spent."""
        if study not in self.ledger.balance().accounts:
            raise InputError(f"this device has not joined a study called {study!r}")
        self.ledger.close_account(study, Standing.LEFT)

    async def verify(self, seen: Iterable[Checkpoint] = ()) -> Checkpoint:
        """Check that the aggregator's log still holds every checkpoint in a receipt."""
        card, checkpoints = self.invite.card, [*seen, *self.ledger.checkpoints()]
        async with self.route.connect(card) as link:
            return await witness(link, card.public_key, checkpoints)

    async def _offer(self, link: Link, study: str) -> StudyTerms:
        public_key = self.invite.card.public_key
        if account := self.ledger.balance().accounts.get(study):
            return StudyTerms(account.signed_terms, public_key)
        give_up = time.monotonic() + UNKNOWN_STUDY_SECONDS
        if not (offer := await fetch_offer(link, public_key, study)):
            logger.info("the aggregator has no study called %r yet; waiting", study)
        while not offer:
            if time.monotonic() > give_up:
                raise InputError(f"the aggregator has no study called {study!r}")
            await asyncio.sleep(0.5)
            offer = await fetch_offer(link, public_key, study)
        return offer

    async def _persistently(self, attempt: Callable[[Link], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with self.route.connect(self.invite.card) as link:
                return await attempt(link)

        pauses = backoff(FIRST_PAUSE, LONGEST_PAUSE)
        while True:
            began = time.monotonic()
            try:
                # grpclib cancels a task whose connection drops, so that must not be the caller's.
                return await asyncio.create_task(connected())
            except LinkError as error:
                if time.monotonic() - began > 2 * LONGEST_PAUSE:  # the link had been working
                    pauses = backoff(FIRST_PAUSE, LONGEST_PAUSE)
                pause = next(pauses)
                logger.warning("%s; trying again in %.1f s", error, pause)
                await asyncio.sleep(pause)
