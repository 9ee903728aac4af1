"""What `compare` and `sweep` share: their options, and running a grid into a folder."""

import argparse
from collections.abc import Mapping
from typing import Any

from simulator.cli import options
from simulator.experiments.grid import Experiment
from simulator.runs.folder import Folder
lazy from simulator.cli import display
lazy from simulator.experiments.runner import run_experiment
lazy from simulator.report.tables import graph_line
lazy from simulator.report.write_up import WriteUp
lazy from simulator.runs.input_graph import InputGraph

GROWING = """
Run it again with the same --out to resume it, to retry trials that failed, or to add methods,
epsilons, trials or metrics. Options that you leave out are then taken from that folder."""


def add_grid(parser: argparse.ArgumentParser, defaults: Mapping[str, Any], workers: str) -> None:
    def default(name: str) -> str:
        return f"(default: {','.join(map(str, defaults[name]))})"

    parser.epilog = f"{parser.epilog}\n{GROWING}"
    group = parser.add_argument_group("the experiment")
    add = group.add_argument
    add(
        "--methods",
        type=options.list_of(str, "names"),
        metavar="A,B",
        help=f"names or .py files {default('methods')}",
    )
    add("--epsilon", type=options.list_of(float, "numbers"), metavar="E,F", help=default("epsilon"))
    add("--trials", type=int, metavar="T", help=f"of each cell (default: {defaults['trials']})")
    add(
        "--keep-graphs",
        action="store_const",
        const=True,
        help="write each synthetic graph under graphs/, so that a new metric runs no study again",
    )
    add("--workers", type=int, metavar="W", help=f"trials run at once (default: {workers})")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="run them on a Dask cluster, which gets the true graph",
    )
    options.add_study(group, defaults["transport"], lists="sizes" in defaults)


def run_grid(
    args: argparse.Namespace,
    experiment: Experiment,
    folder: Folder,
    input_graph: InputGraph | None = None,
) -> int:
    """Run what is left of the experiment and write it up. The status is 1 if a trial failed."""
    given = options.given(args)
    placing = {name: given[name] for name in ("force", "workers", "scheduler") if name in given}
    with display.progress() as stage:
        finished = run_experiment(experiment, folder, stage, input_graph=input_graph, **placing)
        stage("Writing the report")
        write_up = WriteUp(finished, given.get("project", ()), given.get("draw", False))
        write_up.write(args.figures)

    if experiment.source.graph or not experiment.sizes:
        display.say(graph_line(finished.input_graph.description), *finished.input_graph.notes)
    if finished.already_done:
        display.say(f"{finished.already_done:,} of {finished.asked:,} trials were already done.")
    if remade := finished.store.remade:
        display.say(
            f"{remade:,} trials gave a new graph, as their method has changed or their graph "
            'could not be made again. Their files keep the old records under "earlier".'
        )
    display.say(*write_up.answer, style="bold")
    for table in write_up.leading_tables:
        display.show(table)
    if cautions := write_up.warnings:
        display.say("", *cautions, style="yellow")
    display.say(
        "", f"report.html, results.csv and tables/ are in {folder.path}. None of it is private."
    )
    return 1 if any(row["error"] for row in write_up.rows) else 0
