"""Ask simulated devices for statistics, with confidence intervals.

examples:
  ldp-sim query friends.csv --roster members.txt --ask edges --epsilon 1
  ldp-sim query friends.csv --ask edges,degrees,triangles --epsilon 1 --budget 2
  ldp-sim query friends.csv --ask groups --group staff.txt --group students.txt

Each statistic costs an edge epsilon. The answers are private only if the members were declared,
as by --roster, and there is no --seed or --liars. Otherwise the run is a trial.
"""

import argparse
import json
import sys

from ldp_client.core.epsilon import LARGEST, LARGEST_DELTA, UNIT, delta_units
from ldp_common.errors import InputError
from ldp_server.queries import QUERIES, find_query
from ldp_server.query_options import add_query_options
from simulator.cli import options, source_options
from simulator.runs.options import CHOICES, RunOptions
from simulator.runs.source import Source
lazy from ldp_server.queries.answer import total_loss, with_delta
lazy from ldp_server.queries.groups import read_groups
lazy from simulator.cli.display import say
lazy from simulator.runs.input_graph import load_input_graph
lazy from simulator.runs.query_session import QuerySession


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source_options.add_source(parser, labels=False)
    group = parser.add_argument_group("the queries")
    add, names = group.add_argument, options.list_of(str, "statistics")
    add("--ask", type=names, required=True, metavar="LIST", help=f"any of {', '.join(QUERIES)}")
    add("--epsilon", type=float, metavar="E", help=f"for each (default: {RunOptions.epsilon:g})")
    add_query_options(group)
    add("--budget", type=float, metavar="E", help="each device's lifetime epsilon (default: ample)")
    options.add_faults(group)
    add("--seed", type=int, metavar="S", help="makes the answers repeatable, and so not private")
    add("--transport", choices=CHOICES["transport"], default="memory", help="(default: memory)")


def execute(args: argparse.Namespace) -> int:
    source, settings = Source.among(options.given(args)), RunOptions.among(options.given(args))
    delta = delta_units(args.delta)
    for statistic in args.ask:
        find_query(statistic).check_delta(delta)
    if bool(args.group) != ("groups" in args.ask):
        raise InputError("--ask groups and --group FILE go together")

    try:
        groups = read_groups(args.group)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    input_graph = load_input_graph(source, settings.seed)
    budget = float(LARGEST) if args.budget is None else args.budget
    session = QuerySession(input_graph, settings, budget, float(LARGEST_DELTA))
    queries = [
        (statistic, settings.epsilon, args.delta, groups if statistic == "groups" else {})
        for statistic in args.ask
    ]
    for query in queries:
        session.check(*query)
    for note in input_graph.notes:
        print(note, file=sys.stderr)
    trial = None
    for query in queries:
        answer = session.ask(*query)
        if answer.trial and answer.trial != trial:
            print(trial := answer.trial, file=sys.stderr)
        if args.json:
            print(json.dumps(answer.as_json()), flush=True)
        else:
            say(*answer.describe().splitlines(), "")
    if not args.json:
        (edge, deltas), device = total_loss(session.studies), session.balance.spent / UNIT
        lost = f"{edge:g}{with_delta(deltas)}"
        say(f"In all, an edge has lost {lost}. Each device has spent {device:g}.")
    return 0
