"""A real `ldp-server serve`, with TLS and its store on disk, under three loads. Linux only.

python benchmarks/deployment.py [connections] [ingest] [device] [--client PATH]
"""

from __future__ import annotations

import argparse
import asyncio
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil

from ldp_client.epsilon import millionths
from ldp_client.exchange import grpc_link
from ldp_client.exchange.attendance import Attendance, Offer, fetch_offer
from ldp_client.exchange.rosters import decode_roster
from ldp_client.exchange.submissions import MemberKeys
from ldp_server.service.limits import raise_open_file_limit, rare_collections
from ldp_server.storage.home import Home
from ldp_server.storage.members import invites, write_invite
from ldp_server.storage.progress import progress_of
from ldp_server.storage.verification import verify
from simulator.fleets.network import answer_calls
from simulator.fleets.parties import parties_of
from simulator.fleets.population import Keys, Population

Command = list[str | Path]

COMMANDS = Path(sys.executable).parent
# A child's peak memory starts from its parent's, so a small process does the measuring.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss * 1024 / 1e6, used.ru_utime + used.ru_stime)"""


@dataclass(frozen=True)
class Bench:
    home: Home
    server: psutil.Process
    offer: Offer
    keys: MemberKeys
    population: Population

    async def attend(self, links: AsyncExitStack) -> Attendance:
        card = self.home.card
        link = await links.enter_async_context(grpc_link.connect(card.address, card.authority))
        assert await fetch_offer(link, card.public_key, "bench") == self.offer
        return Attendance(link, self.offer, self.keys)

    def server_seconds(self) -> float:
        return sum(self.server.cpu_times()[:2])

    def lost(self) -> int:
        verify(self.home.store)
        rounds = progress_of(self.home.store, self.offer).rounds
        return sum(past.asked - past.reported for past in rounds)


@contextmanager
def deployed(nodes: int, method: str) -> Iterator[Bench]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    names = [f"member{number}@example.org" for number in range(nodes)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Home.create(Path(folder) / "home", names, address) as home,
    ):
        offer = home.store.start("bench", method, millionths(2), round_seconds=3600)
        ends = np.sort(np.random.default_rng(0).integers(0, nodes, (5 * nodes, 2)))
        edges = np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0)
        population = Population.of(offer.study, edges, Keys.of(0))
        stored = home.store.resume(offer.terms.number)
        assert stored
        command: Command = [COMMANDS / "ldp-server", "serve", home.folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while not progress_of(home.store, offer).rounds:
                    assert server.poll() is None, "the server did not start"
                    time.sleep(0.1)
                keys = stored[0].member_keys
                yield Bench(home, psutil.Process(server.pid), offer, keys, population)
            finally:
                server.terminate()


async def connections(bench: Bench) -> str:
    """Every device holds its own connection before any reports. They keep no ledgers."""
    gate, started = asyncio.Semaphore(64), time.monotonic()
    batches = parties_of(bench.population, 1)
    async with AsyncExitStack() as links:

        async def connect() -> Attendance:
            async with gate:
                return await bench.attend(links)

        attendances = await asyncio.gather(*(connect() for _ in batches))
        held = sum(c.status == psutil.CONN_ESTABLISHED for c in bench.server.net_connections())
        await asyncio.gather(*map(answer_calls, attendances, batches))
        memory = bench.server.memory_info().rss / 1e6
    return (
        f"{held:,} TLS connections at once, {bench.lost()} reports lost (target 0), "
        f"{time.monotonic() - started:.0f} s; server {bench.server_seconds():.0f} CPU s, "
        f"{memory:.0f} MB"
    )


async def ingest(bench: Bench) -> str:
    """Reports are made beforehand, and sent a thousand at a time on eight connections."""
    batches = parties_of(bench.population, 1000)
    async with AsyncExitStack() as links:
        first, *_ = attendances = [await bench.attend(links) for _ in range(8)]
        async with aclosing(first.calls(np.array([0]))) as calls:
            call = await anext(calls)
        submissions = [first.submission(call, *batch.answer(call.plan)) for batch in batches]
        # The last batch is held back, so that no synthesis is timed.
        last, reports = submissions.pop(), 1000 * len(submissions)
        size, queue = sum(map(len, submissions)) / reports, iter(submissions)

        async def send(attendance: Attendance) -> None:
            for submission in queue:
                await attendance.deliver(submission)

        started, used = time.monotonic(), bench.server_seconds()
        await asyncio.gather(*map(send, attendances))
        wall, cpu = time.monotonic() - started, bench.server_seconds() - used
        await first.deliver(last)
    return (
        f"{reports / wall:,.0f} durable reports/s (target 50,000), {reports / cpu:,.0f} per "
        f"server CPU s, {size:.0f} bytes each, {bench.lost()} lost"
    )


async def device(bench: Bench, client: Path) -> str:
    """Member 0 is a real `ldp-client`, with 200 contacts and no cached roster."""
    home, terms, folder = bench.home, bench.offer.terms, bench.home.folder.parent
    names = decode_roster(home.store.roster(terms.roster_digest), terms.nodes)
    write_invite(invites(home.store.database, home.card, names[:1])[0], folder)
    (folder / "contacts").write_text("\n".join(names[1:201]))
    invite, state = folder / f"{names[0]}.invite", folder / "state"
    enroll: Command = [client, "enroll", state, "--invite", invite, "--budget", "2"]
    subprocess.run(enroll, check=True, capture_output=True)
    run: Command = [sys.executable, "-c", MEASURE, client, "run", state, "--study", "bench"]
    run += ["--neighbours", folder / "contacts"]
    leaves_at = np.where(np.arange(terms.nodes), bench.population.leaves_at, 0)
    [others] = parties_of(replace(bench.population, leaves_at=leaves_at), terms.nodes)
    async with AsyncExitStack() as links:
        measured, _ = await asyncio.gather(
            asyncio.to_thread(lambda: subprocess.check_output(run)),
            answer_calls(await bench.attend(links), others),
        )
    memory, cpu = map(float, measured.split())
    return f"{memory:.1f} MB at peak (target 60), {cpu:.2f} CPU s (target 1), {bench.lost()} lost"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", default=["connections", "ingest", "device"])
    parser.add_argument("--client", type=Path, default=COMMANDS / "ldp-client")
    options = parser.parse_args()
    loads = {
        "connections": (10_000, "ldpgen", connections),
        "ingest": (500_000, "dgg", ingest),
        "device": (10_000, "cascade", lambda bench: device(bench, options.client)),
    }
    raise_open_file_limit()
    for name in options.loads:
        nodes, method, load = loads[name]
        with deployed(nodes, method) as bench, rare_collections():
            print(f"{name} ({method}, {nodes:,} members): {asyncio.run(load(bench))}", flush=True)


if __name__ == "__main__":
    main()
