"""Lone TLS visits through one `ldp-server serve`, beside a bare gRPC server. Linux only.

    python benchmarks/visits.py [DATA] [--visits N]

A visit opens a connection, asks for its plan, reports, checks its receipt and hangs up. A bare
visit opens the same connection and has one short message echoed. DATA is not read.
"""

import argparse
import asyncio
import multiprocessing
import time
from collections.abc import Awaitable, Callable

import grpc
import psutil
from common import finish, show_heading, show_row
from deployment import Bench, deployed, free_address

from ldp_client.transport.session import OpenRound, Session
from ldp_client.wire.exchange_pb2 import Request
from ldp_server.service.limits import rare_collections
from ldp_server.service.storage.certificates import public_part
from simulator.fleets.grpcio_link import OPTIONS, GrpcioLink

AT_ONCE, BARE_VISITS, MOST_MEGABYTES = 64, 3000, 2**30 / 1e6


def bare_server(address: str, pem: bytes) -> None:
    async def echo(request: bytes, context: object) -> bytes:
        return request

    async def serve() -> None:
        server = grpc.aio.server()
        methods = {"Echo": grpc.unary_unary_rpc_method_handler(echo)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Bare", methods)])
        server.add_secure_port(address, grpc.ssl_server_credentials([(pem, public_part(pem))]))
        await server.start()
        await server.wait_for_termination()

    with rare_collections():
        asyncio.run(serve())


async def timed(
    visit: Callable[[int], Awaitable[None]], count: int, server: psutil.Process
) -> list[str]:
    """Visits a second, and the server's processor time for each."""
    members = iter(range(1, count))

    async def one_after_another() -> None:
        for member in members:
            await visit(member)

    await visit(0)
    started, before = time.monotonic(), sum(server.cpu_times()[:2])
    await asyncio.gather(*(one_after_another() for _ in range(AT_ONCE)))
    elapsed, seconds = time.monotonic() - started, sum(server.cpu_times()[:2]) - before
    return [f"{count:,}", f"{count / elapsed:,.0f}", f"{seconds / count * 1e3:.2f}"]


async def measure(bench: Bench) -> list[str]:
    card, nodes = bench.home.card, bench.terms.study.nodes
    trust = grpc.ssl_channel_credentials(card.authority.encode())
    [everyone] = bench.population.batches(nodes)
    current = OpenRound.of(bench.terms, bench.resumed().rounds[0].encoded)
    reports, bare_address = everyone.answer(current.plan).data.to_bytes(), free_address()

    async def visit(member: int) -> None:
        async with grpc.aio.secure_channel(card.address, trust, OPTIONS) as channel:
            session = Session(GrpcioLink(channel), bench.terms, bench.keys)
            plan = session.round_in(await session.ask(member, Request()))
            receipt = await session.deliver(session.submission(plan, {member: reports[member]}))
            assert receipt.verdicts == b"\0"

    async def bare_visit(member: int) -> None:
        async with grpc.aio.secure_channel(bare_address, trust, OPTIONS) as channel:
            await channel.unary_unary("/Bare/Echo")(bytes(200), wait_for_ready=True)

    arguments = bare_address, bench.home.server_certificate()
    bare = multiprocessing.get_context("spawn").Process(target=bare_server, args=arguments)
    bare.start()
    show_heading("server", "visits", "visits a second", "its CPU for one, ms")
    try:
        show_row("bare gRPC", *await timed(bare_visit, BARE_VISITS, psutil.Process(bare.pid)))
    finally:
        bare.terminate()
    show_row("`ldp-server`", *await timed(visit, nodes, bench.server))
    megabytes = bench.server_used().megabytes
    print(f"{bench.reports():,} reports on disk; the server's peak was {megabytes:,.0f} MB")
    return [f"{megabytes:,.0f} MB"] * (megabytes > MOST_MEGABYTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--visits", type=int, default=100_000)
    with deployed(parser.parse_args().visits, "dgg") as bench, rare_collections():
        finish(asyncio.run(measure(bench)))


if __name__ == "__main__":
    main()
