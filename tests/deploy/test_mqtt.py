"""Whole studies through Mosquitto, which is trusted with nothing."""

import asyncio
import getpass
from collections import Counter

import aiomqtt
import pytest

from ldp_client.transport.broker import Topics, broker_client
from ldp_client.transport.link import LinkError
from ldp_client.transport.signing import sign
from ldp_client.wire.exchange_pb2 import Notice, Receipt
from ldp_server.service.storage import certificates
from tests.deploy.harness import MOSQUITTO, NAMES, Deployment, Mosquitto, opened, until

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs Mosquitto")


async def test_a_plan_is_published_once_and_no_topic_holds_a_name(tmp_path):
    study = "a/#/+ study"
    with Mosquitto(tmp_path) as broker, Deployment(tmp_path, broker=broker.url) as deployment:
        async with broker_client(broker.url, 30, 1000) as spy, deployment.serving():
            await spy.subscribe("#")
            devices = await deployment.complete(study)
            assert (await devices[0].verify()).records >= 7
            topics = Counter(
                [(await anext(spy.messages)).topic.value for _ in range(len(spy.messages))]
            )
        assert len(deployment.counted()) == 8
    assert topics[Topics(deployment.store.public_key).notice(0)] == 3  # two plans and the end
    assert not any(name in topic for topic in topics for name in [*NAMES, " "])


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
    publish, dropped = aiomqtt.Client.publish, set()

    async def lossy(client, topic, payload, retain=False):
        kind = "notice" if retain else "report" if "/report/" in topic else None
        if kind == "notice" or (kind and payload not in dropped):
            dropped.add(payload)
        else:
            await publish(client, topic, payload)

    monkeypatch.setattr(aiomqtt.Client, "publish", lossy)
    with Mosquitto(tmp_path) as broker, Deployment(tmp_path, broker=broker.url) as deployment:
        async with deployment.serving():
            await deployment.complete(method="dgg")
        assert len(deployment.counted()) == 4
    assert len(dropped) >= 5


async def test_forged_notices_receipts_and_reports_change_nothing(tmp_path, caplog):
    async def forge(client, topics, signer):
        await client.subscribe(topics.request("report", "+", "+"))
        await client.publish(topics.notice(0), sign(signer, Notice(failed=True)), retain=True)
        async for message in client.messages:
            reply = topics.reply(*message.topic.value.split("/")[-2:])
            await client.publish(reply, sign(signer, Receipt(refusal="go away")))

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
    assert "a Notice message lacks" in caplog.text
    assert "a Receipt message lacks" in caplog.text
