"""The `ldp-server` command. All but `serve` work on the folder, so no device can reach them."""

from __future__ import annotations

import json
import re
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ldp_client.commands import Commands, add_checkpoint_option
from ldp_client.epsilon import millionths
from ldp_client.errors import InputError, LdpError
from ldp_client.files import read_names
from ldp_server.protocols import DEFAULT_PROTOCOL, PROTOCOLS

if TYPE_CHECKING:
    from ldp_server.storage.home import Home

EXAMPLES = """examples:
  ldp-server init home --roster names.txt --address study.example.org:7443
  ldp-server invite home --out invites
  ldp-server serve home --listen 0.0.0.0:7443
  ldp-server start home --study friends --epsilon 2
  ldp-server export home --study friends --out friends.edges --wait"""
_SECONDS = {"s": 1, "m": 60, "": 60, "h": 3600, "d": 86_400}


def main(arguments: Sequence[str] | None = None) -> int:
    commands = Commands("ldp-server", "Run studies without seeing a true edge.", EXAMPLES)
    folder = "DIR", "the aggregator's folder"

    command = _add_route(commands.add(init, *folder), address="localhost:7443")
    command.add_argument("--roster", type=Path, required=True, metavar="FILE", help="a name a line")

    command = _add_names(commands.add(invite, *folder))
    command.add_argument("--out", type=Path, required=True, metavar="FOLDER")

    command = commands.add(serve, *folder)
    command.add_argument("--listen", metavar="HOST:PORT", help="default: the address in invites")
    command.add_argument("--broker", metavar="URL", help="default: the broker in invites, if any")
    command.add_argument("--metrics", metavar="HOST:PORT", help="serve Prometheus metrics here")

    command = commands.add(start, *folder)
    command.add_argument("--study", required=True, metavar="NAME")
    command.add_argument("--method", default=DEFAULT_PROTOCOL, help=", ".join(PROTOCOLS))
    command.add_argument("--epsilon", required=True, metavar="E", help="the whole loss for an edge")
    command.add_argument(
        "--deadline", default="10", help="for each round: minutes, or 90s, 2h, 1d (default: 10)"
    )

    commands.add(status, *folder).add_argument("--json", action="store_true")

    command = commands.add(export, *folder)
    command.add_argument("--study", required=True, metavar="NAME")
    command.add_argument("--out", type=Path, required=True, metavar="FILE")
    command.add_argument("--wait", action="store_true", help="wait for reports too")
    command.add_argument("--force", action="store_true", help="replace an existing file")

    add_checkpoint_option(commands.add(verify, *folder))
    _add_names(commands.add(add, *folder))
    _add_names(commands.add(revoke, *folder))
    _add_route(commands.add(renew, *folder), address=None)
    return commands.run(arguments)


def init(options: Namespace) -> None:
    """Make an aggregator's folder: keys, a TLS certificate and a credential for each member."""
    from ldp_server.storage.home import Home

    names = read_names(options.roster)
    with Home.create(options.path, names, options.address, options.broker):
        print(f"Made {options.path} for {len(names):,} members, at {options.address}")


def invite(options: Namespace) -> None:
    """Write FOLDER/NAME.invite for the members named, or for all."""
    from ldp_server.storage.members import invites, write_invite

    with _home(options) as home:
        chosen = invites(home.store.database, home.card, _names(options, required=False))
    options.out.mkdir(mode=0o700, parents=True, exist_ok=True)
    for each in chosen:
        write_invite(each, options.out)
    print(f"Wrote {len(chosen):,} invites to {options.out}; each is a secret for its member alone")


def serve(options: Namespace) -> None:
    """Run the aggregator until it is stopped. It resumes unfinished studies."""
    import asyncio

    from ldp_server import daemon
    from ldp_server.service.monitoring import log_as_json

    log_as_json()
    settings = daemon.Settings(options.listen, options.broker, options.metrics)
    with _home(options) as home:
        asyncio.run(daemon.serve(home, settings))


def start(options: Namespace) -> None:
    """Begin a study of the present members."""
    epsilon, seconds = millionths(options.epsilon), _seconds(options.deadline)
    with _home(options) as home:
        print(home.store.start(options.study, options.method, epsilon, seconds).describe())
        print(f"A round closes when all have answered, or after {seconds:g} s.")
        if not home.is_served():
            print("The study will open when `ldp-server serve` runs.")


def status(options: Namespace) -> None:
    """Show where each study stands."""
    from ldp_client.exchange.history import format_checkpoint
    from ldp_server.storage.certificates import expiry
    from ldp_server.storage.progress import offers, progress_of

    with _home(options) as home:
        studies = [progress_of(home.store, offer) for offer in offers(home.store)]
        with home.store.log() as log:
            facts = {
                "address": home.card.address,
                "serving": home.is_served(),
                "members": log.tables.execute("SELECT count(*) FROM members").fetchone()[0],
                "certificate_expires": expiry(home.server_certificate()).date().isoformat(),
                "checkpoint": format_checkpoint(log.tip()),
            }
    if options.json:
        print(json.dumps(facts | {"studies": list(map(asdict, studies))}))
    else:
        lines = [f"{name.replace('_', ' ')}: {value}" for name, value in facts.items()]
        print("\n".join([*lines, *(study.describe() for study in studies)]))


def export(options: Namespace) -> None:
    """Write a study's synthetic graph, waiting for a synthesis that is running."""
    from ldp_server.storage import progress

    with _home(options) as home:
        if not (offer := home.store.offer(options.study)):
            raise InputError(f"there is no study called {options.study!r}")
        while (now := progress.progress_of(home.store, offer)).state != progress.Stage.DONE:
            if now.state == progress.Stage.FAILED:
                raise LdpError(now.describe())
            if now.state == progress.Stage.COLLECTING and not options.wait:
                raise LdpError(f"{now.describe()}; export later, or pass --wait")
            if not (options.wait or home.is_served()):
                raise LdpError(f"{now.describe()}, but `ldp-server serve` is not running")
            time.sleep(0.1)
        progress.export(home.store, offer, options.out, options.force)
    print(f"{now.describe()}\nWrote {options.out}")


def verify(options: Namespace) -> None:
    """Check the log and all that it covers, and name the first thing that was altered."""
    from ldp_client.exchange.history import format_checkpoint, parse_checkpoint
    from ldp_server.storage import verification

    with _home(options) as home:
        tip = verification.verify(home.store, map(parse_checkpoint, options.checkpoint))
    print(f"The store is intact up to checkpoint {format_checkpoint(tip)}")


def add(options: Namespace) -> None:
    """Add members to later studies."""
    from ldp_server.storage.members import add_members

    with _home(options) as home:
        add_members(home.store.database, names := _names(options))
    print(f"Added {len(names):,}; `ldp-server invite` writes their invites")


def revoke(options: Namespace) -> None:
    """Keep members out of later studies, and cancel their invites."""
    from ldp_server.storage.members import revoke_members

    with _home(options) as home:
        revoke_members(home.store.database, names := _names(options))
    print(f"Revoked {len(names):,}; a study that has begun keeps its roster")


def renew(options: Namespace) -> None:
    """Replace the TLS key and certificate. A running server uses them at once."""
    with _home(options) as home:
        home.renew(options.address, options.broker)
    moved = options.address or options.broker
    print("Renewed; " + ("send new invites" if moved else "invites stay valid"))


def _home(options: Namespace) -> Home:
    from ldp_server.storage.home import Home

    return Home(options.path)


def _add_route(command: ArgumentParser, address: str | None) -> ArgumentParser:
    where = f"where devices connect (default: {address or 'as before'})"
    command.add_argument("--address", default=address, metavar="HOST:PORT", help=where)
    command.add_argument("--broker", metavar="URL", help="also serve through this MQTT broker")
    return command


def _add_names(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--member", action="append", default=[], metavar="NAME", help="repeatable")
    command.add_argument("--members", type=Path, metavar="FILE", help="a name a line")
    return command


def _names(options: Namespace, required: bool = True) -> list[str]:
    names = options.member + (read_names(options.members) if options.members else [])
    if not names and (required or options.members):
        raise InputError("name someone, with --member NAME or in --members FILE")
    return names


def _seconds(deadline: str) -> float:
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)([smhd]?)", deadline)
    if not match or not float(match[1]):
        raise InputError(f"a deadline is minutes, or a time like 90s, 2h or 1d, not {deadline!r}")
    return float(match[1]) * _SECONDS[match[2]]
