"""List the methods, and whom each one trusts.

A local method trusts nobody with a true edge. A central one trusts a curator
with all of them. A reference line has no privacy, and gives the others a scale.

examples:
  ldp-sim methods
  ldp-sim methods --json
"""

import argparse
import json

from simulator.methods import list_methods
from simulator.runs.options import RunOptions
lazy from simulator.cli.display import show
lazy from simulator.report.tables import Cell, Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(args: argparse.Namespace) -> int:
    if args.json:
        print(json.dumps(list_methods(), indent=2))
        return 0

    rows: list[list[Cell | str]] = []
    for method in list_methods():
        name, trust, departures = method["name"], method["trust"], method["departures"]
        note = "default" * (name == RunOptions.method) if method["available"] else "not installed"
        protects = "nothing" if trust == "none" else method["protects"]
        summary = Cell(method["summary"], departures and f"differs from the paper: {departures}")
        rows.append([Cell(name, note), trust.replace("none", "reference"), protects, summary])
    show(Table("Methods", ["Name", "Kind", "Protects", "What it does"], rows))
    return 0
