"""Time whole `ldp-sim` commands and Python programs, start-up included, as a user runs them.

    python benchmarks/commands.py DATA [--large] [--only WORD]

DATA holds facebook.edges.gz and, for --large, web-notredame.edges.gz. A first run has empty Numba
and Matplotlib caches. Targets are in elapsed seconds, so use an idle machine. Exits with 1 if one
is missed.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    """`line` is a command or a Python statement. `first` asks for a first run as well."""

    line: str
    first: bool = False
    seconds: float = math.inf
    mebibytes: float = math.inf


class Usage(NamedTuple):
    elapsed: float
    cpu: float  # with any workers
    mebibytes: float  # of the largest process
    lost_reports: int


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
    Job(f"{MILLION} --metrics none", seconds=180, mebibytes=4096),
    Job(MILLION, mebibytes=4096),
    Job('synthesise(social_graph(1_000_000, mean_degree=10), method="dgg")'),
]
WARM_UP = "ldp-sim compare --nodes 500 --epsilon 2 --trials 1"


def measure(line: str, data: Path, first: bool = False) -> Usage:
    if line.startswith("ldp-sim"):
        arguments = ["-m", "simulator.cli", *line.split()[1:]]
    else:
        arguments = ["-c", f"from ldpgraph import *; {line}"]
    with tempfile.TemporaryDirectory() as folder:
        for graph in data.resolve().glob("*.edges.gz"):
            Path(folder, graph.name.removesuffix(".edges.gz")).symlink_to(graph)
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as after an install
        if first:
            environment |= {"NUMBA_CACHE_DIR": folder, "MPLCONFIGDIR": folder}
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
        ) as process:
            _, status, used = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - started
        if status:
            sys.exit(f"failed: {line}")
        result = Path(folder, "out", "result.json")
        lost = json.loads(result.read_bytes())["reports_missing"] if result.exists() else 0
    return Usage(elapsed, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, lost)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--large", action="store_true", help="also up to a million clients")
    parser.add_argument("--only", default="", help="time only the lines that hold this word")
    options = parser.parse_args()
    if not (options.data / "facebook.edges.gz").exists():
        parser.error(f"{options.data} lacks facebook.edges.gz")
    measure(WARM_UP, options.data)
    missed, elapsed = [], {}
    print("| command, or Python after `import` | elapsed s | CPU s | peak MiB | first run, s |")
    print("|---|---|---|---|---|")
    for job in SMALL + LARGE * options.large:
        if options.only not in job.line:
            continue
        used = measure(job.line, options.data)
        first = f"{measure(job.line, options.data, first=True).elapsed:.0f}" if job.first else ""
        figures = f"{used.elapsed:.1f} | {used.cpu:.1f} | {used.mebibytes:,.0f} | {first}"
        print(f"| `{job.line}` | {figures} |", flush=True)
        elapsed[job.line] = used.elapsed
        if used.elapsed > job.seconds or used.mebibytes > job.mebibytes or used.lost_reports:
            missed.append(f"{job.line}: {used}")
    added = elapsed.get(MILLION, 0) - elapsed.get(f"{MILLION} --metrics none", math.inf)
    if added > METRICS_SECONDS:
        missed.append(f"the metrics of a million nodes added {added:.0f} s")
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
