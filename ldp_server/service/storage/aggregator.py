"""An aggregator whose studies live in a store."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ldp_client.wire.exchange_pb2 import Wanted
from ldp_common.errors import LdpError
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.storage.replay import StoredJournal, resume
from ldp_server.service.storage.store import Store
from ldp_server.service.study import LiveStudy

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.1
# A finished study is loaded only to tell a late device how it ended.
FINISHED_IN_MEMORY = 4


class StoredAggregator(Aggregator):
    def __init__(self, store: Store) -> None:
        super().__init__(store.signer)
        self.broker_is_down = False
        self._store = store
        self._loading = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Resume the unfinished studies, and act on whatever the operator adds to the log."""
        self._tasks.add(asyncio.create_task(self._watch()))
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    async def study(self, number: int) -> LiveStudy:
        if number not in self.studies:
            async with self._loading:
                if number not in self.studies:
                    await self._resume(number)
        return await super().study(number)

    async def document(self, wanted: Wanted) -> bytes:
        if wanted.HasField("log"):
            return await asyncio.to_thread(self._store.log_page, wanted.log)
        if wanted.HasField("studies"):
            return await asyncio.to_thread(self._store.signed_studies)
        if signed := await super().document(wanted):
            return signed
        terms = await asyncio.to_thread(self._store.terms, wanted.terms)
        return terms.signed if terms else b""

    async def _resume(self, number: int) -> None:
        if stored := await asyncio.to_thread(resume, self._store, number):
            finished = [old for old, study in self.studies.items() if study.engine.is_over]
            for old in finished[:-FINISHED_IN_MEMORY]:
                del self.studies[old]
            self.studies[number] = study = LiveStudy(*stored)
            task = asyncio.create_task(_run(study))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _watch(self) -> None:
        tried: set[int] = set()
        while True:
            try:
                for study in [each for each in self.studies.values() if not each.engine.is_over]:
                    await self._pass_on_orders(study)
                for number in await asyncio.to_thread(self._store.unfinished):
                    if number not in tried:  # one damaged study must not hold up the others
                        tried.add(number)
                        await self.study(number)
            except LdpError as error:
                logger.error("study not resumed", extra={"fields": {"reason": str(error)}})
            await asyncio.sleep(WATCH_SECONDS)

    async def _pass_on_orders(self, study: LiveStudy) -> None:
        if self.broker_is_down:
            study.interrupt()
        assert isinstance(study.journal, StoredJournal)
        for record, data in await asyncio.to_thread(study.journal.new_orders):
            study.obey(record, data)


async def _run(study: LiveStudy) -> None:
    try:
        await study.run()
    except MemoryError:
        reason = "out of memory; restart `ldp-server serve` to try again"
        fields = {"study": study.engine.study.name, "reason": reason}
        logger.error("study paused", extra={"fields": fields})
