"""The `ldp-client` command."""

import json
import logging
import math
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Sequence
from pathlib import Path
lazy import asyncio

from ldp_client.core.epsilon import UNIT
from ldp_common.commands import Commands, add_checkpoint_option, duration
from ldp_common.errors import LdpError
from ldp_common.files import read_names
lazy from ldp_client.device.api import Device, Route
lazy from ldp_client.device.participation import Outcome
lazy from ldp_client.transport import history
lazy from ldp_client.transport.history import format_checkpoint, parse_checkpoint
lazy from ldp_client.transport.invites import Card
lazy from ldp_client.transport.link import run_with_links
lazy from ldp_common.files import Match

EXAMPLES = """examples:
  ldp-client enroll state --invite ana.invite --budget 3
  ldp-client run state --neighbours contacts.txt --study friends --once
  ldp-client status state"""
_NAMES_SHOWN = 5
MEANING = (
    "The budget bounds what this device's reports ever reveal about any one contact. Against a\n"
    "dishonest aggregator, an edge can lose the sum of its two ends' budgets, and no more.\n"
    "What is spent for one arc counts twice for a contact that goes both ways."
)


def main(arguments: Sequence[str] | None = None) -> int:
    # A device does no linear algebra, and idle threads for it cost memory and processor time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ldp_client").setLevel(logging.INFO)
    commands = Commands("ldp-client", "Take part in studies, within a privacy budget.", EXAMPLES)
    state = "STATE", "the folder that holds this device's ledger"

    command = commands.add(enroll, *state)
    command.add_argument("--invite", type=Path, required=True, metavar="FILE")
    command.add_argument("--budget", required=True, metavar="E", help="lifetime epsilon")
    command.add_argument("--delta", metavar="D", help="lifetime delta (default: allow none)")
    command.add_argument("--label-budget", metavar="E", help="the same for labels (default: none)")

    command = _add_neighbours(_add_route(commands.add(preview, *state), timeout=60), required=False)
    command.add_argument("--study", metavar="NAME", help="default: every open study")

    command = _add_neighbours(_add_route(commands.add(run, *state), math.inf), required=True)
    command.add_argument("--label", help="this member's private label, if the study asks for one")
    command.add_argument(
        "--senders", type=Path, metavar="FILE", help="for a directed study: who has an arc to here"
    )
    command.add_argument("--once", action="store_true", help="answer what is open, and exit")
    choice = command.add_mutually_exclusive_group()
    choice.add_argument(
        "--study", metavar="NAME", help="join this (default: go on with any joined)"
    )
    choice.add_argument("--join-up-to", metavar="E", help="join any study that costs at most this")

    commands.add(status, *state).add_argument("--json", action="store_true")
    command = _add_route(commands.add(leave, *state), timeout=60)
    command.add_argument("--study", required=True, metavar="NAME")
    commands.add(move, *state).add_argument("--card", type=Path, required=True, metavar="FILE")
    add_checkpoint_option(_add_route(commands.add(verify, *state), timeout=600))
    command = commands.add(witness, "CARD", "the aggregator's card.json")
    add_checkpoint_option(_add_route(command, timeout=600))
    return commands.run(arguments)


def enroll(options: Namespace) -> None:
    """Accept an invite and set the lifetime budget."""
    budgets = options.budget, options.delta, options.label_budget
    with Device.enroll(options.path, options.invite, *budgets) as device:
        _print_status(device)


def preview(options: Namespace) -> None:
    """Show what a study would cost, and how many contacts are in it, without joining it."""
    with _device(options) as device:
        contacts = options.neighbours and _contacts(options, device)
        if options.study is not None:
            studies = [_wait(device.preview(options.study), options)]
        elif not (studies := _wait(device.open_studies(), options)):
            print("No study is open.")
        for terms in studies:
            print(terms.describe())
            print(f"  budget:  {device.ledger.balance().left_for(terms.name) / UNIT:g} available")
            if options.neighbours:
                match = _wait(device.match(terms.name, contacts), options)
                _print_match(match)
                if unmatched := match.unmatched[:_NAMES_SHOWN]:
                    print(f"  not matched, for example: {', '.join(map(repr, unmatched))}")


def run(options: Namespace) -> None:
    """Answer a study's questions until this device's part is done, or only those now open."""

    async def take_part(device: Device) -> None:
        contacts = _contacts(options, device)
        if options.study is not None and not options.once:
            return _print_outcome(device, await device.take_part(options.study, contacts))
        outcomes = await device.visit(contacts, options.study, options.join_up_to)
        staying = [] if options.once else [o for o in outcomes if o.come_back is not None]
        for outcome in outcomes:
            if outcome not in staying:
                _print_outcome(device, outcome)
        for outcome in await asyncio.gather(
            *(device.take_part(o.terms.name, contacts) for o in staying)
        ):
            _print_outcome(device, outcome)
        if not outcomes:
            print("No study is open.")
        return None

    with _device(options) as device:
        device.label = options.label
        device.senders = options.senders and read_names(options.senders, options.encoding)
        _wait(take_part(device), options)


def status(options: Namespace) -> None:
    """Show the budget and what has been spent."""
    with _device(options) as device:
        if options.json:
            print(json.dumps(device.status()))
        else:
            _print_status(device)


def leave(options: Namespace) -> None:
    """Leave a study for good: stay out of its release, and free what it has reserved."""
    with _device(options) as device:
        device.leave(options.study)
        try:
            _print_outcome(device, _wait(device.withdraw(options.study), options))
        except LdpError as error:
            print(_summary(device, options.study))
            print(
                f"The aggregator has not been told ({error}), and until it is, the release may "
                "name this member. The next `ldp-client run` or `leave` tells it."
            )


def move(options: Namespace) -> None:
    """Take the aggregator's new address from its public card.json."""
    with _device(options) as device:
        device.move(options.card)
        _print_status(device)


def verify(options: Namespace) -> None:
    """Check the aggregator's log against this device's receipts."""
    with _device(options) as device:
        tip = _wait(device.verify(map(parse_checkpoint, options.checkpoint)), options)
    print(f"The log is intact up to checkpoint {format_checkpoint(tip)}")


def witness(options: Namespace) -> None:
    """Check an aggregator's log without being a member."""
    card, seen = Card.read(options.path), list(map(history.parse_checkpoint, options.checkpoint))

    async def check() -> str:
        async with _route(options).connect(card) as link:
            return history.format_checkpoint(await history.witness(link, card.public_key, seen))

    print(f"The log is intact up to checkpoint {_wait(check(), options)}")


def _add_route(command: ArgumentParser, timeout: float) -> ArgumentParser:
    command.add_argument("--transport", choices=["grpc", "mqtt"], help="default: grpc")
    command.add_argument("--broker", metavar="URL", help="use MQTT through this broker")
    command.add_argument(
        "--timeout", type=float, default=timeout, metavar="SECONDS", help="default: %(default)s"
    )
    return command


def _add_neighbours(command: ArgumentParser, required: bool) -> ArgumentParser:
    command.add_argument(
        "--neighbours", type=Path, required=required, metavar="FILE", help="the contacts' names"
    )
    command.add_argument("--encoding", metavar="NAME", help="of that file (default: UTF-8)")
    return command


def _contacts(options: Namespace, device: Device) -> list[str]:
    """A lone `ben, cho` is two names, unless this member's own is written so.

    The roster has no say, since the aggregator could then make one contact count as two.
    """
    names = read_names(options.neighbours, options.encoding)
    return names[0].split(", ") if len(names) == 1 and "," not in device.invite.member else names


def _route(options: Namespace) -> Route:
    return Route(options.transport or ("mqtt" if options.broker else "grpc"), options.broker)


def _device(options: Namespace) -> Device:
    return Device(options.path, _route(options) if "transport" in options else None)


def _wait[T](work: Awaitable[T], options: Namespace) -> T:
    try:
        return run_with_links(asyncio.wait_for(work, options.timeout))
    except TimeoutError:
        raise LdpError(f"gave up after {options.timeout:g} s; run again to continue") from None


def _print_outcome(device: Device, outcome: Outcome) -> None:
    if outcome.terms.name in device.ledger.balance().accounts:
        print(f"{_summary(device, outcome.terms.name)}\n  {outcome.note}")
    else:
        print(f"{outcome.terms.describe()}\n  {outcome.note}")
    if outcome.match:
        _print_match(outcome.match)
    if outcome.come_back is not None:
        print(f"  come back in {duration(outcome.come_back)}, or at the next wake")


def _print_match(match: Match) -> None:
    print(f"  contacts: {match.summary()}")
    if match.unmatched and not match.places:
        print("  WARNING: with this list the device answers as a member who has no contacts.")


def _summary(device: Device, study: str) -> str:
    account, entries = device.ledger.balance().accounts[study], device.ledger.entries(study)
    counted, (unit, _) = sum(e.is_counted for e in entries), device.joined_terms()[study].unit
    return (
        f"study {study!r}: {account.standing}, {counted} of {len(entries)} reports counted, "
        f"spent {account.spent / UNIT:g}, reserved {(account.held - account.spent) / UNIT:g}"
        f" (for one {unit})"
    )


def _print_status(device: Device) -> None:
    balance = device.ledger.balance()
    print(f"{device.invite.member!r} at {device.invite.card.address}")
    print(f"budget {balance.budget / UNIT:g}, spent {balance.spent / UNIT:g}")
    if balance.delta:
        print("delta {delta:g}, spent {delta_spent:g}".format_map(device.status()))
    if balance.label_budget is not None:
        line = "label budget {label_budget:g}, spent {label_spent:g} (for one label)"
        print(line.format_map(device.status()))
    for study in balance.accounts:
        print(_summary(device, study))
    print(MEANING)
