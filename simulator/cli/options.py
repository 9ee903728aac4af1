"""Options that several commands share. One that is not given is None, and takes its default."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ldp_common.errors import InputError
from ldp_server.engine import downloads
from simulator.runs.folder import Folder
from simulator.runs.options import CHOICES, LEVELS, RunOptions


def given(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if value is not None}


def list_of(kind: Callable[[str], Any], what: str) -> Callable[[str], list[Any]]:
    def parse(text: str) -> list[Any]:
        try:
            return [kind(item.strip()) for item in text.split(",")]
        except ValueError:
            raise argparse.ArgumentTypeError(
                f"expected {what} separated by commas, not {text!r}"
            ) from None

    return parse


def add_study(group: argparse._ActionsContainer, transport: str, lists: bool = False) -> None:
    """With `lists`, the options that a sweep can vary take several values."""
    add = group.add_argument
    add(
        "--accounting",
        choices=CHOICES["accounting"],
        help="whose loss epsilon is: an edge's, over both ends (default), or one device's",
    )
    add("--group-size", type=int, metavar="K", help="epsilon covers any K edges (default: 1)")
    add(
        "--label-epsilon",
        type=float,
        metavar="E",
        help="release --labels too, at this loss for one",
    )
    add("--seed", type=int, metavar="S", help="makes the run repeatable, and so not private")
    add("--transport", choices=CHOICES["transport"], help=f"(default: {transport})")
    add("--clients-per-connection", type=int, metavar="K", help="1 gives each client its own")
    add_faults(group, lists)
    share, time = (list_of(float, "shares"), list_of(str, "times")) if lists else (float, str)
    add("--wake-every", type=time, metavar="TIME", help="like 24h (default: clients are always on)")
    add("--missed-wakes", type=share, metavar="SHARE", help="the share of wakes that are missed")
    add("--one-sided", type=share, metavar="SHARE", help="the share of edges that one end omits")
    add("--max-download", metavar="SIZE", help=downloads.HELP)
    add(
        "--metrics",
        metavar="LEVEL[,FILE.py]",
        help=f"one of {', '.join(LEVELS)}, and any of your own (default: {RunOptions.metrics})",
    )


def add_faults(group: argparse._ActionsContainer, lists: bool = False) -> None:
    add, attacks = group.add_argument, "|".join(CHOICES["attack"])
    share, name = (list_of(float, "shares"), list_of(str, "names")) if lists else (float, str)
    add("--dropout", type=share, metavar="SHARE", help="the share of clients that go silent")
    add("--liars", type=share, metavar="SHARE", help="the share that answer from an invented list")
    add("--attack", type=name, metavar=attacks, help="what the liars list (default: swap)")


def add_folder(group: argparse._ActionsContainer) -> None:
    add = group.add_argument
    add("--out", type=Path, metavar="DIR", help="(default: out, or else out-2, out-3...)")
    add("--force", action="store_true", help="replace a result that is already in DIR")


def add_output(parser: argparse.ArgumentParser, drawing: bool = True) -> None:
    group = parser.add_argument_group("output")
    add_folder(group)
    add = group.add_argument
    add("--figures", choices=["svg", "pdf"], help="also write each chart as a file")
    if drawing:
        add("--draw", action="store_true", help="draw the true graph's edges in the report")


def folder_of(args: argparse.Namespace) -> Folder:
    if args.out is None and args.force:
        raise InputError("--force needs --out, to say which result to replace")
    return Folder.unused() if args.out is None else Folder(args.out)
