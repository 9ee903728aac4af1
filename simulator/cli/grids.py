"""What `compare` and `sweep` share: their options, and running a grid into a folder."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from ldp_common.errors import InputError
from simulator.cli import options
from simulator.experiments.grid import Experiment
from simulator.runs.options import check_whole

if TYPE_CHECKING:
    from simulator.experiments.runner import Outcomes
    from simulator.experiments.table import Row
    from simulator.parallel.cluster import Cluster
    from simulator.report.page import Page
    from simulator.runs.input_graph import InputGraph


def add_grid(
    parser: argparse.ArgumentParser,
    defaults: Mapping[str, Any],
    workers: str,
    share: Callable[[str], Any] = float,
) -> None:
    def default(name: str) -> str:
        return f"(default: {','.join(map(str, defaults[name]))})"

    group = parser.add_argument_group("the experiment")
    add = group.add_argument
    add("--methods", type=options.list_of(str, "names"), metavar="A,B", help=default("methods"))
    add("--epsilon", type=options.list_of(float, "numbers"), metavar="E,F", help=default("epsilon"))
    add("--trials", type=int, metavar="T", help=f"of each cell (default: {defaults['trials']})")
    add("--workers", type=int, metavar="W", help=f"trials run at once (default: {workers})")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="run them on a Dask cluster, which gets the true graph",
    )
    options.add_study(group, defaults["transport"], share)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_grid(
    args: argparse.Namespace,
    experiment: Experiment,
    workers: int,
    page: Callable[[Mapping[str, Any], Outcomes, InputGraph], Page],
    summarise: Callable[[list[Row]], None],
    input_graph: InputGraph | None = None,
) -> int:
    """Run what is left of the experiment and write it up. The status is 1 if a trial failed.

    `input_graph` is its graph, if that has been read already.
    """
    check_whole("--workers", workers, 1)
    if args.scheduler is not None and args.workers is not None:
        raise InputError("--workers counts this machine's processes: give it or --scheduler")
    folder = options.folder_of(args)

    from simulator.cli import display
    from simulator.experiments.runner import first_subject, run_experiment
    from simulator.experiments.table import rows_of, write_tables
    from simulator.experiments.trial_store import TrialStore
    from simulator.report.comparison_tables import warnings
    from simulator.report.tables import graph_line

    sizes = experiment.sizes or [None]
    trials = [trial for size in sizes for trial in experiment.trials_at(size)]
    succeeded: list[bool] = []
    with display.progress() as stage:

        def on_trial(ok: bool) -> None:
            succeeded.append(ok)
            failed = "" if all(succeeded) else f", {succeeded.count(False):,} failed"
            done, total = len(succeeded), len(trials)
            stage(f"{done:,} of {total:,} trials{failed}", done, total)

        stage("Reading the graph")
        input_graph = input_graph or first_subject(experiment)
        trial_store = TrialStore(folder, experiment, input_graph, args.force)
        kept = sum(trial_store.find(trial) is not None for trial in trials)
        stage("Starting the trials")
        try:
            with _workers(args.scheduler if kept < len(trials) else None, workers) as chosen:
                outcomes = run_experiment(experiment, input_graph, trial_store, chosen, on_trial)
        except KeyboardInterrupt as stop:
            if any(succeeded):
                stop.add_note(f"To resume, run it again with --out {folder.path} and no --force.")
            raise
        stage("Writing the report")
        if kept < len(trials) or trial_store.outdates("results.csv"):
            with folder.staging() as scratch:
                write_tables(scratch, outcomes, input_graph.description)
        redraw = any(getattr(args, name, None) for name in ("figures", "draw", "project"))
        if kept < len(trials) or trial_store.outdates("report.html") or redraw:
            from simulator.report.page import write_report

            with folder.staging() as scratch:
                write_report(
                    scratch,
                    partial(page, trial_store.manifest, outcomes, input_graph),
                    args.figures,
                )

    rows = rows_of(outcomes, input_graph.description)
    if experiment.source.graph or not experiment.sizes:
        display.say(graph_line(input_graph.description), *input_graph.notes)
    if kept:
        display.say(f"Resumed: {kept:,} of {len(trials):,} trials were already done.")
    summarise(rows)
    if cautions := warnings(rows):
        display.say("", *cautions, style="yellow")
    display.say("", f"results.csv and report.html are in {folder.path}. Neither is private.")
    return 0 if all(succeeded) else 1


def _workers(scheduler: str | None, processes: int) -> AbstractContextManager[int | Cluster]:
    from simulator.parallel.cluster import cluster_at

    return nullcontext(processes) if scheduler is None else cluster_at(scheduler)
