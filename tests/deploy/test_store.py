import asyncio
import fcntl
import shutil
import sqlite3
from contextlib import suppress
from dataclasses import fields

import numpy as np
import pytest
from cryptography import x509

from ldp_client.transport.history import HistoryError
from ldp_client.wire.exchange_pb2 import Record
from ldp_common.database import StoreError
from ldp_common.errors import InputError
from ldp_server import cli as server
from ldp_server.engine.release import Guarantee, Release
from ldp_server.service import study
from ldp_server.service.storage import certificates
from ldp_server.service.storage.arrays import decode_release, encode_release
from ldp_server.service.storage.home import Home
from ldp_server.service.storage.outputs import Outputs
from ldp_server.service.storage.replay import resume
from ldp_server.service.storage.verification import verify
from tests.deploy.harness import NAMES, Deployment, counted_in, execute, opened, until


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    async def run(deployment):
        async with deployment.serving():
            await deployment.complete()

    folder = tmp_path_factory.mktemp("finished")
    with Deployment(folder) as deployment:
        asyncio.run(run(deployment))
        deployment.export(folder / "out")
        deployment.first_reporter = deployment.roster()[deployment.counted()[0][0]]
    return deployment


@pytest.fixture
def home(finished, tmp_path):
    with Home(shutil.copytree(finished.home.folder, tmp_path / "home")) as copy:
        yield copy


def change(home, statement, *values):
    return execute(home.folder / "store.sqlite", statement, *values)


def flip(home, table, column, position, byte=-1):
    [(value,)] = change(home, f"SELECT {column} FROM {table} WHERE position = ?", position)
    flipped = bytearray(value or b"\0")
    flipped[byte] ^= 1
    change(home, f"UPDATE {table} SET {column} = ? WHERE position = ?", flipped, position)
    return lambda: change(
        home, f"UPDATE {table} SET {column} = ? WHERE position = ?", value, position
    )


def test_the_log_holds_the_plans_their_charges_and_the_export(home):
    with home.store.log() as log:
        records = [record for record, _ in log.events(0, *Record.Kind.values())]
    charges = [record.charged for record in records if record.kind == Record.KIND_PLAN]
    assert 0 < charges[0] < charges[1] == 2_000_000
    assert [record.kind for record in records[-2:]] == [Record.KIND_RELEASE, Record.KIND_EXPORT]
    assert verify(home.store).records == len(records)


@pytest.mark.parametrize(("table", "column"), [("log", "record"), ("data", "data")])
def test_verify_names_whichever_record_is_altered(home, table, column):
    for position in range(1, verify(home.store).records + 1):
        undo = flip(home, table, column, position)
        with pytest.raises(HistoryError, match=f"record {position} is altered"):
            verify(home.store)
        undo()


def test_verify_names_the_member_whose_report_is_altered(home, finished):
    [(_, _, report), *_] = counted_in(home.store)
    [(data,)] = change(home, "SELECT data FROM data WHERE position = 3")
    flip(home, "data", "data", 3, data.index(report) + 1)
    expected = f"report of '{finished.first_reporter}' in round 1 of study 's'"
    with pytest.raises(HistoryError, match=expected):
        verify(home.store)
    with pytest.raises(StoreError, match="record 3 is altered"):
        resume(home.store, 0)


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("DELETE FROM log WHERE position = 4", "record 4 is missing"),
        ("DELETE FROM log WHERE position > 5", "record 6 is missing"),
        ("DELETE FROM data WHERE position = 2", "record 2 is altered: the plan"),
        ("UPDATE log SET count = 9 WHERE position = 3", "record 3 is altered"),
        ("UPDATE rosters SET roster = 'x'", "the roster of 's'"),
        ("UPDATE names SET names = 'x'", "the roster of 's'"),
        ("UPDATE studies SET name = 't'", "list of studies"),
        ("UPDATE states SET state = 'x'", "protocol's state"),
    ],
)
def test_verify_notices_other_changes(home, statement, complaint):
    change(home, statement)
    with pytest.raises(HistoryError, match=complaint):
        verify(home.store)


def test_a_log_cut_cleanly_needs_a_checkpoint_to_show_it(home):
    tip = verify(home.store)
    for table in ("log", "data"):
        change(home, f"DELETE FROM {table} WHERE position = ?", tip.records)
    assert verify(home.store).records == tip.records - 1
    with pytest.raises(HistoryError, match="once had"):
        verify(home.store, [tip])


def test_the_stored_reports_give_the_same_release_again(home):
    stored = resume(home.store, 0)[1].release
    change(home, "DELETE FROM log WHERE kind >= ?", Record.KIND_RELEASE)
    engine = resume(home.store, 0).engine
    assert engine.release is None
    assert np.array_equal(engine.next_step().outcome.edges, stored.edges)


def test_an_export_replaces_nothing_unasked(home, tmp_path):
    outputs, path = Outputs.of(home.store, home.store.terms("s")), tmp_path / "precious"
    path.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        outputs.write_part(path)
    assert path.read_text() == "mine"
    outputs.write_part(path, overwrite=True)
    outputs.write_part(path)
    assert set(path.read_text().split()) <= set(NAMES)


def test_a_store_from_a_later_release_is_refused(home):
    change(home, "PRAGMA user_version = 3")
    with pytest.raises(StoreError, match="later release"):
        Home(home.folder)


def test_every_file_is_private(finished):
    paths = list(finished.folder.rglob("*"))
    assert len(paths) > 20
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


async def test_a_full_disk_refuses_reports_and_the_study_goes_on_later(deployment, monkeypatch):
    def allow(pages):
        with deployment.store.database.transaction() as tables:
            tables.execute(f"PRAGMA max_page_count = {pages}")

    monkeypatch.setattr(study, "STORE_RETRY_SECONDS", 0.05)
    deployment.start()
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        with deployment.store.database.transaction(write=True) as tables:
            tables.executescript("""CREATE TABLE ballast (bytes); CREATE TRIGGER heavy AFTER INSERT
                ON log BEGIN INSERT INTO ballast VALUES (zeroblob(20000)); END""")
        allow(1)
        parts = asyncio.create_task(deployment.take_part(map(deployment.device, NAMES)))
        await until(lambda: aggregator.refusals >= 4)
        assert (deployment.counted(), live.engine.rounds[0].waiting) == ([], 4)
        allow(1 << 20)
        await parts
        assert (await deployment.ended()).state == "done"
    assert len(deployment.counted()) == 8
    verify(deployment.store)


def test_estimates_are_exported_with_a_line_for_each_member(home, tmp_path):
    Outputs.of(home.store, home.store.terms("s")).write_part(tmp_path / "degrees", part="degrees")
    rows = [line.split("\t") for line in (tmp_path / "degrees").read_text().splitlines()]
    assert sorted(name for name, _ in rows) == sorted(NAMES)
    assert all(0 <= float(degree) < len(NAMES) for _, degree in rows)


async def test_a_release_and_a_state_longer_than_one_value_are_stored_whole(
    deployment, monkeypatch
):
    monkeypatch.setattr("ldp_server.service.storage.log.PIECE_BYTES", 100)
    deployment.start()
    deployment.store.database._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 500)
    async with deployment.serving() as aggregator:
        await deployment.take_part(map(deployment.device, NAMES))
        assert (await deployment.ended()).state == "done"
    stored, live = resume(deployment.store, 0).engine.release, aggregator.studies[0].engine.release
    assert np.array_equal(stored.degrees, live.degrees) and len(encode_release(live)) > 500
    verify(deployment.store)


def test_every_field_of_a_release_is_stored():
    arrays = {field.name: np.arange(6).reshape(3, 2) for field in fields(Release)}
    release = Release(**arrays | {"guarantee": Guarantee(2.0, 1e-6)})
    stored = vars(decode_release(encode_release(release)))
    assert all(np.array_equal(stored[name], value) for name, value in vars(release).items())


def test_no_writer_starts_until_the_last_one_has_checkpointed(home):
    """SQLite's own lock is let go before the checkpoint, so ours must be held past the commit."""

    def is_locked():
        with (home.folder / "write.lock").open() as lock, suppress(BlockingIOError):
            return bool(fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
        return True

    seen = {}
    home.store.database._connection.set_trace_callback(lambda sql: seen.update({sql: is_locked()}))
    with home.store.log(write=True):
        pass
    assert seen == {"BEGIN IMMEDIATE": True, "COMMIT": True} and not is_locked()


@pytest.mark.parametrize("name", ["authority-secret.pem", "server-secret.pem", "authority.pem"])
@pytest.mark.parametrize(
    "damage", [lambda pem: pem[:100], lambda pem: certificates.new_authority()]
)
def test_a_damaged_key_file_is_named(home, capsys, name, damage):
    (path := home.folder / name).write_bytes(damage(path.read_bytes()))
    for command in ("verify", "serve"):
        assert server.main([command, str(home.folder)]) == 1
        assert f"{name} is damaged" in capsys.readouterr().err
    is_lost = name == "authority-secret.pem"
    assert (
        server.main(["renew", str(home.folder)])
        == server.main(["verify", str(home.folder)])
        == is_lost
    )


def test_a_certificate_suits_a_slow_clock_and_its_expiry_is_announced(home, capsys, monkeypatch):
    assert (
        x509.load_pem_x509_certificate(home.server_certificate()).not_valid_before_utc.year < 2000
    )
    assert home.certificate_warning() is None
    monkeypatch.setattr(certificates, "SERVER_DAYS", 10)
    home.renew()
    server.main(["status", str(home.folder)])
    assert "warning: the TLS certificate expires in 9 days" in capsys.readouterr().out
