"""The `ldp-server` command. All but `serve` work on the folder, so no device can reach them."""

from __future__ import annotations

import json
import re
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ldp_client.core.epsilon import delta_units, millionths
from ldp_common.commands import Commands, add_checkpoint_option
from ldp_common.errors import InputError, LdpError
from ldp_common.files import read_names
from ldp_server.engine import downloads
from ldp_server.protocols import DEFAULT_PROTOCOL, PROTOCOLS
from ldp_server.queries import BY_METHOD, QUERIES, add_query_options, find_query

if TYPE_CHECKING:
    from ldp_client.transport.session import StudyTerms
    from ldp_server.service.storage.home import Home
    from ldp_server.service.storage.progress import Progress

EXAMPLES = """examples:
  ldp-server init home --roster names.txt --address study.example.org:7443
  ldp-server invite home --out invites
  ldp-server serve home --listen 0.0.0.0:7443
  ldp-server start home --study friends --epsilon 2
  ldp-server export home --study friends --out friends.edges --wait
  ldp-server query home --study size --ask edges --epsilon 0.5 --wait"""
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

    command = _add_study(commands.add(start, *folder))
    command.add_argument("--method", default=DEFAULT_PROTOCOL, help=", ".join(PROTOCOLS))
    command.add_argument("--epsilon", required=True, metavar="E", help="the whole loss for an edge")
    command.add_argument("--max-download", metavar="SIZE", help=downloads.HELP)

    command = _add_study(commands.add(query, *folder))
    command.add_argument("--ask", metavar="STATISTIC", help=", ".join(QUERIES))
    command.add_argument("--epsilon", metavar="E", help="the whole loss for an edge")
    command.add_argument("--wait", action="store_true", help="wait for the answer")
    add_query_options(command)

    commands.add(status, *folder).add_argument("--json", action="store_true")

    command = commands.add(export, *folder)
    command.add_argument("--study", required=True, metavar="NAME")
    command.add_argument("--out", type=Path, required=True, metavar="FILE")
    command.add_argument("--part", choices=["graph", "communities", "degrees"], default="graph")
    command.add_argument("--wait", action="store_true", help="wait for reports too")
    command.add_argument("--force", action="store_true", help="replace an existing file")

    add_checkpoint_option(commands.add(verify, *folder))
    _add_names(commands.add(add, *folder))
    _add_names(commands.add(revoke, *folder))
    _add_route(commands.add(renew, *folder), address=None)
    return commands.run(arguments)


def init(options: Namespace) -> None:
    """Make an aggregator's folder: keys, a TLS certificate and a credential for each member."""
    from ldp_server.service.storage.home import Home

    names = read_names(options.roster)
    with Home.create(options.path, names, options.address, options.broker):
        print(f"Made {options.path} for {len(names):,} members, at {options.address}")


def invite(options: Namespace) -> None:
    """Write FOLDER/NAME.invite for the members named, or for all."""
    from ldp_server.service.storage.members import invites, write_invite

    with _home(options) as home:
        chosen = invites(home.store.database, home.card, _names(options, required=False))
    options.out.mkdir(mode=0o700, parents=True, exist_ok=True)
    for each in chosen:
        write_invite(each, options.out)
    print(f"Wrote {len(chosen):,} invites to {options.out}; each is a secret for its member alone")


def serve(options: Namespace) -> None:
    """Run the aggregator until it is stopped. It resumes unfinished studies."""
    import asyncio

    from ldp_server.service import daemon
    from ldp_server.service.monitoring import log_as_json

    log_as_json()
    settings = daemon.ServerOptions(options.listen, options.broker, options.metrics)
    with _home(options) as home:
        asyncio.run(daemon.serve(home, settings))


def start(options: Namespace) -> None:
    """Begin a study of the present members."""
    epsilon, seconds = millionths(options.epsilon), _seconds(options.deadline)
    cap = 0 if options.max_download is None else downloads.byte_count(options.max_download)
    with _home(options) as home:
        offer = home.store.start(options.study, options.method, epsilon, seconds, max_download=cap)
        print(_announcement(home, offer, seconds))


def query(options: Namespace) -> None:
    """Ask the present members for one statistic. Without --ask, print an earlier query's answer."""
    from ldp_server.service.storage.progress import answer_of

    is_new = options.ask or options.epsilon or options.group or delta_units(options.delta)
    with _home(options) as home:
        offer = _start_query(home, options) if is_new else _offer(home, options.study)
        if offer.terms.method not in BY_METHOD:
            raise InputError(f"study {options.study!r} makes a graph; use `ldp-server export`")
        if options.wait or not is_new:
            _finished(home, offer, options.wait)
            answer = answer_of(home.store, offer)
            print(json.dumps(answer.as_json()) if options.json else answer.describe())


def status(options: Namespace) -> None:
    """Show where each study stands."""
    from ldp_client.transport.history import format_checkpoint
    from ldp_server.service.storage.certificates import expiry
    from ldp_server.service.storage.progress import offers, progress_of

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
    from ldp_server.service.storage import progress

    with _home(options) as home:
        if (offer := _offer(home, options.study)).terms.method in BY_METHOD:
            raise InputError(f"study {options.study!r} makes no graph; use `ldp-server query`")
        now = _finished(home, offer, options.wait)
        progress.export(home.store, offer, options.out, options.force, options.part)
    print(f"{now.describe()}\nWrote {options.out}")


def verify(options: Namespace) -> None:
    """Check the log and all that it covers, and name the first thing that was altered."""
    from ldp_client.transport.history import format_checkpoint, parse_checkpoint
    from ldp_server.service.storage import verification

    with _home(options) as home:
        tip = verification.verify(home.store, map(parse_checkpoint, options.checkpoint))
    print(f"The store is intact up to checkpoint {format_checkpoint(tip)}")


def add(options: Namespace) -> None:
    """Add members to later studies."""
    from ldp_server.service.storage.members import add_members

    with _home(options) as home:
        add_members(home.store.database, names := _names(options))
    print(f"Added {len(names):,}; `ldp-server invite` writes their invites")


def revoke(options: Namespace) -> None:
    """Keep members out of later studies, and cancel their invites."""
    from ldp_server.service.storage.members import revoke_members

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
    from ldp_server.service.storage.home import Home

    return Home(options.path)


def _offer(home: Home, study: str) -> StudyTerms:
    if not (offer := home.store.offer(study)):
        raise InputError(f"there is no study called {study!r}")
    return offer


def _start_query(home: Home, options: Namespace) -> StudyTerms:
    from ldp_server.queries.groups import opening_state, read_groups

    if not (options.ask and options.epsilon):
        raise InputError("a new query needs both --ask and --epsilon")
    chosen, seconds = find_query(options.ask), _seconds(options.deadline)
    epsilon, delta = millionths(options.epsilon), delta_units(options.delta)
    opening = partial(opening_state, chosen, read_groups(options.group))
    offer = home.store.start(options.study, chosen.name, epsilon, seconds, delta, opening)
    print(_announcement(home, offer, seconds), file=sys.stderr)
    return offer


def _announcement(home: Home, offer: StudyTerms, seconds: float) -> str:
    text = f"{offer.describe()}\nA round closes when all have answered, or after {seconds:g} s."
    return (
        text if home.is_served() else f"{text}\nThe study will open when `ldp-server serve` runs."
    )


def _finished(home: Home, offer: StudyTerms, wait: bool) -> Progress:
    """A step that is running is always waited for; reports, only if `wait`."""
    from ldp_server.service.storage.progress import Stage, progress_of

    while (now := progress_of(home.store, offer)).state != Stage.DONE:
        if now.state == Stage.FAILED:
            raise LdpError(now.describe())
        if now.state == Stage.COLLECTING and not wait:
            raise LdpError(f"{now.describe()}; try later, or pass --wait")
        if not (wait or home.is_served()):
            raise LdpError(f"{now.describe()}, but `ldp-server serve` is not running")
        time.sleep(0.1)
    return now


def _add_study(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--study", required=True, metavar="NAME")
    command.add_argument(
        "--deadline", default="10", help="for each round: minutes, or 90s, 2h, 1d (default: 10)"
    )
    return command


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
