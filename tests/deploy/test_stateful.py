"""Any sequence of late, repeated and reordered visits, lost messages, departures and restarts."""

import asyncio
import itertools
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.responder import Verdict
from ldp_client.device import participation
from ldp_client.transport.link import LinkError
from ldp_client.transport.submissions import decode_submission
from ldp_client.wire.exchange_pb2 import Record
from ldp_server.protocols import PROTOCOLS
from ldp_server.service import intake, visits
from ldp_server.service.storage.aggregator import StoredAggregator
from ldp_server.service.storage.verification import verify
from tests.core.helpers import covers
from tests.deploy.harness import WAVES, Deployment, until

NAMES = list("abcde")
EPSILON = 2_000_000


class FaultyLink:
    """Loses every report, every receipt or every plan, and keeps all requests for replaying."""

    def __init__(self, machine, fault):
        self.machine, self.fault = machine, fault

    async def fetch(self, wanted, read):
        self.machine.fetched.append(wanted)
        reply = await self.machine.aggregator.fetch(wanted)
        if self.fault == "plan" and len(reply) > 130:
            raise LinkError("lost the plan")
        return read(reply)

    async def submit(self, submission, read):
        self.machine.sent.append(submission)
        if self.fault != "report":
            receipt = await self.machine.aggregator.submit(submission)
        if self.fault:
            raise LinkError(f"lost the {self.fault}")
        return read(receipt)


class Study(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.server = asyncio.Runner(), AsyncExitStack()
        self.folder = tempfile.TemporaryDirectory()
        self.deployment = Deployment(Path(self.folder.name), NAMES)
        for change in [
            patch.dict(PROTOCOLS, waves=WAVES),
            patch.object(participation, "BUSY_SECONDS", 0),
            patch.object(visits, "_BUSY_SECONDS", 0),
            patch.object(intake, "_GATHER_SECONDS", 0),
        ]:
            self.deployment.enter_context(change)
        self.terms = self.deployment.start(method="waves", min_turnout=0.2)
        self.roster = self.deployment.roster()
        self.devices = list(map(self.deployment.device, self.roster))
        self.sent, self.fetched, self.plans, self.gone = [], [], {}, set()
        self.restart()

    def run(self, work):
        """Do the work, then let the aggregator do whatever follows from it."""

        def at_rest():
            current = self.live.is_collecting and self.live.engine.open_round
            return self.live.engine.is_over or (current and self.live.closes_at(current) > 0)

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
        members=st.lists(st.integers(0, 4), min_size=1, max_size=7) | st.permutations(range(5)),
        contacts=st.sets(st.sampled_from(NAMES)),
        fault=st.sampled_from([None, None, "report", "receipt", "plan"]),
    )
    def visit(self, members, contacts, fault):
        async def visit(member):
            with suppress(LinkError):
                part = self.devices[member]._part_in(self.terms, FaultyLink(self, fault))
                await part.run(contacts, stay=False)

        async def together():
            await asyncio.gather(*map(visit, members))

        self.run(together())

    @precondition(lambda self: self.sent)
    @rule(choice=st.integers(0, 1000))
    def replay(self, choice):
        self.run(self.aggregator.submit(self.sent[choice % len(self.sent)]))
        self.run(self.aggregator.fetch(self.fetched[choice % len(self.fetched)]))

    @precondition(lambda self: self.live.engine.open_round and not self.live.pace.shortfall())
    @rule()
    def close_the_round(self):
        async def close():
            self.live.obey(Record(kind=Record.KIND_CLOSE, round=len(self.live.engine.rounds)), b"")

        self.run(close())

    @precondition(lambda self: self.live.pace.joined > 3 and not self.live.engine.is_over)
    @rule(member=st.integers(0, 4))
    def leave(self, member):
        if self.devices[member].ledger.balance().accounts:
            self.devices[member].leave("s")
            self.gone.add(member)
            self.visit([member], set(), None)

    @invariant()
    def nothing_is_lost_or_counted_twice(self):
        sent = {
            (member, number, report)
            for _, number, rows in map(decode_submission, self.sent)
            for member, report in rows.items()
        }
        stored, rounds = self.deployment.counted(), self.live.engine.rounds
        assert len({key[:2] for key in sent}) == len(sent), "a round was answered in two ways"
        assert len(set(stored)) == len(stored) == sum(past.reported for past in rounds)
        assert set(stored) <= sent
        for past in rounds:
            assert self.plans.setdefault(past.plan.round, past.encoded) == past.encoded
        for member, device in enumerate(self.devices):
            for entry in device.ledger.entries("s"):
                is_stored = (member, entry.round) in {key[:2] for key in stored}
                assert entry.verdict is None or is_stored == (entry.verdict != Verdict.LATE)

    @invariant()
    def no_pair_is_above_epsilon(self):
        """From the devices' own ledgers, pair by pair, with no help from the accountant."""
        answered = [
            [q for e in device.ledger.entries("s") for q in decode_plan(e.plan, 5).questions]
            for device in self.devices
        ]
        for u, v in itertools.permutations(range(5), 2):
            told = [
                sum(q.epsilon for q in answered[a] if covers(q, a, b)) for a, b in [(u, v), (v, u)]
            ]
            assert told[0] <= self.devices[u].ledger.balance().spent
            assert sum(told) <= self.live.engine.accountant.edge_loss() <= EPSILON

    def teardown(self):
        with self.folder, self.deployment, self.runner:
            try:
                for _ in range(8):
                    if not self.live.engine.is_over:
                        self.visit(range(5), set(), None)
                self.nothing_is_lost_or_counted_twice()
                self.no_pair_is_above_epsilon()
                assert self.live.engine.release is not None
                assert self.gone.isdisjoint(self.live.engine.release.edges.ravel())
                verify(self.deployment.store)
            finally:
                self.runner.run(self.server.aclose())


TestStudy = Study.TestCase
TestStudy.settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=12, stateful_step_count=14
)
