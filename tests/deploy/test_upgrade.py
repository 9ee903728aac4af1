"""A study outlives an upgrade.

The archive holds the store and the ledgers that release 0.1.0 left when it was stopped in round 5
of cascade, on a ring of 64. Two devices had stored their reports but not sent them. Do not make it
again with later code: a change that fails here needs a migration.
"""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport.submissions import TAG_BYTES
from ldp_common.database import Database
from ldp_server.service.storage.schema import SCHEMA
from ldp_server.service.storage.verification import verify
from tests.deploy.harness import Deployment

ARCHIVE = Path(__file__).with_name("format-1") / "stopped-study.tar.xz"
SIGNER = Ed25519PrivateKey.from_private_bytes(bytes(32))
NAMES = [f"m{number}" for number in range(64)]


def restore(deployment):
    with tarfile.open(ARCHIVE) as archive:
        for file in archive:
            path = deployment.folder / file.name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(archive.extractfile(file).read())
    with (
        closing(sqlite3.connect(deployment.folder / "store.sqlite")) as stored,
        closing(sqlite3.connect(deployment.store_path)) as store,
    ):
        stored.backup(store)
    Database(deployment.store_path, SCHEMA).close()  # as `serve` would upgrade it


def in_ledgers(devices, roster):
    return {
        (roster.index(device.invite.member), entry.round, entry.report)
        for device in devices
        for entry in device.ledger.entries("s")
    }


def in_store(deployment):
    return {(member, number, row[:-TAG_BYTES]) for member, number, row in deployment.counted()}


async def test_a_study_stopped_by_the_first_release_is_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(Ed25519PrivateKey, "generate", lambda: SIGNER)
    with Deployment(tmp_path, NAMES) as deployment:
        restore(deployment)
        devices, roster = list(map(deployment.device, NAMES)), deployment.roster()
        drawn = in_ledgers(devices, roster)
        assert len(drawn - in_store(deployment)) == 2

        async with deployment.serving():
            await deployment.take_part(devices)
            progress = await deployment.ended()
            await devices[0].verify()

        assert progress.state == "done"
        assert drawn < in_store(deployment) == in_ledgers(devices, roster)
        assert all(0 < device.status()["spent"] <= 1 for device in devices)
        verify(deployment.store, devices[0].ledger.checkpoints())
        deployment.export(tmp_path / "out")
    assert len((tmp_path / "out").read_text().splitlines()) == progress.edges > 0
