"""Make one synthetic graph, and measure its cost and utility.

examples:
  ldp-sim run
  ldp-sim run friends.csv --roster members.txt --epsilon 2 --out out
  ldp-sim run friends.csv --method my_idea.py
  ldp-sim run facebook --method ldpgen --clients-per-connection 1
  ldp-sim run --nodes 100000 --dropout 0.2 --metrics none

A private run writes DIR/release, which is all that may be shared. It needs declared
members (--roster, for an edge list), no --seed and no --liars. Any other run is a trial.
"""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from ldp_common.errors import InputError
from simulator.cli import options, source_options
from simulator.runs.folder import Folder, write_json
from simulator.runs.options import RunOptions
from simulator.runs.source import Source

if TYPE_CHECKING:
    from ldp_server.engine.rounds import Engine
    from simulator.runs.results import Result

SUSPECTS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source_options.add_source(parser)
    study = parser.add_argument_group("the study")
    add = study.add_argument
    add(
        "--method",
        metavar="M",
        help=f"a name from `ldp-sim methods`, or a .py file (default: {RunOptions.method})",
    )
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
        result = _run(args, source, settings, folder, stage)
    _summarise(result, folder)
    return 0


def _check_shardable(settings: RunOptions) -> None:
    if settings.algorithm.trust != "local":
        raise InputError(f"{settings.method} has no clients for --scheduler to run")
    if settings.wake_every:
        raise InputError("--wake-every runs on a simulated clock here: leave out --scheduler")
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
) -> Result:
    import numpy as np

    from ldp_server.export.release import among_joined, check_folder
    from simulator.parallel.cluster import cluster_at
    from simulator.report.verdicts import reference_scores
    from simulator.runs.input_graph import load_input_graph
    from simulator.runs.outputs import write_outputs, write_run_release
    from simulator.runs.privacy import why_trial
    from simulator.runs.results import Scorer
    from simulator.runs.synthesis import check_fits, run_method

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
    if why_trial(settings, input_graph) is None:
        check_folder(folder.path / "release", force=True)
    stage(loading)
    check_fits(settings, input_graph.graph.nodes, input_graph)
    stage("Measuring the original")
    scorer = Scorer(input_graph, settings.selection)
    stage(f"Running {settings.method}")
    with nullcontext() if args.scheduler is None else cluster_at(args.scheduler) as cluster:
        synthesis = run_method(input_graph, settings, on_progress, cluster)
    stage("Measuring the synthetic graph")
    result = scorer.score(settings, synthesis, reference_scores if scorer.evaluator else None)
    stage("Writing the results")
    with folder.filling(args.force) as scratch:
        write_outputs(
            scratch, *among_joined(input_graph.graph.names, synthesis.release, synthesis.joined)
        )
        if result["private"]:
            write_run_release(scratch / "release", input_graph, settings, synthesis)
        write_json(scratch / "result.json", result)
        if settings.metrics != "none":
            from simulator.report.page import write_report
            from simulator.report.pages import run_page

            graphs = {"original": input_graph.graph.edges, settings.method: synthesis.release.edges}
            page = partial(run_page, result, graphs if args.draw else {})
            write_report(scratch, page, args.figures)
    return result


def _summarise(result: Result, folder: Folder) -> None:
    from simulator.cli.display import say, show
    from simulator.report import summaries, tables, verdicts

    say(tables.graph_line(result["original"]), *result["original"]["notes"])
    say(*summaries.run_answer(result), style="bold")
    show(verdicts.verdict_table(result))
    show(summaries.cost_table(result))
    show(summaries.score_table(result), columns=2)
    show(summaries.attack_table(result), columns=4)
    if suspects := result["suspects"]:
        listed = ", ".join(suspects[:SUSPECTS_SHOWN]) + ", ..." * (len(suspects) > SUSPECTS_SHOWN)
        say("", f"Suspected of lying, {len(suspects):,} in all (see result.json): {listed}")
    say("", f"Wrote the folder {folder.path}", style="bold")
    if result["private"]:
        say(f"Only {folder.path / 'release'} may be shared. Open release.html in it first.")
    else:
        say(result["why_not_private"], style="yellow")
