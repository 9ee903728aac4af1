"""Make a synthetic graph for each window of time, under one budget.

examples:
  ldp-sim windows mail.csv --roster names.txt --boundaries 2024-01-01,2024-07-01,2025-01-01
  ldp-sim windows calls.txt --roster names.txt --boundaries 0,100,200,300 --epsilon 6

Epsilon covers all that passed between a pair, in all the windows together. The roster and the
boundaries are public: choose them without looking at the rows.
"""

import argparse
from pathlib import Path
from typing import Any

from simulator.cli import options, source_options
from simulator.runs.folder import write_json
from simulator.runs.options import RunOptions
lazy from simulator.cli import display
lazy from simulator.files.labels import read_roster
lazy from simulator.files.timed import read_events
lazy from simulator.runs.outputs import write_outputs, write_run_release
lazy from simulator.runs.privacy import why_trial
lazy from simulator.runs.windows import Windows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, times = parser.add_argument, options.list_of(str, "times")
    add("events", type=Path, metavar="FILE", help="two names and a time on each line")
    add("--roster", type=Path, required=True, metavar="FILE", help="the members, one a line")
    add("--boundaries", type=times, required=True, metavar="LIST", help="ISO dates or numbers")
    add("--time-column", metavar="C", help="its heading or number (default: worked out)")
    source_options.add_table(parser)
    add("--method", metavar="M", help=f"a local method (default: {RunOptions.method})")
    add("--epsilon", type=float, metavar="E", help=f"in all (default: {RunOptions.epsilon:g})")
    add("--seed", type=int, metavar="S", help="makes the run repeatable, and so not private")
    options.add_folder(parser)
    parser.set_defaults(transport="memory")


def execute(args: argparse.Namespace) -> int:
    whole, folder = RunOptions.among(options.given(args)), options.folder_of(args)
    if not args.force:
        folder.check_empty()

    windows, trial = Windows(args.boundaries, whole), why_trial(whole)
    events = read_events(args.events, args.header, args.time_column, args.columns, args.encoding)
    studies = windows.run(events, read_roster(args.roster, args.encoding, events.names))
    display.say(*windows.notes(events))
    made: list[dict[str, Any]] = []
    with display.progress() as stage, folder.filling(args.force) as scratch:
        stage(f"Running {whole.method}", 0, len(windows))
        for number, window in enumerate(studies, 1):
            name, release = f"window-{number:0{len(str(len(windows)))}}", window.synthesis.release
            (scratch / name).mkdir()
            write_outputs(scratch / name, window.input_graph.graph.names, release)
            if trial is None:
                write_run_release(scratch / name / "release", *window)
            start, end = args.boundaries[number - 1 : number + 1]
            made.append({"folder": name, "start": start, "end": end, "edges": len(release.edges)})
            stage(f"{number} of {len(windows)} windows", number, len(windows))
        record = {"format_version": 1, **windows.guarantee, "windows": made}
        write_json(scratch / "windows.json", record)
    display.say(*("{folder}: {start} to {end}, {edges:,} edges".format_map(each) for each in made))
    display.say(
        f"Privacy loss: ε = {whole.epsilon:g} for a pair over all windows, "
        f"{windows.guarantee['epsilon_window']:g} in each.",
        f"Wrote the folder {folder.path}. "
        + (trial or "Each window's release folder may be shared."),
    )
    return 0
