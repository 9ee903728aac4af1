"""Measure how utility, bytes, time and memory change with the number of nodes.

examples:
  ldp-sim sweep --out growth
  ldp-sim sweep --nodes 1000,10000,100000 --methods cascade,ldpgen --epsilon 2
  ldp-sim sweep --nodes 10000,100000,1000000 --mean-degree 10 --metrics none
  ldp-sim sweep friends.csv --project 100000,10000000
  ldp-sim sweep --dropout 0,0.3 --liars 0,0.05 --attack swap,everyone
  ldp-sim sweep --wake-every always,6h,24h
"""

import argparse

from simulator.cli import grids, options, source_options
from simulator.experiments.config import SWEEP, sweep_options
from simulator.runs.source import Source
lazy from simulator.experiments.runner import sweep_of
lazy from simulator.report.write_up import check_projection
lazy from simulator.runs.input_graph import load_input_graph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    counts, group = options.list_of(int, "whole numbers"), parser.add_argument_group("the graphs")
    add, sizes = group.add_argument, ",".join(map(str, SWEEP["sizes"]))
    add(
        "graph", nargs="?", metavar="GRAPH", help=f"to take samples of: {source_options.GRAPH_HELP}"
    )
    add(
        "--nodes",
        dest="sizes",
        type=counts,
        metavar="N,M",
        help=f"(default: {sizes}, or an eighth, a quarter, half and all of GRAPH)",
    )
    add(
        "--mean-degree",
        type=float,
        metavar="D",
        help=f"of the graphs generated if there is no GRAPH (default: {SWEEP['mean_degree']:g})",
    )
    source_options.add_reading(group)
    add(
        "--project",
        type=counts,
        metavar="N,M",
        help="project the costs to these sizes (default: 1000000)",
    )
    workers = "1, so that they do not disturb each other's times"
    grids.add_grid(parser, SWEEP, workers)
    options.add_output(parser, drawing=False)


def execute(args: argparse.Namespace) -> int:
    folder = options.folder_of(args)
    chosen = sweep_options(options.given(args), None if args.force else folder.path)

    whole = None if args.graph is None else load_input_graph(Source.among(chosen), None)
    experiment = sweep_of(chosen, whole)
    check_projection(experiment.sizes, args.project or ())
    return grids.run_grid(args, experiment, folder, whole)
