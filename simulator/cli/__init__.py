"""The `ldp-sim` command.

Each command is a module with `add_arguments(parser)` and `execute(args) -> int`. The first line
of its docstring is its summary, and the rest closes its help. It imports heavy modules only
inside `execute`.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from ldp_client.errors import LdpError

COMMANDS = ("run", "compare", "sweep", "query", "windows", "inspect", "methods", "audit")
EXAMPLES = """examples:
  ldp-sim run
  ldp-sim run friends.csv --epsilon 2 --out out
  ldp-sim compare friends.csv --methods cascade,privgraph --epsilon 1,2,4 --out comparison
  ldp-sim sweep --nodes 1000,10000,100000 --out growth"""


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # or gRPC logs each connection that is cut
    atexit.register(gc.freeze)  # or Python spends a third of a second taking the libraries apart
    try:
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


def _parser() -> argparse.ArgumentParser:
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="ldp-sim",
        description="Make synthetic graphs under local differential privacy, and measure them.",
        epilog=EXAMPLES,
        formatter_class=style,
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary, _, rest = (module.__doc__ or "").partition("\n")
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=rest.strip(), formatter_class=style
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


def _stop(message: str, status: int) -> int:
    print(f"ldp-sim: {message}", file=sys.stderr)
    return status
