import asyncio
import gc
import resource
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cache, partial

import numpy as np
import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport import grpc_link
from ldp_client.transport.signing import ForgedError, sign
from ldp_client.transport.submissions import MAX_SUBMISSION_BYTES
from ldp_client.wire.exchange_pb2 import Wanted
from ldp_common.errors import BudgetError, InputError
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.protocols import PROTOCOLS
from ldp_server.service.aggregator import Aggregator
from simulator.fleets import network, over_grpc, over_mqtt, run_fleet
from simulator.fleets.fleet import Fleet
from simulator.fleets.population import Keys, Population
from tests.deploy.harness import MOSQUITTO, Mosquitto


def study_of(method, nodes, dropout=0.0):
    protocol = PROTOCOLS[method]
    study = design_study("study", protocol, nodes, 2_000_000)
    ends = np.sort(np.random.default_rng(0).integers(0, nodes, (6 * nodes, 2)))
    edges = np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0)
    population = Population.of(study, edges, Keys.of(1), dropout, protocol.max_rounds)
    return Engine(study, protocol, 1), population, list(map(str, range(nodes)))


def fleet_of(method, nodes, batch):
    return Fleet.of(*study_of(method, nodes), batch, lambda engine: None)


@cache
def outcome(transport, method, batch, dropout, nodes=150):
    engine, population, names = study_of(method, nodes, dropout)
    cost = run_fleet(transport, engine, population, names, batch)
    return engine.release.edges.tobytes(), [(r.asked, r.reported) for r in cost.per_round]


@pytest.mark.parametrize("transport", ["grpc", "mqtt"])
@pytest.mark.parametrize(
    ("method", "batch", "dropout"),
    [
        ("ldpgen", 1, 0),
        ("ldpgen", 7, 0.2),
        ("rr", None, 0),
        ("cascade", 40, 0.2),
        ("cascade", 2, 0.2),
        ("dgg", 9, 1),
    ],
)
def test_one_seed_gives_one_graph_on_every_transport(transport, method, batch, dropout):
    assert outcome(transport, method, batch, dropout) == outcome("memory", method, None, dropout)


@pytest.mark.skipif(not MOSQUITTO, reason="needs Mosquitto")
def test_a_real_broker_gives_the_same_graph(tmp_path):
    fleet = fleet_of("ldpgen", 150, 3)
    with Mosquitto(tmp_path) as broker:
        over_mqtt.run(fleet, broker.url)
    assert fleet.engine.release.edges.tobytes() == outcome("memory", "ldpgen", None, 0)[0]


@pytest.mark.parametrize("transport", ["memory", "grpc", "mqtt"])
def test_a_failed_step_is_raised_as_itself(transport):
    engine, population, names = study_of("ldpgen", 20)
    engine.study = replace(engine.study, epsilon_device=999_999)
    with pytest.raises(BudgetError, match="round 2"):
        run_fleet(transport, engine, population, names)


@pytest.mark.parametrize("transport", ["grpc", "mqtt"])
def test_lack_of_memory_ends_a_simulated_study(transport, monkeypatch):
    def exhaust():
        raise MemoryError

    engine, population, names = study_of("ldpgen", 20)
    monkeypatch.setattr(engine, "next_step", exhaust)
    with pytest.raises(MemoryError):
        run_fleet(transport, engine, population, names, 5)


async def test_a_fleet_runs_inside_a_running_event_loop():
    engine, population, names = study_of("dgg", 20)
    waiting = []
    run_fleet("grpc", engine, population, names, 5, lambda e: waiting.append(e.rounds[0].waiting))
    assert engine.release is not None
    assert waiting[-1] == 0 < waiting[0]


def test_a_batch_beyond_the_message_limit_is_split():
    engine, population, names = study_of("rr", 9000)
    cost = run_fleet("grpc", engine, population, names, 9000)
    assert cost.upload_bytes_mean * 9000 > MAX_SUBMISSION_BYTES
    assert cost.per_round[0].reported == 9000


@pytest.mark.parametrize(("transport", "batch"), [("pigeon", None), ("grpc", 0)])
def test_bad_options_are_refused(transport, batch):
    with pytest.raises(InputError):
        run_fleet(transport, *study_of("dgg", 20), batch)


def test_more_connections_than_open_files_are_refused(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (1 << 16, 1 << 16))
    with pytest.raises(InputError, match="open-file limit"):
        run_fleet("grpc", *study_of("dgg", 40_000), 1)


class Metered:
    def __init__(self, link, totals):
        self.link, self.totals = link, totals

    def _count(self, request, read):
        self.totals["up"] += len(request)

        def counting(reply):
            self.totals["down"] += len(reply)
            return read(reply)

        return counting

    def fetch(self, wanted, read):
        assert Wanted.FromString(wanted).HasField("terms")
        return self.link.fetch(wanted, self._count(wanted, read))

    def follow(self, visit, read):
        return self.link.follow(visit, self._count(visit(), read))

    def submit(self, submission, read):
        return self.link.submit(submission, self._count(submission, read))


@pytest.mark.parametrize("batch", [1, None])
def test_documents_of_many_chunks_arrive_whole_through_either_library(batch, monkeypatch):
    monkeypatch.setattr("ldp_server.service.grpc_service.CHUNK_BYTES", 50)
    fleet = fleet_of("ldpgen", 100, batch)
    over_grpc.run(fleet)
    assert fleet.engine.release.edges.tobytes() == outcome("memory", "ldpgen", None, 0, 100)[0]


def test_each_lone_client_has_a_connection_and_checks_its_receipts(monkeypatch):
    held, engine, population, names = [], *study_of("ldpgen", 100)

    def note_connections(engine):
        connections = psutil.Process().net_connections()
        held.append(sum(each.status == psutil.CONN_ESTABLISHED for each in connections))

    run_fleet("grpc", engine, population, names, 1, note_connections)
    assert min(held) >= 2 * 100

    def sign_with_no_context(key, receipt, context):
        return sign(key, receipt)

    monkeypatch.setattr("ldp_server.service.aggregator.sign", sign_with_no_context)
    with pytest.raises(ForgedError, match="Receipt"):
        run_fleet("grpc", *study_of("ldpgen", 100), 1)


async def test_a_stopped_server_leaves_no_call_behind():
    """One that the loop had to cancel would print a traceback."""
    before, aggregator = asyncio.all_tasks(), Aggregator(Ed25519PrivateKey.generate())
    for _ in range(10):
        async with over_grpc.transport(aggregator) as endpoint, AsyncExitStack() as links:
            for _ in range(10):
                link = await links.enter_async_context(endpoint.connect())
                await link.submit(b"", bytes)
        assert asyncio.all_tasks() == before


@pytest.mark.parametrize("method", ["cascade", "ldpgen"])
def test_the_meter_equals_what_lone_clients_send_and_receive(method):
    totals = Counter()

    @asynccontextmanager
    async def metered(aggregator):
        async with over_grpc.transport(aggregator) as endpoint:

            @asynccontextmanager
            async def connect():
                async with endpoint.connect() as link:
                    yield Metered(link, totals)

            yield replace(endpoint, connect=connect)

    cost = network.run_over(metered, fleet_of(method, 140, 1))
    assert cost.upload_bytes_mean == totals["up"] / 140
    assert cost.download_bytes_mean == totals["down"] / 140
    assert cost.as_json()["per_round"][0]["reported"] == 140


def test_wire_bytes_equal_those_that_a_relay_counts(monkeypatch):
    """The relay stops, and lets the last bytes land, just before the kernel is asked."""
    totals, measured = Counter(), []

    async def pump(reader, writer, direction):
        while (data := await reader.read(1 << 16)) and not measured:
            totals[direction] += len(data)
            writer.write(data)
        writer.close()

    async def relay(port, reader, writer):
        upstream_reader, upstream = await asyncio.open_connection("127.0.0.1", port)
        pumps = pump(reader, upstream, "up"), pump(upstream_reader, writer, "down")
        await asyncio.gather(*pumps, return_exceptions=True)

    @asynccontextmanager
    async def relayed(aggregator):
        async with (
            over_grpc.transport(aggregator) as endpoint,
            await asyncio.start_server(partial(relay, endpoint.port), "127.0.0.1", 0) as server,
        ):
            port = server.sockets[0].getsockname()[1]
            yield network.Endpoint(port, partial(grpc_link.connect, f"127.0.0.1:{port}", None))

    async def then_settle(work, run=network._all):
        await run(work)
        await asyncio.sleep(0.5)
        measured.append(dict(totals))

    monkeypatch.setattr(network, "_all", then_settle)
    cost = network.run_over(relayed, fleet_of("ldpgen", 60, 4))
    if cost.wire_bytes_up is None:
        pytest.skip("needs Linux's TCP_INFO")
    assert measured == [{"up": cost.wire_bytes_up, "down": cost.wire_bytes_down}]


@pytest.mark.parametrize(("transport", "nodes"), [("grpc", 40), ("grpc", 140), ("mqtt", 40)])
def test_repeated_runs_leave_no_files_open(transport, nodes):
    def open_after_a_run():
        run_fleet(transport, *study_of("dgg", nodes), 2)
        gc.collect()
        return psutil.Process().num_fds()

    first, *_, last = [open_after_a_run() for _ in range(4)]
    assert last <= first + 5
