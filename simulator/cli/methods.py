"""List the methods, and whom each one trusts.

A local method trusts nobody with a true edge. A central one trusts a curator
with all of them. A reference line has no privacy, and gives the others a scale.

examples:
  ldp-sim methods
  ldp-sim methods --json
"""

from __future__ import annotations

import argparse
import json

from simulator.methods import METHODS
from simulator.runs.options import RunOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(args: argparse.Namespace) -> int:
    if args.json:
        print(json.dumps([method.as_json() for method in METHODS.values()], indent=2))
        return 0

    from simulator.cli.display import show
    from simulator.report.tables import Cell, Table

    rows: list[list[Cell | str]] = []
    for name, method in METHODS.items():
        note = "default" * (name == RunOptions.method) if method.available else "not installed"
        rows.append([Cell(name, note), method.trust.replace("none", "reference"), method.summary])
    show(Table("Methods", ["Name", "Kind", "What it does"], rows))
    return 0
