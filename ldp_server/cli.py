"""The `ldp-server` command. All but `serve` work on the folder, so no device can reach them."""

import json
import math
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
lazy import asyncio

from ldp_client.core.epsilon import UNIT, delta_units, millionths
from ldp_common.commands import Commands, add_checkpoint_option, duration, seconds
from ldp_common.errors import InputError, LdpError
from ldp_common.files import read_names
from ldp_server.engine import downloads
from ldp_server.protocols import DEFAULT_PROTOCOL, PROTOCOLS
from ldp_server.queries import BY_METHOD, QUERIES, find_query
from ldp_server.query_options import add_query_options
lazy from ldp_client.transport.history import format_checkpoint, parse_checkpoint
lazy from ldp_client.transport.terms import StudyTerms
lazy from ldp_client.wire.exchange_pb2 import Record
lazy from ldp_server.queries.groups import opening_state, read_groups
lazy from ldp_server.service import daemon
lazy from ldp_server.service.declared import Declared
lazy from ldp_server.service.monitoring import log_as_json
lazy from ldp_server.service.storage import verification
lazy from ldp_server.service.storage.home import Home
lazy from ldp_server.service.storage.members import add_members, invites, write_invite
lazy from ldp_server.service.storage.outputs import Outputs
lazy from ldp_server.service.storage.progress import Progress, Stage, progress_of

EXAMPLES = """examples:
  ldp-server init home --roster names.txt --address study.example.org:7443
  ldp-server invite home --out invites
  ldp-server serve home --listen 0.0.0.0:7443
  ldp-server start home --study friends --epsilon 2 --deadline 1d
  ldp-server export home --study friends --release friends --wait
  ldp-server query home --study size --ask edges --epsilon 0.5 --wait"""
_QUIET_SECONDS = 10  # of waiting, before saying what for


def main(arguments: Sequence[str] | None = None) -> int:
    commands = Commands("ldp-server", "Run studies without seeing a true edge.", EXAMPLES)
    folder = "DIR", "the aggregator's folder"

    command = _add_route(commands.add(init, *folder), address="localhost:7443")
    command.add_argument("--roster", type=Path, required=True, metavar="FILE", help="a name a line")
    _add_encoding(command)

    command = _add_names(commands.add(invite, *folder))
    command.add_argument("--out", type=Path, required=True, metavar="FOLDER")

    command = commands.add(serve, *folder)
    command.add_argument("--listen", metavar="HOST:PORT", help="default: the address in invites")
    command.add_argument("--broker", metavar="URL", help="default: the broker in invites, if any")
    command.add_argument("--metrics", metavar="HOST:PORT", help="serve Prometheus metrics here")

    command = _add_rules(commands.add(start, *folder))
    command.add_argument("--method", default=DEFAULT_PROTOCOL, help=", ".join(PROTOCOLS))
    command.add_argument("--epsilon", required=True, metavar="E", help="the whole loss for an edge")
    command.add_argument("--max-download", metavar="SIZE", help=downloads.HELP)
    add_option = command.add_argument
    add_option("--public-labels", type=Path, metavar="FILE", help="a member and its label a line")
    add_option("--label-set", metavar="A,B,C", help="ask each member for a private label of these")
    add_option("--label-epsilon", metavar="E", help="the loss for one private label")
    add_option("--directed", action="store_true", help="keep direction; epsilon is for one arc")
    add_option("--items", type=Path, metavar="FILE", help="the other side of a two-mode graph")
    _add_encoding(command)

    command = _add_rules(commands.add(query, *folder))
    command.add_argument("--ask", metavar="STATISTIC", help=", ".join(QUERIES))
    command.add_argument("--epsilon", metavar="E", help="the whole loss for an edge")
    command.add_argument("--wait", action="store_true", help="wait for the answer")
    add_query_options(command)

    commands.add(status, *folder).add_argument("--json", action="store_true")

    for action in (pause, resume, cancel):
        _add_study(commands.add(action, *folder))
    command = _add_study(commands.add(extend, *folder))
    command.add_argument("--by", required=True, metavar="TIME", help="minutes, or 90s, 2h, 1d")
    command = _add_study(commands.add(close, *folder))
    command.add_argument("--min-turnout", metavar="SHARE", help="replace the study's minimum")

    command = _add_study(commands.add(export, *folder))
    command.add_argument("--release", type=Path, metavar="FOLDER", help="all that may be shared")
    command.add_argument("--out", type=Path, metavar="FILE", help="one part, as a file")
    command.add_argument("--part", choices=["graph", "communities", "degrees"], default="graph")
    command.add_argument("--wait", action="store_true", help="wait for reports too")
    command.add_argument("--force", action="store_true", help="replace an earlier export")

    add_checkpoint_option(commands.add(verify, *folder))
    commands.add(backup, *folder).add_argument("--out", type=Path, required=True, metavar="FOLDER")
    _add_names(commands.add(add, *folder))
    _add_names(commands.add(revoke, *folder))
    _add_route(commands.add(renew, *folder), address=None)
    return commands.run(arguments)


def init(options: Namespace) -> None:
    """Make an aggregator's folder: keys, a TLS certificate and a credential for each member."""
    names = read_names(options.roster, options.encoding)
    with Home.create(options.path, names, options.address, options.broker):
        print(f"Made {options.path} for {len(names):,} members, at {options.address}")


def invite(options: Namespace) -> None:
    """Write FOLDER/NAME.invite for the members named, or for all."""
    with _home(options) as home:
        chosen = invites(home.store.database, home.card, _names(options, required=False))
    options.out.mkdir(mode=0o700, parents=True, exist_ok=True)
    for each in chosen:
        write_invite(each, options.out)
    print(f"Wrote {len(chosen):,} invites to {options.out}; each is a secret for its member alone")


def serve(options: Namespace) -> None:
    """Run the aggregator until it is stopped. It resumes unfinished studies."""
    log_as_json()
    settings = daemon.ServerOptions(options.listen, options.broker, options.metrics)
    with _home(options) as home:
        asyncio.run(daemon.serve(home, settings))


def start(options: Namespace) -> None:
    """Begin a study of the present members."""
    declared = Declared.read(
        options.public_labels,
        options.label_set,
        options.label_epsilon,
        options.directed,
        options.items,
        options.encoding,
    )
    epsilon, (deadline, turnout) = millionths(options.epsilon), _rules(options)
    cap = 0 if options.max_download is None else downloads.byte_count(options.max_download)
    with _home(options) as home:
        terms = home.store.start(
            options.study,
            options.method,
            epsilon,
            deadline,
            max_download=cap,
            min_turnout=turnout,
            declared=declared,
        )
        print(_announcement(home, terms, deadline, turnout))


def query(options: Namespace) -> None:
    """Ask the present members for one statistic. Without --ask, print an earlier query's answer."""
    is_new = options.ask or options.epsilon or options.group or delta_units(options.delta)
    with _home(options) as home:
        terms = _start_query(home, options) if is_new else _terms(home, options.study)
        if terms.message.method not in BY_METHOD:
            raise InputError(f"study {options.study!r} makes a graph; use `ldp-server export`")
        if options.wait or not is_new:
            _finished(home, terms, options.wait)
            answer = Outputs.of(home.store, terms).answer()
            print(json.dumps(answer.as_json()) if options.json else answer.describe())


def status(options: Namespace) -> None:
    """Show each study's turnout, what it is waiting for and when it should end."""
    with _home(options) as home:
        hindrance = home.hindrance()
        studies = [progress_of(home.store, terms, hindrance) for terms in home.store.all_terms()]
        with home.store.log() as log:
            facts = {
                "address": home.card.address,
                "serving": home.is_served(),
                "members": log.tables.execute("SELECT count(*) FROM members").fetchone()[0],
                "certificate_expires": home.expiry().date().isoformat(),
                "checkpoint": format_checkpoint(log.tip()),
            }
        if warning := home.certificate_warning():
            facts["warning"] = warning
    if options.json:
        print(json.dumps(facts | {"studies": list(map(asdict, studies))}))
    else:
        lines = [f"{name.replace('_', ' ')}: {value}" for name, value in facts.items()]
        print("\n".join([*lines, *(study.describe() for study in studies)]))


def pause(options: Namespace) -> None:
    """Hand out no plans and stop the clock. Reports that are on their way still count."""
    _order(options, "KIND_PAUSE", "Paused")


def resume(options: Namespace) -> None:
    """Go on with a paused study."""
    _order(options, "KIND_RESUME", "Resumed")


def cancel(options: Namespace) -> None:
    """End a study with no release. Devices get back what they reserved and did not spend."""
    _order(options, "KIND_CANCEL", "Cancelled")


def extend(options: Namespace) -> None:
    """Hold the open round open for longer, unless everyone reports."""
    more = math.ceil(seconds(options.by, "--by", "m"))
    _order(options, "KIND_EXTEND", f"Held the round open for {duration(more)} in", count=more)


def close(options: Namespace) -> None:
    """Close the open round now. Closing round 1 ends joining; other rounds take late answers."""
    minimum = None if options.min_turnout is None else round(_share(options.min_turnout) * UNIT)
    _order(options, "KIND_CLOSE", "Closed the round in", min_turnout=minimum)


def export(options: Namespace) -> None:
    """Write a study's release, waiting for a synthesis that is running."""
    if not (options.release or options.out):
        raise InputError("say where to write, with --release FOLDER or --out FILE")
    with _home(options) as home:
        if (terms := _terms(home, options.study)).message.method in BY_METHOD:
            raise InputError(f"study {options.study!r} makes no graph; use `ldp-server query`")
        lines = [_finished(home, terms, options.wait).describe()]
        outputs = Outputs.of(home.store, terms)
        if options.release:
            lines.append(outputs.write_folder(options.release, options.force)["verdict"])
        if options.out:
            outputs.write_part(options.out, options.part, options.force)
        lines += [f"Wrote {path}" for path in (options.release, options.out) if path]
        if home.store.database.is_read_only:
            lines.append(f"{options.path} is read-only, so its log does not record this export")
    print("\n".join(lines))
    if suspects := outputs.suspects():  # not on standard output, which may be the export itself
        names = ", ".join(map(repr, suspects))
        print(
            f"For the operator only: others' reports contradict those of {names}", file=sys.stderr
        )


def verify(options: Namespace) -> None:
    """Check the keys, the log and all that it covers, and name the first thing that was altered."""
    with _home(options) as home:
        home.check_keys()
        tip = verification.verify(home.store, map(parse_checkpoint, options.checkpoint))
    print(f"The store is intact up to checkpoint {format_checkpoint(tip)}")


def backup(options: Namespace) -> None:
    """Copy the whole aggregator to an empty folder. It may be serving."""
    with _home(options) as home:
        home.back_up(options.out)
    print(f"Wrote {options.out}; it holds every key, so keep it as private as {options.path}")


def add(options: Namespace) -> None:
    """Add members to later studies."""
    with _home(options) as home:
        add_members(home.store.database, names := _names(options))
    print(f"Added {len(names):,}; `ldp-server invite` writes their invites")


def revoke(options: Namespace) -> None:
    """Cancel members' invites, and take them out of every study that has not ended."""
    with _home(options) as home:
        studies = home.store.revoke(names := _names(options))
    print(f"Revoked {len(names):,}" + "".join(f"; taken out of study {s!r}" for s in studies))


def renew(options: Namespace) -> None:
    """Replace the TLS key and certificate, or move. A running server uses them at once."""
    with _home(options) as home:
        home.renew(options.address, options.broker)
    print("Renewed; invites stay valid")
    if options.address or options.broker:
        print(f"Publish {options.path / 'card.json'}; a device follows with `ldp-client move`")


def _home(options: Namespace) -> Home:
    return Home(options.path)


def _terms(home: Home, study: str) -> StudyTerms:
    if not (terms := home.store.terms(study)):
        raise InputError(f"there is no study called {study!r}")
    return terms


def _order(options: Namespace, kind: str, done: str, **fields: Any) -> None:
    with _home(options) as home:
        terms, record = _terms(home, options.study), Record(kind=kind, **fields)
        now = progress_of(home.store, terms, pending=record)
        if record.kind in (Record.KIND_EXTEND, Record.KIND_CLOSE) and not now.has_open_round:
            raise LdpError(f"no round is open: {now.describe()}")
        if record.kind == Record.KIND_CLOSE and (now.shortfall or now.state == Stage.PAUSED):
            advice = "\n`close --min-turnout` sets a lower minimum" * bool(now.shortfall)
            raise LdpError(f"the round cannot close: {now.describe()}{advice}")
        record.round = len(now.rounds)
        home.store.order(terms, record)
    print(f"{done} study {terms.name!r}")


def _start_query(home: Home, options: Namespace) -> StudyTerms:
    if not (options.ask and options.epsilon):
        raise InputError("a new query needs both --ask and --epsilon")
    chosen, (deadline, turnout) = find_query(options.ask), _rules(options)
    epsilon, delta = millionths(options.epsilon), delta_units(options.delta)
    opening = partial(opening_state, chosen, read_groups(options.group))
    terms = home.store.start(
        options.study, chosen.name, epsilon, deadline, delta, opening, min_turnout=turnout
    )
    print(_announcement(home, terms, deadline, turnout), file=sys.stderr)
    return terms


def _announcement(home: Home, terms: StudyTerms, deadline: float, turnout: float) -> str:
    return (
        f"{terms.describe()}\nA round needs a turnout of {turnout:.0%}. It then closes when all "
        f"have answered, or devices come round again, or after {duration(deadline)} with no report."
    ) + "\nThe study will open when `ldp-server serve` runs." * (not home.is_served())


def _finished(home: Home, terms: StudyTerms, wait: bool) -> Progress:
    """A step that is running is always waited for; reports, only if `wait`."""
    began, has_explained = time.monotonic(), False
    while (now := progress_of(home.store, terms)).state != Stage.DONE:
        if now.state in (Stage.FAILED, Stage.CANCELLED):
            raise LdpError(now.describe())
        if now.state != Stage.COMPUTING and not wait:
            raise LdpError(f"{now.describe()}\ntry later, or pass --wait")
        if not (wait or home.is_served()):
            raise LdpError(f"{now.describe()}, but `ldp-server serve` is not running")
        if (waited := time.monotonic() - began) > _QUIET_SECONDS and not has_explained:
            print(progress_of(home.store, terms, home.hindrance()).describe(), file=sys.stderr)
            has_explained = True
        time.sleep(min(0.1 + waited / 20, 30))
    return now


def _add_study(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--study", required=True, metavar="NAME")
    return command


def _add_rules(command: ArgumentParser) -> ArgumentParser:
    add = _add_study(command).add_argument
    add(
        "--deadline",
        default="10",
        metavar="TIME",
        help="the silence that closes a round: minutes, or 90s, 2h, 1d (default: 10)",
    )
    add(
        "--min-turnout",
        default="0.5",
        metavar="SHARE",
        help="below this share of members, the study waits (default: 0.5)",
    )
    return command


def _rules(options: Namespace) -> tuple[float, float]:
    return seconds(options.deadline, "a deadline", "m"), _share(options.min_turnout)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 < (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= 1:
            return max(share, 1 / UNIT)
    raise InputError(f"a turnout is a share above 0 and up to 1, like 0.5 or 50%, not {text!r}")


def _add_encoding(command: ArgumentParser) -> None:
    command.add_argument("--encoding", metavar="NAME", help="of the file (default: UTF-8)")


def _add_route(command: ArgumentParser, address: str | None) -> ArgumentParser:
    where = f"where devices connect (default: {address or 'as before'})"
    command.add_argument("--address", default=address, metavar="HOST:PORT", help=where)
    command.add_argument("--broker", metavar="URL", help="also serve through this MQTT broker")
    return command


def _add_names(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--member", action="append", default=[], metavar="NAME", help="repeatable")
    command.add_argument("--members", type=Path, metavar="FILE", help="a name a line")
    _add_encoding(command)
    return command


def _names(options: Namespace, required: bool = True) -> list[str]:
    names = options.member + (
        read_names(options.members, options.encoding) if options.members else []
    )
    if not names and (required or options.members):
        raise InputError("name someone, with --member NAME or in --members FILE")
    return names
