"""The options that `ldp-server query` and `ldp-sim query` have in common."""

import argparse
from pathlib import Path


def add_query_options(command: argparse._ActionsContainer) -> None:
    add = command.add_argument
    add("--delta", default="0", metavar="D", help="use Gaussian noise, for edges or groups")
    add(
        "--group",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a public group's members, one a line; repeat it for each group",
    )
    add("--json", action="store_true", help="print each answer as a line of JSON")
