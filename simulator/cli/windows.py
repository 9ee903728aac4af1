"""Make a synthetic graph for each window of time, under one budget.

examples:
  ldp-sim windows mail.csv --roster names.txt --boundaries 2024-01-01,2024-07-01,2025-01-01
  ldp-sim windows calls.txt --roster names.txt --boundaries 0,100,200,300 --epsilon 6

Epsilon covers all that passed between a pair, in all the windows together. The roster and the
boundaries are public: choose them without looking at the rows.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from simulator.cli import options
from simulator.runs.folder import write_json
from simulator.runs.options import RunOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, times = parser.add_argument, options.list_of(str, "times")
    add("events", type=Path, metavar="FILE", help="two names and a time on each line")
    add("--roster", type=Path, required=True, metavar="FILE", help="the members, one a line")
    add("--boundaries", type=times, required=True, metavar="LIST", help="ISO dates or numbers")
    add("--time-column", type=int, metavar="N", help="counting from 1 (default: worked out)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is one")
    add("--method", metavar="M", help=f"a local method (default: {RunOptions.method})")
    add("--epsilon", type=float, metavar="E", help=f"in all (default: {RunOptions.epsilon:g})")
    add("--seed", type=int, metavar="S", help="makes the run repeatable, and so not private")
    options.add_folder(parser)
    parser.set_defaults(transport="memory")


def execute(args: argparse.Namespace) -> int:
    whole, folder = RunOptions.among(options.given(args)), options.folder_of(args)
    if not args.force:
        folder.check_empty()

    from simulator.cli import display
    from simulator.files.timed import Events, read_events
    from simulator.report.tables import SEEDED
    from simulator.runs.input_graph import places_in, read_roster
    from simulator.runs.shareable import write_release
    from simulator.runs.windows import Windows

    windows = Windows(args.boundaries, whole)
    events = read_events(args.events, args.header, args.time_column)
    members = read_roster(args.roster)
    places = places_in(members, events.names, args.roster)
    releases = windows.releases(Events(members, places[events.pairs], events.times))
    made: list[dict[str, Any]] = []
    with display.progress() as stage, folder.filling(args.force) as scratch:
        stage(f"Running {whole.method}", 0, len(windows))
        for number, (names, release) in enumerate(releases, 1):
            name = f"window-{number:0{len(str(len(windows)))}}"
            (scratch / name).mkdir()
            write_release(scratch / name, names, release)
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
        + ("All of it may be shared." if whole.seed is None else SEEDED),
    )
    return 0
