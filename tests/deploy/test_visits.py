"""Devices that come and go: strict turns, consent, a private roster and an operator's day."""

import asyncio
import json
import zlib
from contextlib import ExitStack

import pytest

from ldp_client.device import cli as client
from ldp_client.device.api import Device
from ldp_client.transport.rosters import encode_names, encode_roster, keyed_finder, roster_size
from ldp_client.transport.session import RefusedError, Session, StudyFailedError
from ldp_client.transport.submissions import MemberKeys
from ldp_client.wire.exchange_pb2 import Record, Request
from ldp_common.errors import BudgetError, MalformedError
from ldp_server.engine.roster import roster_order
from ldp_server.protocols import PROTOCOLS
from ldp_server.service import daemon
from ldp_server.service.storage.home import Home
from ldp_server.service.storage.verification import verify
from tests.deploy.harness import (
    MOSQUITTO,
    NAMES,
    WAVES,
    Deployment,
    Mosquitto,
    free_port,
    opened,
    until,
)

TWELVE = [f"member{number}" for number in range(12)]


@pytest.fixture(autouse=True)
def waves(monkeypatch, tmp_path):
    monkeypatch.setitem(PROTOCOLS, "waves", WAVES)
    monkeypatch.chdir(tmp_path)


async def turns_to_a_release(deployment, devices):
    for turn in range(1, 7):
        outcomes = await deployment.visit(devices)
        if outcomes[-1].come_back is None:
            return turn
    return None


@pytest.mark.parametrize(
    ("method", "over_mqtt", "deadline"),
    [("cascade", False, 0.001), ("cascade", True, 86_400), ("waves", False, 86_400)],
)
async def test_strict_turns_reach_a_release_within_six(tmp_path, method, over_mqtt, deadline):
    if over_mqtt and not MOSQUITTO:
        pytest.skip("needs Mosquitto")
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path)).url if over_mqtt else None
        deployment = stack.enter_context(Deployment(tmp_path, TWELVE, broker))
        deployment.start(method=method, seconds=deadline)
        async with deployment.serving() as aggregator:
            await opened(aggregator)
            assert await turns_to_a_release(deployment, list(map(deployment.device, TWELVE)))
            progress = await deployment.ended()
    assert (progress.state, progress.turnout) == ("done", 1)
    assert all(past.reported == past.asked for past in progress.rounds)


async def test_nothing_waits_for_one_absentee_and_the_release_does_not_name_it(tmp_path, capsys):
    with Deployment(tmp_path, TWELVE) as deployment:
        deployment.start(method="waves", seconds=86_400)
        async with deployment.serving():
            assert await turns_to_a_release(deployment, list(map(deployment.device, TWELVE[1:])))
            assert await deployment.command("export DIR --study s --release out --wait") == 0
            [late] = await deployment.visit([absentee := deployment.device("member0")])
        assert "joining has closed" in late.note and not absentee.ledger.balance().accounts
    texts = [path.read_text() for path in (tmp_path / "out").iterdir()]
    assert len(texts) == 4 and not any("member0" in text for text in texts)
    assert json.loads((tmp_path / "out/release.json").read_text())["turnout"] == 11 / 12


async def test_those_who_refuse_leave_or_are_revoked_are_in_no_later_plan_and_no_output(
    tmp_path, capsys
):
    with Deployment(tmp_path, TWELVE) as deployment:
        deployment.start(method="waves", seconds=86_400)
        poor, roster = deployment.device("member0", budget=0.1), deployment.roster()
        leaver, revoked, *others = map(deployment.device, TWELVE[1:])
        async with deployment.serving() as aggregator:
            live = await opened(aggregator)
            with pytest.raises(BudgetError):
                await deployment.visit([poor])
            await deployment.visit([leaver, revoked])
            assert await deployment.command("leave member1 --study s", client) == 0
            assert await deployment.command("revoke DIR --member member2") == 0
            await until(lambda: live.engine.left.sum() == 2)
            assert await turns_to_a_release(deployment, others)
            notes = [outcome.note for outcome in await deployment.visit([leaver, revoked])]
        assert all("has left" in note for note in notes)
        assert leaver.ledger.balance().held == revoked.ledger.balance().held == 200_000
        assert await deployment.command("export DIR --study s --out out") == 0
        assert (roster[0] in capsys.readouterr().err) == (roster[0] in TWELVE[3:])  # a suspect
    assert set((tmp_path / "out").read_text().split()) == set(TWELVE[3:])
    gone = [roster.index(name) for name in TWELVE[:3]]
    for question in (q for past in live.engine.rounds[1:] for q in past.plan.questions):
        assert not (question.scope | question.asked)[gone].any()


async def test_a_missed_round_is_answered_late_and_a_missed_end_frees_the_reservation(
    deployment, monkeypatch
):
    monkeypatch.setattr("ldp_server.engine.pacing.GRACE_SECONDS", 0.3)
    deployment.start(method="waves")
    sleeper, absent, *others = devices = list(map(deployment.device, NAMES))
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        await deployment.visit(devices)
        assert live.hand_over(member := deployment.roster().index("ana"))  # its reply is lost
        await deployment.visit(others)
        await until(lambda: live.engine.rounds[1].sealed)
        await deployment.visit([sleeper])
        assert live.engine.rounds[1].has_report_of(member)
        assert await turns_to_a_release(deployment, [sleeper, *others])
        await deployment.ended()
        assert absent.ledger.balance().held == 2_000_000
        deployment.start("next", "dgg", 4)
        await deployment.visit([absent], "next")
    assert absent.ledger.balance().held == 2_200_000


async def test_a_study_waits_below_its_minimum_turnout_and_says_why(deployment, capsys):
    deployment.start(method="dgg", seconds=0.01, min_turnout=0.75)
    async with deployment.serving():
        await deployment.visit(map(deployment.device, NAMES[:2]))
        await asyncio.sleep(0.3)
        assert await deployment.command("status DIR") == 0
        assert "waiting for 1 more member, to reach the minimum turnout" in capsys.readouterr().out
        assert await deployment.command("close DIR --study s") == 1
        assert await deployment.command("close DIR --study s --min-turnout 50%") == 0
        assert (await deployment.ended()).turnout == 0.5


async def test_pause_resume_extend_and_cancel_are_obeyed_and_logged(deployment):
    deployment.start(seconds=0.01)
    devices = list(map(deployment.device, NAMES))
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        assert await deployment.command("extend DIR --study s --by 1h") == 0
        assert await deployment.command("pause DIR --study s") == 0
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        [outcome] = await deployment.visit(devices[:1])
        assert "paused" in outcome.note and deployment.counted() == []
        assert await deployment.command("resume DIR --study s") == 0
        await until(lambda: not live.orders.paused)
        await deployment.visit(devices[:3])
        assert live.closes_at(live.engine.rounds[0]) > asyncio.get_running_loop().time() + 3500
        assert deployment.progress().expected_end
        staying = asyncio.create_task(deployment.take_part(devices[:1]))
        assert await deployment.command("cancel DIR --study s") == 0
        with pytest.raises(StudyFailedError):
            await staying
    assert deployment.progress().state == "cancelled"
    assert devices[0].ledger.balance().held == 500_000
    assert await deployment.command("resume DIR --study s") == 1
    with deployment.store.log() as log:
        kinds = [Record.Kind.Name(record.kind) for record in log.records(0, *range(11, 16))]
    assert kinds == ["KIND_EXTEND", "KIND_PAUSE", "KIND_RESUME", "KIND_CANCEL"]
    verify(deployment.store)


async def test_without_a_study_a_device_joins_only_what_its_owner_allows(deployment, capsys):
    for name, epsilon in [("cheap", 1), ("dear", 4)]:
        deployment.start(name, "ldpgen", epsilon)
    device = deployment.device("ana")
    (deployment.folder / "list").write_text("Ben,cho,zed")
    async with deployment.serving():
        assert await deployment.command("preview ana --neighbours list", client) == 0
        assert await deployment.command("run ana --neighbours list --once", client) == 0
        out = capsys.readouterr().out
        assert out.count("2 of 3 names matched") == out.count("open, and not joined") == 2
        assert not device.ledger.balance().accounts
        assert (
            await deployment.command("run ana --neighbours list --once --join-up-to 1", client) == 0
        )
    out = capsys.readouterr().out
    assert "2 of 3 names matched" in out and "come back in" in out
    assert list(device.ledger.balance().accounts) == ["cheap"]


async def test_after_a_backup_is_restored_devices_send_the_same_bytes_again(deployment, tmp_path):
    deployment.start()
    devices = list(map(deployment.device, NAMES))
    async with deployment.serving():
        await deployment.visit(devices[:1])
        assert await deployment.command("backup DIR --out backup") == 0
        await deployment.take_part(devices)
        await deployment.ended()
    first = sorted(deployment.counted())
    with Home(tmp_path / "backup") as restored:
        restored.check_keys()
        deployment.store = restored.store
        async with daemon.serving(restored, daemon.ServerOptions()):
            await deployment.visit(devices[1:2])
            assert [entry.is_counted for entry in devices[1].ledger.entries("s")] == [True, False]
            await deployment.take_part(devices)
            assert (await deployment.ended()).state == "done"
        assert sorted(deployment.counted()) == first
    assert [device.status()["spent"] for device in devices] == [1] * 4


async def test_a_device_follows_a_move_with_only_the_public_card(deployment, tmp_path):
    device = deployment.device("ana")
    deployment.home.renew(f"localhost:{free_port()}")
    with Deployment(tmp_path / "other"):
        assert await deployment.command("move ana --card other/home/card.json", client) == 1
    assert await deployment.command("move ana --card home/card.json", client) == 0
    async with deployment.serving(
        listen=deployment.home.card.address.replace("localhost", "127.0.0.1")
    ):
        with Device(device.state) as moved:
            assert await moved.open_studies() == []


async def test_only_a_member_gets_the_roster_or_a_plan_and_it_holds_no_name(deployment):
    terms = deployment.start()
    device = deployment.device("ana")
    async with deployment.serving(), deployment.route.connect(deployment.home.card) as link:
        outsider = Session(link, terms, MemberKeys(bytes(32)))
        for request in (outsider.roster(), outsider.ask(0, Request()), anext(outsider.follow([0]))):
            with pytest.raises(RefusedError):
                await request
        impostor = Session(link, terms, MemberKeys(device.invite.member_key * 4))
        with pytest.raises(RefusedError):  # to pass for a whole fleet, it needs every key
            await anext(impostor.follow(range(4)))
        with pytest.raises(MalformedError, match="upgrade"):  # as release 0.1 asks for it
            await link.fetch(b"\x12\x20" + terms.message.roster_digest, bytes)
        await deployment.visit([device])
    with pytest.raises(zlib.error):
        zlib.decompress(roster := (device.state / "roster").read_bytes())
    assert not any(name.encode() in roster for name in NAMES)


@pytest.mark.parametrize("form", ["{}", "m{}", "member{}@example.org"])
def test_a_keyed_roster_places_every_member_in_no_more_bytes_than_the_names(form):
    names = [form.format(number) for number in range(4000)]
    names = [names[place] for place in roster_order(names)]
    roster, order = encode_roster(names, b"secret")
    place_of = keyed_finder(roster, len(names))
    assert [place_of(names[index].upper()) for index in order] == list(range(len(names)))
    assert len(roster) == roster_size(names) <= len(encode_names(names))
    assert sum(place_of(f"stranger {number}") is not None for number in range(4000)) <= 1


def test_names_that_differ_only_in_case_are_told_apart():
    roster, order = encode_roster(["Ana", "ana", "ben"], b"secret")
    place_of, places = keyed_finder(roster, 3), order.argsort().tolist()
    assert list(map(place_of, ["Ana", "ana", "BEN", "ANA", "\ud800"])) == [*places, None, None]
