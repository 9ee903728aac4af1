"""Ask simulated devices for statistics, with confidence intervals.

examples:
  ldp-sim query friends.csv --ask edges --epsilon 1
  ldp-sim query friends.csv --ask edges,degrees,triangles --epsilon 1 --budget 2
  ldp-sim query friends.csv --ask groups --group staff.txt --group students.txt

Each statistic costs epsilon. The answers are private, unless seeded. They state the number of
members, which comes from the graph's file unless you give --roster.
"""

from __future__ import annotations

import argparse
import json
import sys

from ldp_client.core.epsilon import LARGEST, LARGEST_DELTA, UNIT, delta_units
from ldp_common.errors import InputError
from ldp_server.queries import QUERIES, add_query_options, find_query
from simulator.cli import options, source_options
from simulator.runs.options import CHOICES, RunOptions
from simulator.runs.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source_options.add_source(parser, labels=False)
    group = parser.add_argument_group("the queries")
    add, names = group.add_argument, options.list_of(str, "statistics")
    add("--ask", type=names, required=True, metavar="LIST", help=f"any of {', '.join(QUERIES)}")
    add("--epsilon", type=float, metavar="E", help=f"for each (default: {RunOptions.epsilon:g})")
    add_query_options(group)
    add("--budget", type=float, metavar="E", help="each device's lifetime epsilon (default: ample)")
    add("--dropout", type=float, metavar="SHARE", help="the share of clients that stay silent")
    add("--seed", type=int, metavar="S", help="makes the answers repeatable, and so not private")
    add("--transport", choices=CHOICES["transport"], default="memory", help="(default: memory)")


def execute(args: argparse.Namespace) -> int:
    source, settings = Source.among(options.given(args)), RunOptions.among(options.given(args))
    delta = delta_units(args.delta)
    for statistic in args.ask:
        find_query(statistic).check_delta(delta)
    if bool(args.group) != ("groups" in args.ask):
        raise InputError("--ask groups and --group FILE go together")

    from ldp_server.queries.groups import read_groups
    from simulator.cli.display import say
    from simulator.report.tables import SEEDED
    from simulator.runs.input_graph import load_input_graph
    from simulator.runs.query_session import QuerySession

    try:
        groups = read_groups(args.group)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    graph = load_input_graph(source, settings.seed).graph
    budget = float(LARGEST) if args.budget is None else args.budget
    query_session = QuerySession(graph, settings, budget, float(LARGEST_DELTA))
    queries = [
        (statistic, settings.epsilon, args.delta, groups if statistic == "groups" else {})
        for statistic in args.ask
    ]
    for query in queries:
        query_session.check(*query)
    if settings.seed is not None:
        print(SEEDED, file=sys.stderr)
    for query in queries:
        answer = query_session.ask(*query)
        if args.json:
            print(json.dumps(answer.as_json() | {"private": settings.seed is None}), flush=True)
        else:
            say(*answer.describe().splitlines(), "")
    if not args.json:
        say(f"Each device has spent {query_session.balance.spent / UNIT:g}.")
    return 0
