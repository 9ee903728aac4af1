"""One study with a clock: it collects a round, seals it, takes a step and announces the next."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

import numpy as np

from ldp_client.core.questions import Plan
from ldp_client.transport.submissions import round_context
from ldp_client.wire.exchange_pb2 import Receipt
from ldp_common.arrays import Ints
from ldp_common.database import StoreError
from ldp_common.errors import LdpError, MalformedError
from ldp_server.engine.rounds import Engine, Round
from ldp_server.service.intake import Intake
from ldp_server.service.journal import Journal
from ldp_server.service.signed_terms import SignedTerms

T = TypeVar("T")
logger = logging.getLogger(__name__)

STORE_RETRY_SECONDS = 1.0
# A step sets the whole process's thread limits, and may need much of its memory.
_ONE_STEP_AT_A_TIME = threading.Lock()


class LiveStudy:
    """`engine` may be part-way through. Only a simulator knows who will be `absent`."""

    def __init__(
        self,
        charter: SignedTerms,
        engine: Engine,
        journal: Journal,
        failure: Exception | None = None,
        absent: Callable[[Plan], int] = lambda plan: 0,
        on_progress: Callable[[Engine], None] = lambda engine: None,
    ) -> None:
        self.charter, self.engine, self.failure = charter, engine, failure
        self._progressed, self._announced = asyncio.Event(), asyncio.Event()
        self.intake = Intake(engine, journal, self._progressed.set)
        self._journal, self._absent, self._on_progress = journal, absent, on_progress
        self._contexts: list[bytes] = []
        self._announce()

    @property
    def is_over(self) -> bool:
        return self.engine.release is not None or self.failure is not None

    async def run(self) -> None:
        """Return when the study is over. Any failure but lack of memory is kept in `failure`."""
        while not self.is_over:
            try:
                if current := self.open_round():
                    await self._collect(current)
                self._require_reports()
                await self._step()
            except MemoryError:
                raise  # the budget is spent, and the same step may fit another time
            except Exception as error:
                reason = str(error) or type(error).__name__
                await self._record(self._journal.add_failure, self.engine, reason)
                self._log("study failed", reason=reason)
                self.failure = error
            self._announce()

    def notice(self, members: Ints, after: int) -> bytes:
        """What these members, or with none the whole roster, have yet to hear. May be empty."""
        if len(members) and members[-1] >= self.engine.study.nodes:
            raise MalformedError(f"the roster has no member {members[-1]}")
        if self.is_over:
            return self._notice
        current = self.open_round()
        if current is None or current.plan.round <= after:
            return b""
        is_asked = not len(members) or np.count_nonzero(current.plan.asked[members])
        return self._notice if is_asked else b""

    async def notices(self, members: Ints, after: int) -> AsyncIterator[bytes]:
        while True:
            announced, is_last = self._announced, self.is_over
            if notice := self.notice(members, after):
                after = len(self.engine.rounds)
                yield notice
            if is_last:
                return
            await announced.wait()

    async def receive(self, round_number: int, tagged: dict[int, bytes]) -> Receipt:
        if not 1 <= round_number <= len(self._contexts):
            raise MalformedError(f"the study has no round {round_number}")
        context = self._contexts[round_number - 1]
        forged = self.charter.member_keys.first_forged(context, tagged.items())
        if forged is not None:
            raise MalformedError(f"the report lacks the credential of member {forged}")
        return await self.intake.receive(round_number, tagged)

    def open_round(self) -> Round | None:
        rounds = self.engine.rounds
        return rounds[-1] if rounds and not rounds[-1].sealed else None

    async def _collect(self, current: Round) -> None:
        absent = self._absent(current.plan)
        # The clock restarts with the aggregator, whose downtime should drop no device.
        now = asyncio.get_running_loop().time
        deadline = now() + self.charter.round_seconds
        while current.waiting > absent and now() < deadline:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self._progressed.wait()
            self._progressed.clear()
            self._on_progress(self.engine)
        await self._persist(self._seal)
        self._log("round closed", missing=current.waiting)

    def _require_reports(self) -> None:
        rounds = self.engine.rounds
        if not rounds or any(past.batches for past in rounds):
            return
        if rounds[-1].waiting > self._absent(rounds[-1].plan):
            raise LdpError(
                "no member reported before the deadline: the devices are offline, or refused "
                "because their budgets do not cover the study"
            )

    async def _seal(self) -> None:
        async with self.intake.lock:
            await asyncio.to_thread(self._journal.add_seal, self.engine)
            self.engine.seal()

    async def _step(self) -> None:
        step = await _in_background(self.engine.next_step)
        await self._record(self._journal.add_step, self.engine, step)
        self.engine.publish(step)
        if self.engine.release is None:
            self._log("round opened", asked=self.engine.rounds[-1].waiting)
        else:
            self._log("study released", edges=len(self.engine.release.edges))

    async def _record(self, add: Callable[[Engine, T], None], engine: Engine, event: T) -> None:
        await self._persist(lambda: asyncio.to_thread(add, engine, event))

    async def _persist(self, write: Callable[[], Awaitable[None]]) -> None:
        """A full disk pauses the study, and does not end it."""
        while True:
            try:
                return await write()
            except StoreError as error:
                self._log("study paused", reason=str(error))
                await asyncio.sleep(STORE_RETRY_SECONDS)

    def _announce(self) -> None:
        rounds, signed_terms = self.engine.rounds, self.charter.signed_terms
        for past in rounds[len(self._contexts) :]:
            self._contexts.append(round_context(signed_terms, past.encoded))
        plan = rounds[-1].encoded if rounds and not self.is_over else b""
        self._notice = self.charter.notice(plan, failed=self.failure is not None)
        self._announced.set()
        self._announced = asyncio.Event()

    def _log(self, event: str, **fields: object) -> None:
        place = {"study": self.engine.study.name, "round": len(self.engine.rounds)}
        logger.info(event, extra={"fields": place | fields})


async def _in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but an exit does not wait for it: a step can be taken again."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with _ONE_STEP_AT_A_TIME:
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
