"""The `ldp-client` command."""

from __future__ import annotations

import json
import logging
import math
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ldp_client.core.epsilon import UNIT
from ldp_common.commands import Commands, add_checkpoint_option
from ldp_common.errors import LdpError
from ldp_common.files import read_names

if TYPE_CHECKING:
    from ldp_client.device.api import Device, Route

T = TypeVar("T")

EXAMPLES = """examples:
  ldp-client enroll state --invite ana.invite --budget 3
  ldp-client run state --neighbours contacts.txt --study friends
  ldp-client status state"""
MEANING = (
    "The budget bounds what this device's reports ever reveal about any one contact. Against a\n"
    "dishonest aggregator, an edge can lose the sum of its two ends' budgets, and no more."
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

    command = _add_route(commands.add(preview, *state), timeout=60)
    command.add_argument("--study", required=True, metavar="NAME")

    command = _add_route(commands.add(run, *state), timeout=math.inf)
    command.add_argument(
        "--neighbours", type=Path, required=True, metavar="FILE", help="one name a line"
    )
    command.add_argument("--study", required=True, metavar="NAME")

    commands.add(status, *state).add_argument("--json", action="store_true")
    commands.add(leave, *state).add_argument("--study", required=True, metavar="NAME")
    add_checkpoint_option(_add_route(commands.add(verify, *state), timeout=600))
    command = commands.add(witness, "CARD", "the aggregator's card.json")
    add_checkpoint_option(_add_route(command, timeout=600))
    return commands.run(arguments)


def enroll(options: Namespace) -> None:
    """Accept an invite and set the lifetime budget."""
    from ldp_client.device.api import Device

    with Device.enroll(options.path, options.invite, options.budget, options.delta) as device:
        _print_status(device)


def preview(options: Namespace) -> None:
    """Show what a study would cost, without joining it."""

    with _device(options) as device:
        print(_wait(device.preview(options.study), options).describe())
        print(f"  budget:  {device.ledger.balance().left_for(options.study) / UNIT:g} available")


def run(options: Namespace) -> None:
    """Answer a study's questions, and exit when this device's part is done."""
    contacts = read_names(options.neighbours)
    with _device(options) as device:
        _wait(device.take_part(options.study, contacts), options)
        print(_summary(device, options.study))


def status(options: Namespace) -> None:
    """Show the budget and what has been spent."""
    with _device(options) as device:
        if options.json:
            print(json.dumps(device.status()))
        else:
            _print_status(device)


def leave(options: Namespace) -> None:
    """Free the budget that an unfinished study has reserved."""
    with _device(options) as device:
        device.leave(options.study)
        print(_summary(device, options.study))


def verify(options: Namespace) -> None:
    """Check the aggregator's log against this device's receipts."""
    from ldp_client.transport.history import format_checkpoint, parse_checkpoint

    with _device(options) as device:
        tip = _wait(device.verify(map(parse_checkpoint, options.checkpoint)), options)
    print(f"The log is intact up to checkpoint {format_checkpoint(tip)}")


def witness(options: Namespace) -> None:
    """Check an aggregator's log without being a member."""
    from ldp_client.transport import history
    from ldp_client.transport.invites import Card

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


def _route(options: Namespace) -> Route:
    from ldp_client.device.api import Route

    return Route(options.transport or ("mqtt" if options.broker else "grpc"), options.broker)


def _device(options: Namespace) -> Device:
    from ldp_client.device.api import Device

    return Device(options.path, _route(options) if "transport" in options else None)


def _wait(work: Awaitable[T], options: Namespace) -> T:
    import asyncio

    try:
        return asyncio.run(asyncio.wait_for(work, options.timeout))
    except TimeoutError:
        raise LdpError(f"gave up after {options.timeout:g} s; run again to continue") from None


def _summary(device: Device, study: str) -> str:
    from ldp_client.core.responder import Verdict

    account, entries = device.ledger.balance().accounts[study], device.ledger.entries(study)
    counted = sum(entry.verdict in (Verdict.COUNTED, Verdict.REPEATED) for entry in entries)
    return (
        f"study {study!r}: {account.standing}, {counted} of {len(entries)} reports counted, "
        f"spent {account.spent / UNIT:g}, reserved {(account.held - account.spent) / UNIT:g}"
    )


def _print_status(device: Device) -> None:
    balance = device.ledger.balance()
    print(f"{device.invite.member!r} at {device.invite.card.address}")
    print(f"budget {balance.budget / UNIT:g}, spent {balance.spent / UNIT:g}")
    if balance.delta:
        print("delta {delta:g}, spent {delta_spent:g}".format_map(device.status()))
    for study in balance.accounts:
        print(_summary(device, study))
    print(MEANING)
