"""A small deployment on loopback, with a real store, real ledgers and a real broker."""

import asyncio
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing

import numpy as np

from ldp_client.core.codec.reports import decode_reports
from ldp_client.core.epsilon import millionths
from ldp_client.core.responder import Responder
from ldp_client.device.api import Device, Route
from ldp_client.transport.session import OpenRound, Session
from ldp_client.transport.submissions import MemberKeys
from ldp_client.wire.exchange_pb2 import Record
from ldp_common.arrays import Rows
from ldp_server import cli as server
from ldp_server.engine.contract import Protocol, RollingRound
from ldp_server.engine.release import Guarantee, Release
from ldp_server.service import daemon
from ldp_server.service.storage.home import Home
from ldp_server.service.storage.members import invites, write_invite
from ldp_server.service.storage.outputs import Outputs
from ldp_server.service.storage.progress import progress_of
from tests.core.helpers import counts

NAMES = ["ana", "ben", "cho", "dev"]
MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


def _in_waves(setting, state, history):
    """Degrees; then waves of two, who count all earlier waves; then each wave within itself.

    Every pair gets the whole budget, so any mistake in who was handed a plan overspends.
    """
    nodes, rest = setting.nodes, setting.epsilon * 8 // 10
    if not history:
        return state, [counts([0] * nodes, setting.epsilon // 10)]
    if state:
        pairs = np.column_stack(np.triu_indices(nodes, 1))
        return state, Release(Guarantee(setting.loss), pairs, suspects=np.arange(1))
    waves = [past[0].question.asked for past in history[1:]]
    handed = np.any([np.zeros(nodes, bool), *waves], axis=0)
    if (others := setting.joined & ~handed).any() and all(wave.sum() == 2 for wave in waves):
        # The first wave has nobody to count, and takes a millionth of the rest to say so.
        groups, epsilon = (
            (handed - 1, rest - 2) if (handed & setting.joined).any() else (others - 1, 1)
        )
        return state, RollingRound([counts(groups, epsilon, np.flatnonzero(others))], 2)
    within = [counts(w - 1, rest - 2, np.flatnonzero(w), oriented=True) for w in waves if w.any()]
    return {"closed": np.ones(1)}, within or [counts([0] * nodes, 1)]


WAVES = Protocol("waves", "", 10, function=_in_waves)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


class Deployment(ExitStack):
    def __init__(self, folder, names=NAMES, broker=None):
        super().__init__()
        self.folder, self.names = folder, names
        address = f"127.0.0.1:{free_port()}"
        self.home = self.enter_context(Home.create(folder / "home", names, address, broker))
        self.store, self.store_path = self.home.store, folder / "home" / "store.sqlite"
        self.route = Route("mqtt" if broker else "grpc")

    def serving(self, **settings):
        return daemon.serving(self.home, daemon.ServerOptions(**settings))

    def start(self, study="s", method="ldpgen", epsilon=2, seconds=600, **rules):
        return self.store.start(study, method, millionths(epsilon), seconds, **rules)

    def invite(self, name):
        [invite] = invites(self.store.database, self.home.card, [name])
        write_invite(invite, self.folder)
        return self.folder / f"{name}.invite"

    def device(self, name, budget=3, state=None):
        state = self.folder / (state or name)
        with Device.enroll(state, self.invite(name), budget):
            return self.enter_context(Device(state, self.route))

    async def take_part(self, devices, study="s"):
        async with asyncio.timeout(120):
            await asyncio.gather(*(device.take_part(study, self.names) for device in devices))

    async def complete(self, study="s", **terms):
        """One study with every member, from start to release. Returns the devices."""
        self.start(study, **terms)
        devices = [self.device(name) for name in self.names]
        await self.take_part(devices, study)
        await self.ended(study)
        return devices

    def progress(self, study="s"):
        return progress_of(self.store, self.store.terms(study))

    async def ended(self, study="s"):
        await until(lambda: self.progress(study).state in ("done", "failed", "cancelled"))
        return self.progress(study)

    def roster(self, study="s"):
        return self.store.names(self.store.terms(study))

    def export(self, path, study="s", **options):
        Outputs.of(self.store, self.store.terms(study)).write_part(path, **options)
        return path.read_text()

    async def command(self, line, program=server):
        """Run a command in a thread. `DIR` stands for the aggregator's folder."""
        words = [str(self.home.folder) if word == "DIR" else word for word in line.split()]
        return await asyncio.to_thread(program.main, words)

    async def visit(self, devices, study="s"):
        """One turn each, in order."""
        return [(await device.visit(self.names, study))[0] for device in devices]

    def counted(self):
        return counted_in(self.store)

    def submission(self, live, name, key_of=None, report=None):
        """What `name` would send for the open round, with fresh noise unless `report` is given."""
        terms, member = self.store.terms("s"), self.roster().index(name)
        [invite] = invites(self.store.database, self.home.card, [key_of or name])
        call = OpenRound.of(terms, live.engine.rounds[-1].encoded)
        nobody = Rows(np.zeros(0, int), np.zeros(2, int))
        [drawn] = (
            Responder(terms.study, np.array([member]), nobody).answer(call.plan).data.to_bytes()
        )
        session = Session(None, terms, MemberKeys(invite.member_key, member))
        return session.submission(call, {member: drawn if report is None else report})


def counted_in(store, study=0):
    """Every (member, round, tagged report) on disk, with any repeats."""
    with store.log() as log:
        batches = [decode_reports(data) for _, data in log.events(study, Record.KIND_REPORTS)]
    return [
        (member, batch.round, report)
        for batch in batches
        for member, report in zip(batch.members.tolist(), batch.data.to_bytes(), strict=True)
    ]


async def opened(aggregator, number=0, round_number=1):
    live = await aggregator.study(number)
    await until(lambda: len(live.engine.rounds) >= round_number)
    return live


class Mosquitto:
    def __init__(self, folder, *settings):
        self.port, self.config = free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = [f"listener {self.port} 127.0.0.1", "allow_anonymous true", "set_tcp_nodelay true"]
        self.config.write_text("\n".join([*lines, *settings, ""]))

    def __enter__(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.config], stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.01)
        raise RuntimeError("Mosquitto did not start")

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
