"""Whole studies through Mosquitto, which is trusted with nothing."""

import asyncio
import getpass
from functools import partial

import aiomqtt
import pytest

from ldp_client.device.api import Device
from ldp_client.transport.broker import Topics, broker_client
from ldp_client.transport.link import LinkError
from ldp_client.transport.signing import sign
from ldp_client.wire.exchange_pb2 import Envelope, Receipt
from ldp_common.errors import InputError
from ldp_server.service import mqtt_service
from ldp_server.service.storage import certificates
from tests.deploy.harness import MOSQUITTO, NAMES, Deployment, Mosquitto, opened, until

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs Mosquitto")


async def test_the_broker_sees_no_name_and_no_plan(tmp_path):
    study, names = "a/#/+ study", [f"{name}@example.org" for name in NAMES]
    with Mosquitto(tmp_path) as broker, Deployment(tmp_path, names, broker.url) as deployment:
        async with broker_client(broker.url, 30, 1000) as spy, deployment.serving() as aggregator:
            await spy.subscribe("#")
            devices = await deployment.complete(study)
            assert (await devices[0].verify()).records >= 7
            heard = [await anext(spy.messages) for _ in range(len(spy.messages))]
        assert len(deployment.counted()) == 8 < len(heard)
        roster = (devices[0].state / "roster").read_bytes()
    secrets = [roster, *(past.encoded for past in aggregator.studies[0].engine.rounds)]
    assert not any(secret in message.payload for message in heard for secret in secrets)
    assert not any(word in message.topic.value for message in heard for word in ["example", " "])


@pytest.mark.parametrize(("piece", "is_cut_off"), [(1000, False), (64 << 10, True)])
async def test_a_roster_above_the_brokers_limit_arrives_in_pieces(
    tmp_path, monkeypatch, caplog, piece, is_cut_off
):
    monkeypatch.setattr(mqtt_service, "_Pieces", partial(mqtt_service._Pieces, piece))
    names = [f"member{number}" for number in range(2000)]
    with (
        Mosquitto(tmp_path, "max_packet_size 2000") as broker,
        Deployment(tmp_path, names, broker.url) as deployment,
    ):
        assert deployment.start(method="dgg").message.roster_bytes > 4000
        async with deployment.serving() as aggregator:
            await until(lambda: not aggregator.broker_is_down)
            match = await deployment.device("member0").match("s", names[-5:])
    assert len(match.places) == 5
    assert ("broker may limit packet size" in caplog.text) == is_cut_off


async def test_no_deadline_passes_while_the_broker_is_down(tmp_path):
    broker = Mosquitto(tmp_path)
    with Deployment(tmp_path, broker=broker.url) as deployment:
        deployment.start(method="dgg", seconds=0.05)
        async with deployment.serving():
            for name in NAMES[:3]:  # over gRPC
                with Device(deployment.device(name).state) as device:
                    await deployment.visit([device])
            await asyncio.sleep(1)
            assert deployment.progress().state == "collecting"
            assert "broker" in deployment.home.hindrance()
            with broker:
                await until(lambda: not deployment.home.hindrance())
                await deployment.visit([deployment.device(NAMES[3])])
            assert (await deployment.ended()).joined == 4


async def test_windows_default_loop_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setattr(asyncio, "ProactorEventLoop", asyncio.BaseEventLoop, raising=False)
    with pytest.raises(InputError, match="SelectorEventLoop"):
        await broker_client("mqtt://127.0.0.1:1", 1, 1).__aenter__()


async def test_mqtts_works_once_the_system_trusts_the_broker(tmp_path, monkeypatch):
    authority, pem = certificates.new_authority(), tmp_path / "broker.pem"
    pem.write_bytes(certificates.new_server_certificate(authority, "127.0.0.1"))
    (tmp_path / "authority.pem").write_bytes(certificates.public_part(authority))
    tls = f"certfile {pem}", f"keyfile {pem}", f"user {getpass.getuser()}"
    with Mosquitto(tmp_path, *tls) as broker:
        url = broker.url.replace("mqtt:", "mqtts:")
        with Deployment(tmp_path, broker=url) as deployment:
            with pytest.raises(LinkError, match="CERTIFICATE_VERIFY_FAILED"):
                await deployment.device("ana").preview("s")
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
            async with deployment.serving():
                await deployment.complete()
            assert len(deployment.counted()) == 8


async def test_the_broker_restarts_in_mid_round(tmp_path):
    broker = Mosquitto(tmp_path)
    with Deployment(tmp_path, broker=broker.url) as deployment:
        deployment.start()
        async with deployment.serving():
            with broker:
                early = asyncio.create_task(deployment.take_part(map(deployment.device, NAMES[:3])))
                await until(lambda: len(deployment.counted()) == 3)
            with broker:
                await asyncio.gather(early, deployment.take_part([deployment.device(NAMES[3])]))
        assert len(deployment.counted()) == 8


async def test_a_broker_with_a_tiny_queue_loses_no_report(tmp_path):
    names = [f"member{number}" for number in range(16)]
    tiny = "max_queued_messages 1", "max_inflight_messages 1", "max_queued_bytes 100"
    with (
        Mosquitto(tmp_path, *tiny) as broker,
        Deployment(tmp_path, names, broker.url) as deployment,
    ):
        async with deployment.serving():
            await deployment.complete()
        assert len(deployment.counted()) == 32


async def test_messages_that_the_broker_drops_are_asked_for_again(tmp_path, monkeypatch):
    publish, dropped, followed = aiomqtt.Client.publish, set(), set()

    async def lossy(client, topic, payload):
        is_first_plan = (
            "/replies/" in topic and len(payload) > 130 and topic.split("/")[-2] in followed
        )
        if "/follow/" in topic and topic.split("/")[-2] not in dropped:
            followed.add(topic.split("/")[-2])
        if is_first_plan:
            followed.remove(link := topic.split("/")[-2])
            dropped.add(link)
        elif "/report/" in topic and payload not in dropped:
            dropped.add(payload)
        else:
            await publish(client, topic, payload)

    monkeypatch.setattr(aiomqtt.Client, "publish", lossy)
    with Mosquitto(tmp_path) as broker, Deployment(tmp_path, broker=broker.url) as deployment:
        async with deployment.serving():
            await deployment.complete(method="dgg")
        assert len(deployment.counted()) == 4
    assert len(dropped) == 8


async def test_forged_notices_receipts_and_reports_change_nothing(tmp_path, caplog):
    async def forge(client, topics, signer):
        for method in ("report", "follow"):
            await client.subscribe(topics.request(method, "+", "+"))
        refusal = sign(signer, Receipt(refusal="go away"))
        async for message in client.messages:
            method, *address = message.topic.value.split("/")[-3:]
            forged = refusal if method == "report" else Envelope(box=bytes(40)).SerializeToString()
            await client.publish(topics.reply(*address), forged)

    with (
        Mosquitto(tmp_path) as broker,
        Deployment(tmp_path, broker=broker.url) as deployment,
        Deployment(tmp_path / "other") as other,
    ):
        deployment.start()
        topics = Topics(deployment.store.public_key)
        async with deployment.serving() as aggregator, broker_client(broker.url, 30, 99) as client:
            stolen = deployment.submission(await opened(aggregator), "ana", key_of="ben")
            while not aggregator.refusals:
                await client.publish(topics.request("report", "x", "0"), stolen)
                await asyncio.sleep(0.05)
            forger = asyncio.create_task(forge(client, topics, other.store.signer))
            await deployment.take_part(devices := list(map(deployment.device, NAMES)))
            forger.cancel()
        assert len(deployment.counted()) == 8
        assert {entry.verdict for d in devices for entry in d.ledger.entries("s")} <= {0, 1}
    assert "not sealed for this member" in caplog.text
    assert "a Receipt message lacks" in caplog.text
