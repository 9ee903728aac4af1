"""Run studies in processes that SIGKILL themselves at random write and send boundaries.

Usage: kill_trial.py FOLDER KILLS. This process imports everything once and forks the others,
before any of them has started gRPC. They append what they send and where they die to files.
"""

import asyncio
import os
import random
import signal
import sys
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from ldp_client.device import api
from ldp_client.transport.grpc_link import GrpcLink
from ldp_common.database import Database
from ldp_server.protocols import PROTOCOLS
from ldp_server.service import daemon
from ldp_server.service.grpc_service import _Service
from ldp_server.service.storage.aggregator import StoredAggregator
from ldp_server.service.storage.home import Home
from tests.deploy.harness import WAVES

folder, kills_wanted = Path(sys.argv[1]), int(sys.argv[2])
rng = random.Random(0)


def note(file, line):
    with (folder / file).open("a") as notes:
        notes.write(f"{line}\n")


def arm(side, fuse):
    def boundary(where):
        nonlocal fuse
        fuse -= 1
        if fuse == 0:
            note("kills", f"{side} {where}")
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def transaction(self, write=False, real=Database.transaction):
        with real(self, write) as tables:
            yield tables
            if write:
                boundary("before commit")
        if write:
            boundary("after commit")

    def around(method, what):
        async def wrapped(self, message, *rest):
            if side == "device":
                note("sent", message.hex())
            boundary(f"before {what}")
            result = await method(self, message, *rest)
            boundary(f"after {what}")
            return result

        return wrapped

    Database.transaction = transaction
    GrpcLink.submit = around(GrpcLink.submit, "report")
    StoredAggregator.submit = around(StoredAggregator.submit, "submission")
    _Service._send = around(_Service._send, "download")


def method_of(study):
    """Devices stay for one study, and come and go in the next."""
    return ["ldpgen", "waves"][int(study[1:]) % 2]


async def visit_until_done(device, study, contacts):
    while (await device.visit(contacts, study))[0].come_back is not None:
        await asyncio.sleep(0.1)


def spawn(name, study):
    side = "device" if name else "aggregator"
    fuse, contacts = rng.randint(1, 12 if name else 24), rng.sample(names, 2)
    if child := os.fork():
        return child
    try:
        arm(side, fuse)
        if name and method_of(study) == "waves":
            asyncio.run(visit_until_done(api.Device(folder / name), study, contacts))
        elif name:
            asyncio.run(api.Device(folder / name).take_part(study, contacts))
        else:
            asyncio.run(daemon.serve(Home(folder / "home"), daemon.ServerOptions()))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def run_study(study, kills):
    with Home(folder / "home") as home:
        home.store.start(study, method_of(study), 2_000_000, 600, min_turnout=1)
    running = {spawn(name, study): name for name in [None, *names]}
    try:
        while any(running.values()):
            child, status = os.wait()
            name = running.pop(child)
            if os.waitstatus_to_exitcode(status) == -signal.SIGKILL:
                kills[bool(name)] += 1
                running[spawn(name, study)] = name
            elif status:
                sys.exit(f"{name or 'the aggregator'} failed")
    finally:
        for child in running:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


names = sorted(path.stem for path in folder.glob("*.invite"))
PROTOCOLS["waves"], api.VISIT_SECONDS = WAVES, 600
api.FIRST_PAUSE = api.LONGEST_PAUSE = 0.05
PROTOCOLS["ldpgen"].load()
kills, studies = Counter(), 0
while min(kills[True], kills[False]) < kills_wanted or studies < 2:
    run_study(f"s{studies}", kills)
    studies += 1
print(studies)
