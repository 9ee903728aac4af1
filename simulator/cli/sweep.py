"""Measure how bytes, rounds, time, memory and utility grow with the number of nodes.

examples:
  ldp-sim sweep --out growth
  ldp-sim sweep --nodes 1000,10000,100000 --methods cascade,ldpgen --epsilon 2
  ldp-sim sweep --nodes 10000,100000,1000000 --mean-degree 10 --metrics none
  ldp-sim sweep friends.csv --project 1000000
  ldp-sim sweep --dropout 0,0.1,0.3 --liars 0,0.05,0.2

Run it again with the same --out to resume it, or to retry trials that failed.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ldp_common.errors import InputError
from simulator.cli import grids, options, source_options
from simulator.experiments.grid import Experiment
from simulator.runs.options import RunOptions
from simulator.runs.source import Source

if TYPE_CHECKING:
    from simulator.experiments.runner import Outcomes
    from simulator.experiments.table import Row
    from simulator.report.page import Page
    from simulator.runs.input_graph import InputGraph

DEFAULTS: dict[str, Any] = {
    "sizes": [1000, 3000, 10000],
    "mean_degree": 20.0,
    "methods": [RunOptions.method],
    "epsilon": [RunOptions.epsilon],
    "trials": 1,
    "transport": RunOptions.transport,
}
SAMPLE_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
MAX_PROJECTED_NODES = 10**10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    counts, group = options.list_of(int, "whole numbers"), parser.add_argument_group("the graphs")
    add, sizes = group.add_argument, ",".join(map(str, DEFAULTS["sizes"]))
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
        help=f"of the graphs generated if there is no GRAPH (default: {DEFAULTS['mean_degree']:g})",
    )
    source_options.add_reading(group)
    add("--project", type=counts, metavar="N,M", help="project the costs to these larger sizes")
    workers = "1, so that they do not disturb each other's times"
    grids.add_grid(parser, DEFAULTS, workers, options.list_of(float, "shares"))
    options.add_output(parser, drawing=False)


def execute(args: argparse.Namespace) -> int:
    chosen, whole = DEFAULTS | options.given(args), None
    if args.graph is not None:
        if args.mean_degree is not None:
            raise InputError("--mean-degree describes generated graphs: give it or a file")
        del chosen["mean_degree"]
        if args.sizes is None:
            from simulator.runs.input_graph import load_input_graph

            whole = load_input_graph(Source.among(chosen), None)
            chosen["sizes"] = [max(2, round(whole.graph.nodes * share)) for share in SAMPLE_SHARES]
    experiment, beyond = Experiment.of(chosen), sorted(set(args.project or []))
    _check_projection(experiment.sizes, beyond)
    workers = 1 if args.workers is None else args.workers
    page, summarise = partial(_page, beyond), partial(_summarise, beyond)
    return grids.run_grid(args, experiment, workers, page, summarise, whole)


def _check_projection(sizes: Sequence[int], beyond: Sequence[int]) -> None:
    if beyond and len(sizes) < 2:
        raise InputError("--project needs two measured sizes or more, to fit a growth rate")
    if not all(sizes[-1] < nodes <= MAX_PROJECTED_NODES for nodes in beyond):
        raise InputError(
            f"--project takes sizes above the largest measured one, {sizes[-1]:,}, "
            f"and up to {MAX_PROJECTED_NODES:,}"
        )


def _page(
    beyond: Sequence[int], manifest: Mapping[str, Any], outcomes: Outcomes, first: InputGraph
) -> Page:
    from simulator.report.pages import sweep_page

    return sweep_page(manifest, outcomes, beyond)


def _summarise(beyond: Sequence[int], rows: list[Row]) -> None:
    from simulator.cli.display import say, show
    from simulator.report import comparison_tables, scaling

    say(*scaling.sweep_answer(scaling.mildest(rows)), style="bold")
    for epsilon in comparison_tables.epsilons_of(rows):
        part = [row for row in rows if row["epsilon"] == epsilon]
        mild = scaling.mildest(part)
        show(scaling.growth_table(mild, epsilon))
        show(scaling.projection_table(mild, beyond))
        show(scaling.link_table(mild))
        show(scaling.fault_table(part))
