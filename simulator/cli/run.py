"""Make one synthetic graph, and measure its cost and utility.

examples:
  ldp-sim run
  ldp-sim run friends.csv --epsilon 2 --out out
  ldp-sim run facebook --method ldpgen --clients-per-connection 1
  ldp-sim run --nodes 100000 --dropout 0.2 --metrics none

synthetic.edges and the .tsv files beside it are private, unless seeded.
result.json and report.html are computed from the true graph, and are not.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from ldp_common.errors import InputError
from simulator.cli import options, source_options
from simulator.methods import METHODS
from simulator.runs.folder import Folder, write_json
from simulator.runs.options import RunOptions
from simulator.runs.source import Source

if TYPE_CHECKING:
    from ldp_server.engine.rounds import Engine
    from simulator.runs.results import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source_options.add_source(parser)
    study = parser.add_argument_group("the study")
    add = study.add_argument
    add("--method", metavar="M", help=f"see `ldp-sim methods` (default: {RunOptions.method})")
    add(
        "--epsilon", type=float, metavar="E", help=f"privacy loss (default: {RunOptions.epsilon:g})"
    )
    options.add_study(study, RunOptions.transport)
    add(
        "--scheduler", metavar="ADDRESS", help="run clients on a Dask cluster, which gets the graph"
    )
    options.add_output(parser)


def execute(args: argparse.Namespace) -> int:
    source, settings = Source.among(options.given(args)), RunOptions.among(options.given(args))
    if settings.metrics == "none" and (args.figures or args.draw):
        raise InputError("--figures and --draw need a report, and --metrics none makes none")
    if args.scheduler is not None:
        _check_shardable(settings)
    folder = options.folder_of(args)
    if not args.force:
        folder.check_empty()

    from simulator.cli import display

    with display.progress() as stage:
        result, released = _run(args, source, settings, folder, stage)
    _summarise(result, folder, released)
    return 0


def _check_shardable(settings: RunOptions) -> None:
    if METHODS[settings.method].trust != "local":
        raise InputError(f"{settings.method} has no clients for --scheduler to run")
    if settings.transport != "grpc" or settings.clients_per_connection:
        raise InputError(
            "with --scheduler, clients report over gRPC in batches of its own choosing: "
            "leave out --transport and --clients-per-connection"
        )


def _run(
    args: argparse.Namespace,
    source: Source,
    settings: RunOptions,
    folder: Folder,
    stage: Callable[..., None],
) -> tuple[Result, list[str]]:
    import numpy as np

    from simulator.parallel.cluster import cluster_at
    from simulator.runs.input_graph import load_input_graph
    from simulator.runs.results import Scorer
    from simulator.runs.shareable import write_release
    from simulator.runs.synthesis import check_fits, synthesise

    def on_progress(engine: Engine) -> None:
        current = engine.rounds[-1]
        asked = int(np.count_nonzero(current.plan.asked))
        done = asked - current.waiting
        stage(f"Round {current.plan.round}: {done:,} of {asked:,} reports", done, asked)

    loading = f"Loading {settings.method} (its first use may compile it)"
    if source.nodes is not None:
        stage(loading)
        check_fits(settings, source.nodes)
    stage("Reading the graph" if source.graph else "Generating a graph")
    input_graph = load_input_graph(source, settings.seed)
    stage(loading)
    check_fits(settings, input_graph.graph.nodes, input_graph.labels)
    stage("Measuring the original")
    scorer = Scorer(input_graph, settings.metrics)
    stage(f"Running {settings.method}")
    with nullcontext() if args.scheduler is None else cluster_at(args.scheduler) as cluster:
        synthesis = synthesise(
            input_graph.graph, settings, on_progress, input_graph.labels, cluster
        )
    stage("Measuring the synthetic graph")
    result = scorer.score(settings, synthesis)
    stage("Writing the results")
    with folder.filling(args.force) as scratch:
        released = write_release(scratch, input_graph.graph.names, synthesis.release)
        write_json(scratch / "result.json", result)
        if settings.metrics != "none":
            from simulator.report.page import write_report
            from simulator.report.pages import run_page

            graphs = {"original": input_graph.graph.edges, settings.method: synthesis.release.edges}
            page = partial(run_page, result, graphs if args.draw else {})
            write_report(scratch, page, args.figures)
    return result, released


def _summarise(result: Result, folder: Folder, released: list[str]) -> None:
    from simulator.cli.display import say, show
    from simulator.report import summaries, tables

    say(tables.graph_line(result["original"]), *result["original"]["notes"])
    say(*summaries.run_answer(result), style="bold")
    say(*summaries.run_warnings(result), style="yellow")
    show(summaries.cost_table(result))
    show(summaries.score_table(result), columns=2)
    measured = ["result.json", "report.html"] if result["metrics"] else ["result.json"]
    say("", f"Wrote the folder {folder.path}", style="bold")
    if result["private"]:
        say(f"  may be shared: {', '.join(released)}")
    say(f"  not private:   {', '.join(measured if result['private'] else released + measured)}")
