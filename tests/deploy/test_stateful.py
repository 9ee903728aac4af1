"""Any sequence of lost requests, lost replies, replays, deadlines and restarts."""

import asyncio
import math
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from ldp_client.core.responder import Verdict
from ldp_client.device.api import Device
from ldp_client.device.participation import Participation
from ldp_client.transport.link import LinkError
from ldp_client.transport.session import StudyFailedError
from ldp_client.transport.submissions import decode_submission
from ldp_client.wire.exchange_pb2 import Wanted
from ldp_server.service.storage.aggregator import StoredAggregator
from ldp_server.service.storage.verification import verify
from tests.deploy.harness import NAMES, Deployment, until


class FaultyLink:
    """Hears at most the notice that is current, and then hangs up."""

    def __init__(self, aggregator, sent, fault):
        self.aggregator, self.sent, self.fault = aggregator, sent, fault

    async def fetch(self, wanted, read):
        return read(await self.aggregator.fetch(wanted))

    async def follow(self, subscription, read):
        if notice := await self.fetch(Wanted(notice=subscription).SerializeToString(), bytes):
            yield read(notice)

    async def submit(self, submission, read):
        self.sent.append(submission)
        if self.fault != "request":
            receipt = await self.aggregator.submit(submission)
        if self.fault:
            raise LinkError(f"lost the {self.fault}")
        return read(receipt)


class Study(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.server = asyncio.Runner(), AsyncExitStack()
        folder = tempfile.TemporaryDirectory()
        self.deployment = Deployment(Path(folder.name))
        self.folder = folder
        self.offer = self.deployment.start()
        self.states = {name: self.deployment.device(name).state for name in NAMES}
        self.roster, self.sent, self.plans = self.deployment.roster(), [], {}
        self.restart()

    def run(self, work):
        """Do the work, then let the aggregator do whatever follows from it."""

        def at_rest():
            current = self.live.open_round()
            return self.live.is_over or (current and not current.is_due(0))

        self.runner.run(work)
        self.runner.run(until(at_rest))

    @rule()
    def restart(self):
        async def restart():
            await self.server.aclose()
            self.aggregator = StoredAggregator(self.deployment.store)
            await self.server.enter_async_context(self.aggregator.running())
            self.live = await self.aggregator.study(0)

        self.run(restart())

    @rule(
        names=st.lists(st.sampled_from(NAMES), min_size=1, max_size=4),
        contacts=st.sets(st.sampled_from(NAMES)),
        fault=st.sampled_from([None, "request", "reply"]),
    )
    def attempt(self, names, contacts, fault):
        async def attempt(name):
            link = FaultyLink(self.aggregator, self.sent, fault)
            with Device(self.states[name]) as device, suppress(LinkError, StudyFailedError):
                cache = device.state / "roster"
                await Participation(link, self.offer, device.invite, device.ledger, cache).run(
                    contacts
                )

        async def together():
            await asyncio.gather(*map(attempt, names))

        self.run(together())

    @precondition(lambda self: self.sent)
    @rule(choice=st.integers(0, 1000))
    def replay(self, choice):
        self.run(self.aggregator.submit(self.sent[choice % len(self.sent)]))

    @precondition(lambda self: self.live.open_round() and self.live.open_round().batches)
    @rule()
    def pass_the_deadline(self):
        async def expire():
            self.live.open_round().deadline = -math.inf
            self.live._progressed.set()

        self.run(expire())

    @invariant()
    def nothing_is_lost_repeated_or_overspent(self):
        sent = {
            (member, number, report)
            for _, number, rows in map(decode_submission, self.sent)
            for member, report in rows.items()
        }
        stored = self.deployment.counted()
        assert len({key[:2] for key in sent}) == len(sent), "a round was answered in two ways"
        assert len(set(stored)) == len(stored)
        assert set(stored) <= sent
        rounds = self.live.engine.rounds
        assert len(stored) == sum(len(batch.members) for past in rounds for batch in past.batches)
        for past in rounds:
            assert self.plans.setdefault(past.plan.round, past.encoded) == past.encoded
        for member, name in enumerate(self.roster):
            with Device(self.states[name]) as device:
                entries, spent = device.ledger.entries("s"), device.ledger.balance().spent
            asked = [rounds[entry.round - 1].plan.questions for entry in entries]
            assert spent == sum(q.epsilon for questions in asked for q in questions) <= 1_000_000
            for entry in entries:
                is_stored = (member, entry.round) in {key[:2] for key in stored}
                assert entry.verdict is None or is_stored == (entry.verdict != Verdict.LATE)

    def teardown(self):
        with self.folder, self.deployment, self.runner:
            try:
                for _ in range(3):
                    self.attempt(NAMES, set(), None)
                self.nothing_is_lost_repeated_or_overspent()
                assert self.live.engine.release is not None
                verify(self.deployment.store)
            finally:
                self.runner.run(self.server.aclose())


TestStudy = Study.TestCase
TestStudy.settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=20, stateful_step_count=12
)
