"""Say how a graph file is read, and what is dropped from it.

examples:
  ldp-sim inspect friends.csv
  ldp-sim inspect friends.csv --columns caller,callee --json
"""

import argparse
import json

from simulator.cli import options, source_options
from simulator.runs.source import Source
lazy from simulator.cli.display import say
lazy from simulator.files import read_graph
lazy from simulator.report.tables import graph_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", metavar="GRAPH", help=source_options.GRAPH_HELP)
    source_options.add_reading(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(args: argparse.Namespace) -> int:
    facts = read_graph(args.graph, **Source.among(options.given(args)).reading).as_json()
    if args.json:
        print(json.dumps(facts, indent=2))
        return 0

    say(graph_line(facts | {"name": args.graph}), style="bold")
    mean_degree = 2 * facts["edges"] / facts["nodes"]
    say(f"Format: {facts['format']}. Mean degree: {mean_degree:.1f}.", *facts["notes"])
    if not facts["declared"]:
        say("The file does not list its members, so a release from it needs --roster.")
    return 0
