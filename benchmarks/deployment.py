"""A real `ldp-server serve`, with TLS and its store on disk: the tables of docs/deployment.md, and
the unit costs of docs/scale.md. Linux only.

    python benchmarks/deployment.py [DATA] [--large] [--client PATH] [--only LOAD ...]

The graphs are generated, so DATA is not read. Exits with 1 if a target is missed.
"""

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
from typing import NamedTuple

import numpy as np
import psutil
from common import finish, show_heading, show_row, usage_of

from ldp_client.transport import grpc_link
from ldp_client.transport.session import Session
from ldp_client.transport.submissions import MemberKeys
from ldp_client.transport.terms import StudyTerms, fetch_terms
from ldp_server.engine.rounds import Engine
from ldp_server.service.limits import raise_open_file_limit, rare_collections
from ldp_server.service.storage.home import Home
from ldp_server.service.storage.progress import progress_of
from ldp_server.service.storage.replay import resume
from simulator.fleets.network import answer_plans
from simulator.fleets.parties import parties_of
from simulator.fleets.population import Keys, Population
from simulator.social import social_graph

CONNECTIONS, INGESTED = 10_000, 500_000
LEAST_REPORTS_A_SECOND = 50_000
DEVICE_MEMBERS, DEVICE_MB, DEVICE_SECONDS = 10_000, 60, 1
MOST_INVITES = 10_000  # a file each

COMMANDS = Path(sys.executable).parent
SERVER = COMMANDS / "ldp-server"


class Used(NamedTuple):
    seconds: float
    megabytes: float


def measured(*command: str | Path) -> Used:
    usage = usage_of(*command)
    return Used(usage.cpu, usage.mebibytes * 2**20 / 1e6)


@dataclass(frozen=True)
class Bench:
    home: Home
    server: psutil.Process
    terms: StudyTerms
    keys: MemberKeys
    population: Population
    used: dict[str, Used]

    async def attend(self, links: AsyncExitStack) -> Session:
        card = self.home.card
        link = await links.enter_async_context(grpc_link.connect(card.address, card.authority))
        assert await fetch_terms(link, card.public_key, "bench") == self.terms
        return Session(link, self.terms, self.keys)

    def resumed(self) -> Engine:
        stored = resume(self.home.store, self.terms.number)
        assert stored
        return stored.engine

    def server_used(self) -> Used:
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        return Used(sum(self.server.cpu_times()[:2]), peak)

    def stored_bytes(self) -> int:
        with self.home.store.database.transaction() as tables:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return tables.execute(query).fetchone()[0]

    def reports(self) -> int:
        """How many were counted. Exits if any was lost."""
        rounds = progress_of(self.home.store, self.terms).rounds
        if lost := sum(past.asked - past.reported for past in rounds):
            finish([f"{lost:,} reports were lost"])
        return sum(past.reported for past in rounds)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def deployed(nodes: int, method: str) -> Iterator[Bench]:
    """An aggregator whose first round is open."""
    address = free_address()
    with tempfile.TemporaryDirectory() as name:
        folder, roster = Path(name) / "home", Path(name) / "roster"
        roster.write_text("\n".join(f"member{number}@example.org" for number in range(nodes)))
        terms = "--study", "bench", "--method", method, "--epsilon", "2", "--deadline", "1h"
        used = {
            "`init`": measured(SERVER, "init", folder, "--roster", roster, "--address", address),
            "`start`": measured(SERVER, "start", folder, *terms),
        }
        with (
            Home(folder) as home,
            subprocess.Popen([SERVER, "serve", folder], stderr=subprocess.DEVNULL) as server,
        ):
            try:
                signed, stored = home.store.terms("bench"), resume(home.store, 0)
                assert signed and stored
                edges = social_graph(nodes, seed=0, mean_degree=10).edges
                population = Population.of(signed.study, edges, Keys.of(0))
                while not progress_of(home.store, signed).rounds:
                    assert server.poll() is None, "the server did not start"
                    time.sleep(0.1)
                process = psutil.Process(server.pid)
                yield Bench(home, process, signed, stored.keys.members, population, used)
            finally:
                server.terminate()


async def connections(bench: Bench) -> dict[str, str]:
    """Every device holds its own connection before any reports. They keep no ledgers."""
    gate, parties = asyncio.Semaphore(64), parties_of(bench.population, 1)
    idle, stored = bench.server_used(), bench.stored_bytes()
    async with AsyncExitStack() as links:

        async def connect() -> Session:
            async with gate:
                return await bench.attend(links)

        sessions = await asyncio.gather(*(connect() for _ in parties))
        held = sum(c.status == psutil.CONN_ESTABLISHED for c in bench.server.net_connections())
        connected = bench.server_used()
        await asyncio.gather(*map(answer_plans, sessions, parties, strict=True))
        done, reports = bench.server_used(), bench.reports()
    return {
        "TLS connections held at once, losing no report": f"{held:,}",
        "CPU to accept one and send the terms": (
            f"{(connected.seconds - idle.seconds) / held * 1e3:.2f} ms"
        ),
        "memory for one": f"{(done.megabytes - idle.megabytes) / held * 1e3:.0f} kB",
        "CPU for a lone report, with its plan and receipt": (
            f"{(done.seconds - connected.seconds) / reports * 1e3:.2f} ms"
        ),
        "store for a lone report, with its share of the release": (
            f"{(bench.stored_bytes() - stored) / reports:.0f} bytes"
        ),
    }


async def ingest(bench: Bench, misses: list[str]) -> dict[str, str]:
    """Reports are made beforehand, and sent a thousand at a time on eight connections."""
    async with AsyncExitStack() as links:
        first, *_ = sessions = [await bench.attend(links) for _ in range(8)]
        async with aclosing(first.follow([0])) as replies:
            current = first.round_in(await anext(replies))
        lots = (
            lot for each in parties_of(bench.population, 1000) for lot in each.answer(current.plan)
        )
        submissions = [first.submission(current, lot) for lot in lots]
        # The last is held back, so that no synthesis is timed.
        last, reports = submissions.pop(), 1000 * len(submissions)
        queue = iter(submissions)

        async def send(session: Session) -> None:
            for submission in queue:
                await session.deliver(submission)

        started, before, stored = time.monotonic(), bench.server_used(), bench.stored_bytes()
        await asyncio.gather(*map(send, sessions))
        rate = reports / (time.monotonic() - started)
        seconds, stored = (
            bench.server_used().seconds - before.seconds,
            bench.stored_bytes() - stored,
        )
        await first.deliver(last)
    bench.reports()
    if rate < LEAST_REPORTS_A_SECOND:
        misses.append(f"{rate:,.0f} durable reports a second")
    return {
        "batched reports a second, each on disk before its receipt": f"{rate:,.0f}",
        "CPU for a batched report": f"{seconds / reports * 1e6:.1f} µs",
        "store for a batched report of one count": f"{stored / reports:.0f} bytes",
    }


async def commands(bench: Bench, client: Path) -> dict[str, str]:
    """A whole study. Member 0 is a real `ldp-client`, with up to 200 contacts and no roster yet."""
    home, terms, folder = bench.home.folder, bench.terms.message, bench.home.folder.parent
    names = bench.home.store.names(bench.terms)
    (contacts := folder / "contacts").write_text("\n".join(names[1:201]))
    invite, state, used = folder / f"{names[0]}.invite", folder / "state", bench.used
    used["`serve`, until round 1 opens"] = bench.server_used()
    used["`invite --member`"] = measured(
        SERVER, "invite", home, "--out", folder, "--member", names[0]
    )
    if terms.nodes <= MOST_INVITES:
        used["`invite`, everyone"] = measured(SERVER, "invite", home, "--out", folder / "invites")
    used["device: `enroll`"] = measured(
        client, "enroll", state, "--invite", invite, "--budget", "2"
    )
    run = client, "run", state, "--study", "bench", "--neighbours", contacts
    leaves_at = np.where(np.arange(terms.nodes), bench.population.leaves_at, 0)
    [others] = parties_of(replace(bench.population, leaves_at=leaves_at), terms.nodes)
    async with AsyncExitStack() as links:
        used["device: `run`"], _ = await asyncio.gather(
            asyncio.to_thread(measured, *run), answer_plans(await bench.attend(links), others)
        )
    used["device: `status`"] = measured(client, "status", state)
    while progress_of(bench.home.store, bench.terms).edges is None:
        time.sleep(0.2)
    used["`serve`, until the release"] = bench.server_used()
    used["`status`"] = measured(SERVER, "status", home)
    used["`export`"] = measured(SERVER, "export", home, "--study", "bench", "--out", folder / "out")
    used["`verify`"] = measured(SERVER, "verify", home)

    plans = sum(len(past.encoded) * past.plan.asked.mean() for past in bench.resumed().rounds)
    return {
        name: f"{each.seconds:.2f} s, {each.megabytes:,.0f} MB" for name, each in used.items()
    } | {
        "reports from a member": f"{bench.reports() / terms.nodes:.1f}",
        "plans that a device downloads, mean bytes": f"{plans:,.0f}",
        "roster, bytes": f"{terms.roster_bytes:,}",
        "store, bytes a member": f"{bench.stored_bytes() / terms.nodes:,.0f}",
    }


def print_table(heading: list[str], rows: dict[str, list[str]]) -> None:
    show_heading(*heading)
    for name, row in rows.items():
        show_row(name, *row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--large", action="store_true", help="also a million members")
    parser.add_argument("--client", type=Path, default=COMMANDS / "ldp-client")
    parser.add_argument("--only", nargs="+", default=["units", "commands"], metavar="LOAD")
    options, misses = parser.parse_args(), []
    raise_open_file_limit()
    if "units" in options.only:
        with deployed(CONNECTIONS, "ldpgen") as bench:
            costs = asyncio.run(connections(bench))
        with deployed(INGESTED, "dgg") as bench:
            costs |= asyncio.run(ingest(bench, misses))
        print_table(["at the aggregator", "measured"], {name: [costs[name]] for name in costs})
    if "commands" in options.only:
        columns, sizes = [], [100, DEVICE_MEMBERS, 100_000, *[1_000_000] * options.large]
        for nodes in sizes:
            with deployed(nodes, "cascade") as bench:
                columns.append(asyncio.run(commands(bench, options.client)))
            seconds, megabytes = bench.used["device: `run`"]
            if nodes <= DEVICE_MEMBERS and (seconds > DEVICE_SECONDS or megabytes > DEVICE_MB):
                misses.append(f"a device among {nodes:,}: {seconds:.2f} s, {megabytes:.1f} MB")
        rows = {name: [column.get(name, "") for column in columns] for name in columns[0]}
        print_table(["members", *(f"{nodes:,}" for nodes in sizes)], rows)
    finish(misses)


if __name__ == "__main__":
    with rare_collections():
        main()
