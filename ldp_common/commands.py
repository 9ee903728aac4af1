"""What the device's and the aggregator's command lines have in common."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ldp_common.errors import InputError, LdpError

Action = Callable[[argparse.Namespace], None]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class Commands:
    """A program of subcommands that each take a path. An action's docstring is its help."""

    def __init__(self, program: str, description: str, examples: str) -> None:
        self._parser = argparse.ArgumentParser(
            program,
            description=description,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self._commands = self._parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, action: Action, path: str, path_help: str) -> argparse.ArgumentParser:
        summary = action.__doc__
        command = self._commands.add_parser(action.__name__, help=summary, description=summary)
        command.add_argument("path", metavar=path, type=Path, help=path_help)
        command.set_defaults(action=action)
        return command

    def run(self, arguments: Sequence[str] | None) -> int:
        options = self._parser.parse_args(arguments)
        # gRPC would print its own account of failures that are already reported.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        try:
            options.action(options)
        except KeyboardInterrupt:
            return 130
        except (LdpError, OSError) as error:
            cause = str(error)
            if isinstance(error, OSError) and error.filename:
                cause = f"{error.filename}: {error.strerror}"
            print(f"{self._parser.prog}: {cause}", file=sys.stderr)
            return 1
        return 0


def seconds(text: str | float, what: str, bare_unit: str = "h") -> float:
    """A length of time like 90s, 10m, 2h or 1d. A bare number is in `bare_unit`."""
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([smhd]?)", str(text).strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"{what} must be a time above 0, like 90s, 10m, 2h or 1d, not {text!r}")
    return float(match[1]) * _SECONDS[match[2] or bare_unit]


def duration(time: float) -> str:
    """Seconds, in the largest unit that gives at least 2."""
    units = [("days", 86_400), ("hours", 3600), ("minutes", 60)]
    name, size = next((unit for unit in units if time >= 2 * unit[1]), ("s", 1))
    return f"{time / size:.3g} {name}"


def add_checkpoint_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--checkpoint",
        action="append",
        default=[],
        metavar="RECORDS:HEAD",
        help="one printed earlier, which the log must still hold; may be repeated",
    )
