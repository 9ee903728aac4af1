"""Compare local and central methods on one graph, at the same epsilons.

examples:
  ldp-sim compare friends.csv --out comparison
  ldp-sim compare facebook --methods cascade,privgraph --epsilon 1,2,4 --trials 5
  ldp-sim compare facebook --preset survey --figures pdf --out survey
  ldp-sim compare --config experiment.toml --out comparison

Run it again with the same --out to resume it, or to retry trials that failed.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simulator.cli import grids, options, source_options
from simulator.experiments.config import PRESETS, preset, read_config
from simulator.experiments.grid import Experiment

if TYPE_CHECKING:
    from simulator.experiments.runner import Outcomes
    from simulator.experiments.table import Row
    from simulator.report.page import Page
    from simulator.runs.input_graph import InputGraph

DEFAULTS = {
    "methods": ["cascade", "ldpgen", "curator", "privgraph"],
    "epsilon": [1, 2, 4],
    "trials": 3,
    "transport": "memory",
    "references": True,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source_options.add_source(parser)
    grids.add_grid(parser, DEFAULTS, "one a core")
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="read options from a TOML file")
    add("--preset", choices=list(PRESETS), help="start from a published grid")
    add(
        "--references",
        action=argparse.BooleanOptionalAction,
        help="add the lines for no privacy and no structure (default: yes)",
    )
    options.add_output(parser)


def execute(args: argparse.Namespace) -> int:
    def page(manifest: Mapping[str, Any], outcomes: Outcomes, input_graph: InputGraph) -> Page:
        from simulator.report.pages import comparison_page

        drawn = {"original": input_graph.graph.edges} if args.draw else {}
        return comparison_page(manifest, outcomes, drawn)

    workers = grids.usable_cores() if args.workers is None else args.workers
    return grids.run_grid(args, experiment_of(args), workers, page, _summarise)


def experiment_of(args: argparse.Namespace) -> Experiment:
    """The command line overrides the file, which overrides the preset."""
    chosen = (read_config(args.config) if args.config else {}) | options.given(args)
    base = preset(chosen["preset"]) if "preset" in chosen else {}
    return Experiment.of(DEFAULTS | base | chosen)


def _summarise(rows: list[Row]) -> None:
    from simulator.cli.display import say, show
    from simulator.report import comparison_tables

    say(*comparison_tables.comparison_answer(rows), style="bold")
    show(comparison_tables.overall_table(rows))
    show(comparison_tables.spending_table(rows))
