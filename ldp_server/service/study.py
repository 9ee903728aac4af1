"""One study with a clock: it collects a round, seals it, takes a step and announces the next."""

import asyncio
import concurrent.futures
import contextlib
import logging
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator

import numpy as np

from ldp_client.transport.submissions import round_context
from ldp_client.wire.exchange_pb2 import Receipt, Record
from ldp_common.arrays import Ints
from ldp_common.database import StoreError
from ldp_common.errors import LdpError, MalformedError
from ldp_server.engine.pacing import Pace
from ldp_server.engine.rounds import Engine, Round
from ldp_server.service.intake import Intake
from ldp_server.service.journal import CANCELLED, DEPARTURES, Journal, Orders, decode_members
from ldp_server.service.signed_terms import StudyKeys

logger = logging.getLogger(__name__)

STORE_RETRY_SECONDS = 1.0
# A step sets the whole process's thread limits, and may need much of its memory.
_ONE_STEP_AT_A_TIME = threading.Lock()


class LiveStudy:
    """`engine` may be part-way through, and then `lap` is as in `Pace`."""

    def __init__(
        self,
        keys: StudyKeys,
        engine: Engine,
        journal: Journal,
        orders: Orders | None = None,
        lap: float = 0.0,
    ) -> None:
        self.keys, self.engine, self.journal = keys, engine, journal
        self.orders = orders or Orders()
        self.pace = Pace(engine, self.orders.rules, lap)
        self.intake = Intake(engine, journal, self._note_commit, self.interrupt)
        self.is_collecting = engine.open_round is not None
        self._progressed = asyncio.Event()
        self._connections = np.zeros(engine.study.nodes, np.int32)
        self._waiters: dict[asyncio.Future[None], Ints | None] = {}
        self._contexts: list[bytes] = []
        self._notices: dict[int, bytes] = {}
        self._roster: bytes | None = None
        if len(engine.rounds) > 1 and (current := engine.open_round):
            current.excuse(np.flatnonzero(~engine.joined))  # a format-1 plan may ask them
        self.pace.open(time.monotonic())  # the aggregator's downtime should drop no device
        self._announce()

    async def run(self) -> None:
        """Return when the study is over. Any failure but lack of memory is kept in the engine."""
        while not self.engine.is_over:
            try:
                if current := self.engine.open_round:
                    await self._collect(current)
                elif self.orders.paused:
                    await self._progress(math.inf)
                else:
                    await self._step()
            except MemoryError:
                raise  # the budget is spent, and the same step may fit another time
            except Exception as error:
                reason = str(error) or type(error).__name__
                await self._record(self.journal.add_failure, reason)
                self._log("study failed", reason=reason)
                self.engine.failure = error
                self._announce()

    async def receive(self, round_number: int, tagged: dict[int, bytes]) -> Receipt:
        if not 1 <= round_number <= len(self._contexts):
            raise MalformedError(f"the study has no round {round_number}")
        forged = self.keys.members.first_forged(self._contexts[round_number - 1], tagged.items())
        if forged is not None:
            raise MalformedError(f"the report lacks the credential of member {forged}")
        return await self.intake.receive(round_number, tagged)

    def notice(self, number: int) -> bytes:
        if number not in self._notices:
            self._notices[number] = self.keys.notice(self.engine.rounds[number - 1].encoded)
        return self._notices[number]

    async def roster(self) -> bytes:
        if self._roster is None:
            self._roster = await asyncio.to_thread(self.journal.roster)
        return self._roster

    def hand_over(self, member: int) -> bool:
        """Give a member the open rolling plan if it can take it. `intake.flush` stores that."""
        if is_handed := self.is_collecting and self.engine.rounds[-1].hand_to(member):
            self.intake.handed.append(member)
            self._note_commit(True)
        return is_handed

    def note_visit(self, member: int, is_new: bool) -> None:
        if self.is_collecting and not self.orders.paused:
            self.expect(member)
            self.pace.note_visit(member, is_new)
            self._progressed.set()

    def expect(self, member: int) -> None:
        """A member that declined has changed its mind."""
        if self.is_collecting and len(self.engine.rounds) == 1 and not self.engine.left[member]:
            self.engine.rounds[0].expect(member)

    def decline(self, member: int) -> None:
        if self.is_collecting and len(self.engine.rounds) == 1:
            self.engine.rounds[0].excuse(np.array([member]))
            self._progressed.set()

    async def leave(self, member: int) -> None:
        if not self.engine.left[member] and await asyncio.to_thread(
            self.journal.add_departure, member
        ):
            self._remove(np.array([member]))

    def obey(self, record: Record, data: bytes) -> None:
        """Act on a record that an operator's command has put in the log."""
        if record.kind in DEPARTURES:
            return self._remove(decode_members(data))
        self.orders.add(record)
        self.pace.rules = self.orders.rules
        if record.kind == Record.KIND_RESUME:
            self.pace.interrupt(time.monotonic())
        if self.orders.cancelled:
            self.engine.failure = LdpError(CANCELLED)
        self._log(f"{Record.Kind.Name(record.kind).removeprefix('KIND_').lower()} ordered")
        return self._announce()

    def interrupt(self) -> None:
        """Reports cannot be taken just now, so no deadline may pass."""
        self.pace.interrupt(time.monotonic())

    @contextlib.contextmanager
    def connected(self, members: Ints) -> Iterator[None]:
        self.pace.connected += int(np.count_nonzero(self._connections[members] == 0))
        self._connections[members] += 1
        try:
            yield
        finally:
            self._connections[members] -= 1
            self.pace.connected -= int(np.count_nonzero(self._connections[members] == 0))
            self._progressed.set()

    async def news_for(self, members: Ints | None) -> None:
        """Wait for a plan that asks one of these members, or for any, or for a change of state."""
        self._waiters[waiter := asyncio.get_running_loop().create_future()] = members
        try:
            await waiter
        finally:
            del self._waiters[waiter]

    def closes_at(self, current: Round) -> float:
        """When the open round should close if nothing more happens, on the monotonic clock."""
        engine, pace, number = self.engine, self.pace, current.plan.round
        engine.intermittent = self.is_intermittent()
        if self.orders.paused or pace.shortfall():
            return math.inf
        if self.orders.closed_round == number or not current.missing:
            return -math.inf
        is_wave = number > 1 and 2 * current.charged < pace.joined
        offline = is_wave and not engine.intermittent and not current.vacancies
        offline = offline and not self._connections[current.owing].any()
        held = self.orders.held_until.get(number, -math.inf) - time.time() + time.monotonic()
        return max(pace.closes_at(absentees_are_offline=offline), held)

    def is_about_to_step(self) -> bool:
        """Whether a visitor with nothing to answer should wait a moment for the next plan."""
        current = self.engine.open_round
        if not (current and self.is_collecting):
            return True
        is_full = current.quota and not current.vacancies and not self.pace.shortfall()
        return bool(is_full) or self.closes_at(current) <= time.monotonic()

    def is_intermittent(self) -> bool:
        return 2 * self.pace.connected < self.pace.joined

    async def _collect(self, current: Round) -> None:
        while not (current.sealed or self.engine.is_over):
            if (due := self.closes_at(current)) > time.monotonic():
                await self._progress(due)
                continue
            try:
                await self._seal()
            except StoreError as error:
                await self._wait_for_store(error)
                self._announce()
        if current.sealed:
            self._log("round closed", missing=current.waiting)

    async def _progress(self, until: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if math.isinf(until) else until - time.monotonic()):
                await self._progressed.wait()
        self._progressed.clear()

    async def _seal(self) -> None:
        self.is_collecting = False  # so that nobody is handed the plan between the two writes
        try:
            await self.intake.flush()
            async with self.intake.lock:
                await asyncio.to_thread(self.journal.add_seal, self.engine)
                self.engine.seal()
        except StoreError:
            self.is_collecting = True
            raise

    async def _step(self) -> None:
        engine = self.engine
        # Late reports wait, so that none is called counted and then missed by the release.
        async with self.intake.lock:
            self.pace.recount()
            engine.intermittent = self.is_intermittent()
            step = await _in_background(engine.next_step)
            await self._record(self.journal.add_step, step)
            engine.publish(step)
        self.is_collecting = engine.release is None
        self.pace.open(time.monotonic())
        if engine.release is None:
            self._log("round opened", asked=engine.rounds[-1].missing)
        else:
            self._log("study released", edges=len(engine.release.edges), turnout=engine.turnout)
        self._announce(everyone=engine.is_over or len(engine.rounds) <= 2)

    async def _record[T](self, add: Callable[[Engine, T], None], event: T) -> None:
        """A full disk pauses the study, and does not end it."""
        while True:
            try:
                return await asyncio.to_thread(add, self.engine, event)
            except StoreError as error:
                await self._wait_for_store(error)

    def _wait_for_store(self, error: StoreError) -> Awaitable[None]:
        self._log("study paused", reason=str(error))
        self.interrupt()
        return asyncio.sleep(STORE_RETRY_SECONDS)

    def _note_commit(self, in_open_round: bool) -> None:
        if in_open_round:
            self.pace.note_arrival(time.monotonic())
        self._progressed.set()

    def _remove(self, members: Ints) -> None:
        if not self.engine.left[members].all():
            self.engine.leave(members)
            self.pace.recount()
            self._announce()

    def _announce(self, everyone: bool = True) -> None:
        rounds, signed = self.engine.rounds, self.keys.terms.signed
        self._contexts += [round_context(signed, r.encoded) for r in rounds[len(self._contexts) :]]
        self._progressed.set()
        for waiter, members in self._waiters.items():
            is_news = (
                everyone or members is None or np.count_nonzero(rounds[-1].plan.asked[members])
            )
            if is_news and not waiter.done():
                waiter.set_result(None)

    def _log(self, event: str, **fields: object) -> None:
        place = {"study": self.engine.study.name, "round": len(self.engine.rounds)}
        logger.info(event, extra={"fields": place | fields})


async def _in_background[T](work: Callable[[], T]) -> T:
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
