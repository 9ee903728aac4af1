"""Measure how bytes, rounds, time, memory and utility grow with the number of nodes.

examples:
  ldp-sim sweep --out growth
  ldp-sim sweep --nodes 1000,10000,100000 --methods cascade,ldpgen --epsilon 2
  ldp-sim sweep --nodes 10000,100000,1000000 --mean-degree 10 --metrics none

Run it again with the same --out to resume it, or to retry trials that failed.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from simulator.cli import grids, options
from simulator.experiments.grid import Experiment
from simulator.runs.settings import Settings

if TYPE_CHECKING:
    from simulator.experiments.conduct import Outcomes
    from simulator.experiments.table import Row
    from simulator.report.page import Page
    from simulator.runs.subject import Subject

DEFAULTS: dict[str, Any] = {
    "sizes": [1000, 3000, 10000],
    "mean_degree": 20.0,
    "methods": [Settings.method],
    "epsilon": [Settings.epsilon],
    "trials": 1,
    "transport": Settings.transport,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the generated graphs").add_argument
    add(
        "--nodes",
        dest="sizes",
        type=options.list_of(int, "whole numbers"),
        metavar="N,M",
        help=f"(default: {','.join(map(str, DEFAULTS['sizes']))})",
    )
    add("--mean-degree", type=float, metavar="D", help=f"(default: {DEFAULTS['mean_degree']:g})")
    grids.add_grid(parser, DEFAULTS, "1, so that they do not disturb each other's times")
    options.add_output(parser, drawing=False)


def execute(args: argparse.Namespace) -> int:
    experiment = Experiment.of(DEFAULTS | options.given(args))
    workers = 1 if args.workers is None else args.workers
    return grids.run_grid(args, experiment, workers, _page, _summarise)


def _page(manifest: Mapping[str, Any], outcomes: Outcomes, first: Subject) -> Page:
    from simulator.report.pages import sweep_page

    return sweep_page(manifest, outcomes)


def _summarise(rows: list[Row]) -> None:
    from simulator.cli.display import show
    from simulator.report import verdicts

    for epsilon in verdicts.epsilons_of(rows):
        show(verdicts.growth_table(rows, epsilon))
