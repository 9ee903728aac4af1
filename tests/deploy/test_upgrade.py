"""Stored data outlives an upgrade.

Release 0.1.0 wrote both archives. Do not make them again with later code: a change that fails here
needs a migration. One holds a store and ledgers stopped in round 5 of cascade, on a ring of 64,
where two devices had stored their reports but not sent them. The other holds a whole aggregator and
four devices after a study of four mutual contacts, which `dev` never joined.
"""

import asyncio
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.device.api import Device
from ldp_client.transport.submissions import TAG_BYTES
from ldp_common.database import Database
from ldp_server import cli as server
from ldp_server.service import daemon
from ldp_server.service.storage.home import Home
from ldp_server.service.storage.schema import SCHEMA
from ldp_server.service.storage.verification import verify
from tests.deploy.harness import Deployment, free_port

SIGNER = Ed25519PrivateKey.from_private_bytes(bytes(32))
NAMES = [f"m{number}" for number in range(64)]


def unpack(name, folder):
    with tarfile.open(Path(__file__).with_name("format-1") / f"{name}.tar.xz") as archive:
        for file in archive:
            path = folder / file.name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(archive.extractfile(file).read())


def restore(deployment):
    unpack("stopped-study", deployment.folder)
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
        assert drawn <= in_store(deployment) == in_ledgers(devices, roster)
        assert all(0 < device.status()["spent"] <= 1 for device in devices)
        verify(deployment.store, devices[0].ledger.checkpoints())
        deployment.export(tmp_path / "out")
    assert (tmp_path / "out").read_text().count("\t") == progress.edges > 0


def test_a_read_only_copy_is_read_unchanged_and_names_only_those_who_joined(tmp_path, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "home").iterdir()}

    unpack("finished-study", tmp_path)
    before = contents()
    monkeypatch.chdir(tmp_path)
    # Permissions do not bind root, as whom tests may run.
    monkeypatch.setattr("os.access", lambda path, mode: "home" not in Path(path).parts[-2:])
    for line in ("status home", "verify home", "export home --study s --release r --out edges"):
        assert server.main(line.split()) == 0
    assert sorted(Path("edges").read_text().split()) == sorted(["ana", "ben", "cho"] * 2)
    assert server.main(["add", "home", "--member", "eve"]) == 1
    assert contents() == before


async def test_old_invites_and_ledgers_follow_a_move_into_a_new_study(tmp_path):
    unpack("finished-study", tmp_path)
    with Home(tmp_path / "home") as home:
        home.renew(f"127.0.0.1:{free_port()}")
        home.store.start("next", "dgg", 2_000_000, 600)
        async with daemon.serving(home, daemon.ServerOptions()):
            for name, spent in {"ana": 21, "ben": 21, "cho": 21, "dev": 1}.items():
                with Device(tmp_path / name) as device:
                    device.move(tmp_path / "home" / "card.json")
                    await device.visit(["ana"], "next")
                    await device.verify()
                    assert device.status()["spent"] == spent
            export = ["export", home.folder, "--study", "next", "--out", tmp_path / "out", "--wait"]
            assert await asyncio.to_thread(server.main, list(map(str, export))) == 0
        verify(home.store)
