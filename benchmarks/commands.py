"""Time whole `ldp-sim` commands and Python programs, start-up included, as a user runs them.

    python benchmarks/commands.py DATA [--large] [--only WORD]

DATA holds facebook.edges.gz and, for --large, web-notredame.edges.gz. A first run has empty Numba
and Matplotlib caches. Targets are in elapsed seconds, so use an idle machine. Exits with 1 if one
is missed.
"""

import json
import math
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import (
    Usage,
    finish,
    parser_for,
    show_heading,
    simulator,
    usage_of,
)


class Job(NamedTuple):
    """`line` is a command or a Python statement. `first` asks for a first run as well."""

    line: str
    first: bool = False
    seconds: float = math.inf
    mebibytes: float = math.inf


MILLION = "ldp-sim run --nodes 1000000 --mean-degree 10"
METRICS_SECONDS = 120  # what the scores and the report may add at a million nodes
SMALL = [
    Job("ldp-sim --help", seconds=0.5),
    Job("ldp-sim inspect facebook"),
    Job("ldp-sim run", first=True),
    Job("ldp-sim run facebook --method ldpgen", first=True, seconds=10),
    Job("ldp-sim run facebook --method ldpgen --metrics none"),
    Job("ldp-sim run facebook --method ldpgen --clients-per-connection 1"),
    Job("ldp-sim compare facebook", seconds=90),
    Job("ldp-sim sweep"),
    Job('read_graph("facebook")'),
    Job('synthesise(read_graph("facebook"))', first=True),
    Job('simulate(read_graph("facebook"))'),
]
LARGE = [
    Job("ldp-sim run web-notredame"),
    Job("ldp-sim run tiled --metrics none", seconds=15),
    Job("ldp-sim run --nodes 1000000 --epsilon 4 --metrics none", seconds=150, mebibytes=4096),
    Job(f"{MILLION} --metrics none", seconds=180, mebibytes=4096),
    Job(MILLION, mebibytes=4096),
    Job('synthesise(social_graph(1_000_000, mean_degree=10), method="dgg")'),
]
WARM_UP = "ldp-sim compare --nodes 500 --epsilon 2 --trials 1"


def measure(line: str, data: Path, first: bool = False) -> Usage:
    """Exits if the job loses a report."""
    program = [sys.executable, "-c", f"from ldpgraph import *; {line}"]
    command = simulator(*line.split()[1:]) if line.startswith("ldp-sim") else program
    with tempfile.TemporaryDirectory() as folder:
        for graph in data.glob("*.edges.gz"):
            Path(folder, graph.name.removesuffix(".edges.gz")).symlink_to(graph)
        caches = {"NUMBA_CACHE_DIR": folder, "MPLCONFIGDIR": folder} if first else {}
        # Bytecode is cached, as it is after an install.
        usage = usage_of(*command, folder=folder, PYTHONDONTWRITEBYTECODE="", **caches)
        result = Path(folder, "out", "result.json")
        if result.exists() and json.loads(result.read_bytes())["reports_missing"]:
            finish([f"{line} lost reports"])
    return usage


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--large", action="store_true", help="also up to a million clients")
    parser.add_argument("--only", default="", help="time only the lines that hold this word")
    options = parser.parse_args()
    if not (options.data / "facebook.edges.gz").exists():
        parser.error(f"{options.data} lacks facebook.edges.gz")
    measure(WARM_UP, options.data)
    missed, elapsed = [], {}
    show_heading(
        "command, or Python after `import`", "elapsed s", "CPU s", "peak MiB", "first run, s"
    )
    for job in SMALL + LARGE * options.large:
        if options.only not in job.line:
            continue
        used = measure(job.line, options.data)
        first = f"{measure(job.line, options.data, first=True).elapsed:.0f}" if job.first else ""
        figures = f"{used.elapsed:.1f} | {used.cpu:.1f} | {used.mebibytes:,.0f} | {first}"
        print(f"| `{job.line}` | {figures} |", flush=True)
        elapsed[job.line] = used.elapsed
        if used.elapsed > job.seconds or used.mebibytes > job.mebibytes:
            missed.append(f"{job.line}: {used}")
    added = elapsed.get(MILLION, 0) - elapsed.get(f"{MILLION} --metrics none", math.inf)
    if added > METRICS_SECONDS:
        missed.append(f"the metrics of a million nodes added {added:.0f} s")
    finish(missed)


if __name__ == "__main__":
    main()
