"""The `ldp-sim` command.

Each command is a module with `add_arguments(parser)` and `execute(args) -> int`. The first line
of its docstring is its summary, and the rest closes its help. It imports heavy modules only
inside `execute`.
"""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ldp_common.errors import LdpError

COMMANDS = ("run", "compare", "sweep", "query", "windows", "inspect", "methods", "audit")
EXAMPLES = """examples:
  ldp-sim run
  ldp-sim run friends.csv --epsilon 2 --out out
  ldp-sim compare friends.csv --methods cascade,privgraph --epsilon 1,2,4 --out comparison
  ldp-sim sweep --nodes 1000,10000,100000 --out growth"""


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # or gRPC logs each connection that is cut
    atexit.register(gc.freeze)  # or Python spends a third of a second taking the libraries apart
    try:
        args = _parse(argv)
        return args.execute(args)
    except LdpError as error:
        return _stop(f"error: {error}", 2)
    except BrokenPipeError:  # as under `| head`
        return 141
    except OSError as error:
        return _stop(f"error: {error}", 1)
    except MemoryError:
        return _stop("error: out of memory", 1)
    except KeyboardInterrupt as stop:
        return _stop(" ".join(["interrupted.", *getattr(stop, "__notes__", [])]), 130)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Without the ten lines of usage that would bury the message."""
        self.exit(2, f"{self.prog}: error: {message}\nSee `{self.prog} --help`.\n")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args, strays = parser.parse_known_args(argv)
    if strays:
        advice = "; join a list with commas, and quote a name that has spaces"
        is_option = any(stray.startswith("-") for stray in strays)
        args.parser.error(f"unrecognised: {' '.join(strays)}{advice * (not is_option)}")
    if "execute" not in args:
        parser.exit(2, parser.format_help())
    return args


def _parser() -> _Parser:
    style = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="ldp-sim",
        description="Make synthetic graphs under local differential privacy, and measure them.",
        epilog=EXAMPLES,
        formatter_class=style,
    )
    parser.set_defaults(parser=parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary, _, rest = (module.__doc__ or "").partition("\n")
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=rest.strip(), formatter_class=style
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute, parser=command)
    return parser


def _stop(message: str, status: int) -> int:
    print(f"ldp-sim: {message}", file=sys.stderr)
    return status
