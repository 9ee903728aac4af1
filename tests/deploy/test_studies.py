"""Whole studies over gRPC and TLS."""

import asyncio
import shutil
import socket
import ssl
import urllib.request

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from ldp_client.core.codec.plans import encode_plan
from ldp_client.core.questions import Counts, Plan
from ldp_client.core.responder import Verdict
from ldp_client.device import api
from ldp_client.transport import grpc_link
from ldp_client.transport.history import HistoryError
from ldp_client.transport.link import SERVICE, LinkError, split_address
from ldp_client.transport.session import RefusedError, Session
from ldp_client.transport.signing import digest, read_signed
from ldp_client.transport.submissions import MAX_SUBMISSION_BYTES
from ldp_client.wire.exchange_pb2 import Receipt, Wanted
from ldp_common.errors import BudgetError, InputError
from ldp_server.engine.rounds import Engine, Step, design_study
from ldp_server.protocols import PROTOCOLS
from ldp_server.service import daemon, intake
from ldp_server.service.aggregator import Aggregator
from ldp_server.service.grpc_service import serve_grpc
from ldp_server.service.journal import Journal
from ldp_server.service.storage.home import Home
from ldp_server.service.storage.members import add_members
from ldp_server.service.study import LiveStudy
from simulator.files import read_graph
from simulator.fleets.fleet import Fleet
from tests.deploy.harness import NAMES, Deployment, free_port, opened, until


def link_to(deployment):
    return deployment.route.connect(deployment.home.card)


async def receipt_for(deployment, aggregator, submission):
    signed = await aggregator.submit(submission)
    return read_signed(Receipt, signed, deployment.store.public_key, digest(submission))


@pytest.mark.parametrize("method", PROTOCOLS)
async def test_every_method_completes_and_every_report_counts(deployment, method):
    async with deployment.serving():
        devices = await deployment.complete(method=method)
    progress = deployment.progress()
    assert progress.state == "done"
    assert all(past.reported == past.asked for past in progress.rounds)
    assert all(0 < device.status()["spent"] <= progress.epsilon_device for device in devices)


async def test_with_little_noise_the_export_is_the_true_graph(tmp_path):
    lists = {"ana": ["ben", "stranger", "ana"], "ben": ["ana", "Zoe\u0308"], "Zo\xeb": ["ben"]}
    with Deployment(tmp_path, [*lists, "alone"]) as deployment:
        deployment.start(method="rr", epsilon=50)
        async with deployment.serving():
            parts = [
                deployment.device(name, 50).take_part("s", lists.get(name, []))
                for name in deployment.names
            ]
            await asyncio.gather(*parts)
            await deployment.ended()
        deployment.export(tmp_path / "out")
    edges = {frozenset(line.split("\t")) for line in (tmp_path / "out").read_text().splitlines()}
    assert edges == {frozenset(["ana", "ben"]), frozenset(["ben", "Zo\xeb"])}


async def test_an_export_reads_back_when_a_name_looks_like_a_comment(tmp_path):
    with Deployment(tmp_path, ["#ana", "ben", "NA"]) as deployment:
        deployment.start(method="rr", epsilon=50)
        async with deployment.serving():
            await deployment.take_part([deployment.device(name, 50) for name in deployment.names])
            await deployment.ended()
        deployment.export(tmp_path / "out")
    graph = read_graph(tmp_path / "out").graph
    assert (sorted(graph.names), len(graph.edges)) == (["#ana", "NA", "ben"], 3)


async def test_devices_wait_out_an_aggregator_that_is_away(deployment):
    deployment.start()
    early = asyncio.create_task(deployment.take_part(map(deployment.device, NAMES[:3])))
    await asyncio.sleep(0.1)
    async with deployment.serving():
        await until(lambda: len(deployment.counted()) == 3)
    async with deployment.serving():
        await asyncio.gather(early, deployment.take_part([deployment.device(NAMES[3])]))
    assert len(deployment.counted()) == 8


async def test_a_round_closes_at_its_deadline_and_a_report_after_the_release_is_not_counted(
    deployment,
):
    deployment.start(method="dgg")
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        await deployment.take_part(map(deployment.device, NAMES[:3]))
        late = deployment.submission(live, "dev")
    with deployment.store.database.transaction(write=True) as tables:
        tables.execute("UPDATE studies SET round_seconds = 0.05")
    async with deployment.serving() as aggregator:
        assert (await deployment.ended()).state == "done"
        assert list((await receipt_for(deployment, aggregator, late)).verdicts) == [Verdict.LATE]
    assert len(deployment.counted()) == 3


async def test_a_step_that_runs_out_of_memory_is_taken_again_after_a_restart(
    deployment, monkeypatch, caplog
):
    def exhaust(engine):
        raise MemoryError

    deployment.start()
    devices = [deployment.device(name) for name in NAMES]
    with monkeypatch.context() as patch:
        async with deployment.serving() as aggregator:
            await opened(aggregator)
            patch.setattr(Engine, "next_step", exhaust)
            answering = asyncio.create_task(deployment.take_part(devices))
            await until(lambda: "study paused" in caplog.text)
    assert deployment.progress().state == "computing"
    async with deployment.serving():
        await answering
        assert (await deployment.ended()).state == "done"
    assert len(deployment.counted()) == 2 * len(NAMES)
    assert [device.status()["spent"] for device in devices] == [1] * len(NAMES)


async def test_reports_that_trickle_in_share_a_commit(deployment, monkeypatch):
    monkeypatch.setattr(intake, "_GATHER_SECONDS", 1.0)
    deployment.start(method="dgg")
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        first, *others = [deployment.submission(live, name) for name in NAMES]
        await receipt_for(deployment, aggregator, first)
        sent = []
        for submission in others:
            sent.append(asyncio.create_task(receipt_for(deployment, aggregator, submission)))
            await asyncio.sleep(0.01)
        receipts = await asyncio.gather(*sent)
    assert len({receipt.checkpoint.records for receipt in receipts}) == 1
    assert len(deployment.counted()) == len(NAMES)


async def test_a_bad_submission_is_refused_alone_and_a_repeat_counts_once(deployment):
    deployment.start(method="dgg")
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        first = deployment.submission(live, "ana", report=b"\1\2")
        submissions = [
            first,
            deployment.submission(live, "ben", key_of="ana"),
            deployment.submission(live, "cho", report=b"\5\0"),
            first,
            deployment.submission(live, "ana", report=b"\1\4"),
            deployment.submission(live, "dev"),
        ]
        sent = (receipt_for(deployment, aggregator, submission) for submission in submissions)
        receipts = await asyncio.gather(*sent)
    verdicts = [Verdict(receipt.verdicts[0]).name for receipt in receipts if not receipt.refusal]
    assert verdicts == ["COUNTED", "REPEATED", "CONFLICTING", "COUNTED"]
    assert "credential" in receipts[1].refusal
    assert "ends too soon" in receipts[2].refusal
    assert len(deployment.counted()) == 2


async def test_a_study_that_cannot_be_afforded_is_not_joined(deployment):
    deployment.start(epsilon=4)
    async with deployment.serving():
        with pytest.raises(BudgetError, match=r"costs up to 2, but only 1\.9"):
            await deployment.take_part([device := deployment.device("ana", budget=1.9)])
    assert device.ledger.balance().accounts == {}
    assert deployment.counted() == []


async def test_a_mistyped_study_is_named(deployment, monkeypatch):
    monkeypatch.setattr(api, "UNKNOWN_STUDY_SECONDS", 0)
    async with deployment.serving():
        with pytest.raises(InputError, match="no study called 'typo'"):
            await deployment.take_part([deployment.device("ana")], "typo")


async def test_members_change_between_studies(deployment):
    old_ana, old_ben = (deployment.device(name, state=f"old-{name}") for name in NAMES[:2])
    deployment.store.revoke(["ana", "ben"])
    add_members(deployment.store.database, ["ben", "eve"])
    deployment.start(method="dgg")
    async with deployment.serving():
        for revoked in (old_ana, old_ben):
            with pytest.raises(RefusedError, match="not in the roster, or its invite"):
                await deployment.take_part([revoked])
        renewed = deployment.device("ben", state="old-ben")
        await deployment.take_part([renewed, *map(deployment.device, ["cho", "dev", "eve"])])
        assert (await deployment.ended()).state == "done"
    assert renewed.status()["spent"] == 1


async def test_a_renewed_certificate_is_served_at_once_and_old_invites_trust_it(deployment):
    def certificate():
        context = ssl.create_default_context(cadata=deployment.home.card.authority)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.set_alpn_protocols(["h2"])
        connection = socket.create_connection(split_address(deployment.home.card.address))
        with context.wrap_socket(connection, server_hostname="127.0.0.1") as secured:
            return secured.getpeercert(binary_form=True)

    device = deployment.device("ana")
    async with deployment.serving():
        before = await asyncio.to_thread(certificate)
        deployment.home.renew()
        assert await asyncio.to_thread(certificate) != before
        assert (await device.verify()).records == 0


async def test_plain_text_and_an_unknown_authority_get_nowhere(deployment, tmp_path):
    with Deployment(tmp_path / "other") as other:
        async with deployment.serving():
            for authority in [None, other.home.card.authority]:
                async with grpc_link.connect(deployment.home.card.address, authority) as link:
                    with pytest.raises(LinkError):
                        await link.fetch(b"", bytes)


async def test_a_second_server_on_the_folder_or_the_port_fails_loudly(deployment, tmp_path):
    with Deployment(tmp_path / "other") as other:
        async with deployment.serving():
            with pytest.raises(InputError, match="already being served"):
                await deployment.serving(listen=f"127.0.0.1:{free_port()}").__aenter__()
            with pytest.raises(InputError, match="port is in use"):
                await other.serving(listen=deployment.home.card.address).__aenter__()


async def test_health_reflection_and_metrics(deployment):
    card, metrics = deployment.home.card, f"127.0.0.1:{free_port()}"
    trust = grpc.ssl_channel_credentials(card.authority.encode())
    async with (
        deployment.serving(metrics=metrics),
        grpc.aio.secure_channel(card.address, trust, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        await deployment.complete(method="dgg")
        check = health_pb2.HealthCheckRequest(service=SERVICE)
        health = await health_pb2_grpc.HealthStub(channel).Check(check)
        asked = [reflection_pb2.ServerReflectionRequest(file_containing_symbol=SERVICE)]
        call = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(iter(asked))
        [described] = [reply.file_descriptor_response async for reply in call]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with await asyncio.to_thread(direct.open, f"http://{metrics}/metrics") as page:
            text = page.read().decode()
    assert health.status == health_pb2.HealthCheckResponse.SERVING
    assert b"Submission" in described.file_descriptor_proto[0]
    assert "ldp_certificate_expiry_timestamp_seconds " in text
    assert 'ldp_reports_total{study="s",verdict="counted"} 4.0' in text


async def test_a_connection_that_asks_too_much_is_slowed_and_others_are_not(deployment):
    wanted = Wanted(terms="s").SerializeToString()
    async with deployment.serving(requests_per_second=1.1), link_to(deployment) as greedy:
        await greedy.fetch(wanted, bytes)
        second = asyncio.create_task(greedy.fetch(wanted + bytes([10, 0]) * 200_000, bytes))
        async with link_to(deployment) as polite:
            assert await polite.fetch(wanted, bytes) == b""
        await asyncio.sleep(0.3)
        assert not second.done()
        second.cancel()
        await asyncio.wait([second])


async def test_both_sides_of_the_message_limit(deployment):
    async with deployment.serving(), link_to(deployment) as link:
        assert b"not a valid" in await link.submit(bytes(MAX_SUBMISSION_BYTES), bytes)
        with pytest.raises(LinkError):
            await link.submit(bytes(MAX_SUBMISSION_BYTES + 1), bytes)


async def test_documents_above_the_message_limit_arrive_in_chunks():
    nodes, protocol, rng = 2_500_000, PROTOCOLS["dgg"], np.random.default_rng(0)
    engine = Engine(design_study("s", protocol, nodes, 2_000_000), protocol, 0)
    questions = tuple(
        Counts(epsilon=1, asked=np.ones(nodes, bool), groups=rng.integers(0, 180, nodes))
        for _ in range(2)
    )
    engine.publish(Step({}, plan := encode_plan(Plan("s", 1, questions))))
    keys, log = Fleet.of(engine, None, [], None, print).keys, rng.bytes(12_000_000)

    class WithLog(Aggregator):
        async def document(self, wanted):
            return log

    aggregator = WithLog(keys.signer)
    aggregator.studies[0] = LiveStudy(keys, engine, Journal())
    async with (
        serve_grpc(aggregator, "127.0.0.1:0") as port,
        grpc_link.connect(f"127.0.0.1:{port}", None) as link,
    ):
        assert await link.fetch(Wanted(log=0).SerializeToString(), bytes) == log
        session = Session(link, keys.terms, keys.members)
        [reply] = [reply async for reply in session.follow([7])]
    assert len(plan) > 4 << 20
    assert session.round_in(reply).encoded == plan


async def test_a_device_notices_a_history_that_was_rolled_back(deployment, tmp_path):
    shutil.copytree(deployment.home.folder, tmp_path / "backup")
    async with deployment.serving():
        devices = await deployment.complete()
        assert (await devices[0].verify()).records >= 7
    with Home(tmp_path / "backup") as fork:
        async with daemon.serving(fork, daemon.ServerOptions()):
            with pytest.raises(HistoryError, match="once had"):
                await devices[0].verify()
            for study in "abcdefgh":
                fork.store.start(study, "dgg", 1000, 600)
            with pytest.raises(HistoryError, match="rewritten or forked"):
                await devices[0].verify()
