"""Group commit: the submissions that arrive during one write are judged and written together."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ldp_client.core.codec.reports import Reports
from ldp_client.core.responder import Verdict
from ldp_client.transport.submissions import untagged
from ldp_client.wire.exchange_pb2 import Checkpoint, Receipt
from ldp_common.arrays import Ints, Rows
from ldp_common.database import StoreError
from ldp_common.errors import MalformedError
from ldp_server.engine.rounds import Engine
from ldp_server.service.journal import Journal

_REPORTS_AT_ONCE = 1 << 15  # bounds the pause of the event loop
# Most of a commit's cost is fixed, so after a small group the next is given time to fill.
_SMALL_GROUP, _GATHER_SECONDS = 256, 0.025


@dataclass(frozen=True, eq=False)
class _Arrival:
    round: int
    tagged: dict[int, bytes]
    receipt: asyncio.Future[Receipt]

    def settle(self, outcome: Receipt | Exception) -> None:
        if self.receipt.done():  # its sender has gone
            return
        if isinstance(outcome, Exception):
            self.receipt.set_exception(outcome)
        else:
            self.receipt.set_result(outcome)


@dataclass(frozen=True, eq=False)
class _Judged:
    arrivals: list[_Arrival]
    verdicts: dict[int, int]
    fresh_tagged: Reports
    fresh: Reports


class Intake:
    """Holding `lock` keeps reports from being between their verdict and their count.

    `on_commit` is told whether the open round had new reports.
    """

    def __init__(
        self,
        engine: Engine,
        journal: Journal,
        on_commit: Callable[[bool], None],
        on_store_error: Callable[[], None],
    ) -> None:
        self.lock = asyncio.Lock()
        self.verdicts: Counter[int] = Counter()
        self.handed: list[int] = []  # given the open rolling plan, and not yet in the journal
        self._engine, self._journal = engine, journal
        self._on_commit, self._on_store_error = on_commit, on_store_error
        self._queue: list[_Arrival] = []
        self._writer: asyncio.Task[None] | None = None

    async def flush(self) -> None:
        """Return once all of `handed` are in the journal."""
        if self.handed:
            await asyncio.shield(self._flush())  # a caller that hangs up must not cut a write short

    async def receive(self, round_number: int, tagged: dict[int, bytes]) -> Receipt:
        """Take authentic reports, and return once the new ones are in the journal."""
        arrival = _Arrival(round_number, tagged, asyncio.get_running_loop().create_future())
        self._queue.append(arrival)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        return await arrival.receipt

    async def _flush(self) -> None:
        async with self.lock:
            if self.handed:
                await self._write([])

    async def _write(self, tagged: list[Reports]) -> Checkpoint:
        handed, number = self.handed.copy(), len(self._engine.rounds)
        try:
            checkpoint = await asyncio.to_thread(self._journal.add_arrivals, number, handed, tagged)
        except StoreError:
            self._on_store_error()
            raise
        del self.handed[: len(handed)]
        return checkpoint

    async def _drain(self) -> None:
        while self._queue:
            async with self.lock:
                group = self._next_group()
                try:
                    await self._commit(group)
                except Exception as error:
                    for arrival in group:
                        arrival.settle(error)
            if sum(len(arrival.tagged) for arrival in [*group, *self._queue]) < _SMALL_GROUP:
                await asyncio.sleep(_GATHER_SECONDS)

    def _next_group(self) -> list[_Arrival]:
        """A member's second report waits, to be judged against its first."""
        group, later = [], []
        members: set[int] = set()
        for arrival in self._queue:
            if len(members) < _REPORTS_AT_ONCE and members.isdisjoint(arrival.tagged):
                members.update(arrival.tagged)
                group.append(arrival)
            else:
                later.append(arrival)
        self._queue = later
        return group

    async def _commit(self, group: list[_Arrival]) -> None:
        by_round = defaultdict(list)
        for arrival in group:
            by_round[arrival.round].append(arrival)
        parts = [part for arrivals in by_round.values() for part in self._judge(arrivals)]
        fresh = [part for part in parts if len(part.fresh.members)]
        checkpoint = await self._write([part.fresh_tagged for part in fresh])
        for part in fresh:
            self._engine.count(part.fresh)
        for part in parts:
            self._answer(part, checkpoint)
        self._on_commit(any(part.fresh.round == len(self._engine.rounds) for part in fresh))

    def _judge(self, arrivals: list[_Arrival]) -> Iterator[_Judged]:
        """Judging many at once costs little more than judging one. Halving finds the malformed."""
        rows = {member: row for arrival in arrivals for member, row in arrival.tagged.items()}
        members = sorted(rows)
        data = Rows.of_bytes([rows[member] for member in members])
        tagged = Reports(self._engine.study.name, arrivals[0].round, np.array(members), data)
        reports = untagged(tagged)
        try:
            verdicts = self._engine.judge(reports)
        except MalformedError as error:
            if len(arrivals) == 1:
                arrivals[0].settle(error)
            else:
                yield from self._judge(arrivals[: len(arrivals) // 2])
                yield from self._judge(arrivals[len(arrivals) // 2 :])
            return
        by_member = dict(zip(members, verdicts.tolist(), strict=True))
        yield _Judged(arrivals, by_member, _counted(tagged, verdicts), _counted(reports, verdicts))

    def _answer(self, part: _Judged, checkpoint: Checkpoint) -> None:
        self.verdicts.update(part.verdicts.values())
        for arrival in part.arrivals:
            verdicts = bytes(map(part.verdicts.__getitem__, arrival.tagged))
            arrival.settle(Receipt(verdicts=verdicts, checkpoint=checkpoint))


def _counted(reports: Reports, verdicts: Ints) -> Reports:
    rows = np.flatnonzero(verdicts == Verdict.COUNTED)
    return reports if len(rows) == len(verdicts) else reports.take(rows)
