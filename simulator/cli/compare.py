"""Compare local and central methods on one graph, at the same epsilons.

examples:
  ldp-sim compare friends.csv --out comparison
  ldp-sim compare facebook --methods cascade,privgraph,my_idea.py --epsilon 1,2,4 --trials 5
  ldp-sim compare facebook --preset survey --figures pdf --out survey
  ldp-sim compare --config experiment.toml --out comparison
"""

import argparse
from pathlib import Path

from simulator.cli import grids, options, source_options
from simulator.experiments.config import COMPARISON, PRESETS, comparison_options
from simulator.experiments.grid import Experiment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source_options.add_source(parser)
    grids.add_grid(parser, COMPARISON, "one a core")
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
    folder = options.folder_of(args)
    chosen = comparison_options(options.given(args), None if args.force else folder.path)
    return grids.run_grid(args, Experiment.of(chosen), folder)
