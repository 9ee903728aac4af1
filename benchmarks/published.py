"""Time the published methods as whole `ldp-sim run` commands: the cost table of docs/methods.md.

    python benchmarks/published.py DATA [--largest] [--methods NAME ...]

DATA holds facebook.edges.gz. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

# The nodes of each method's large graph, and of its largest.
SIZES = {
    **dict.fromkeys(["ldpgen", "dgg", "dprr"], (100_000, 1_000_000)),
    **dict.fromkeys(["rr", "blink", "entropy"], (10_000, 30_000)),
    "privgraph": (100_000, 250_000),
    **dict.fromkeys(["tmf", "der", "hrg", "dk", "kronecker"], (100_000, 1_000_000)),
    **dict.fromkeys(["tricycle", "cagmdp"], (100_000, 250_000)),
    **dict.fromkeys(["dpgvae", "dpggan"], (10_000, 60_000)),
}
EPSILONS = [0.5, 8]
# On Facebook. Those of tmf and privgraph are a tenth of what the public code takes.
MOST_CPU_SECONDS = {"ldpgen": 0.4, "tmf": 0.66, "privgraph": 0.3}
MOST_CPU_SECONDS_OF_ANY = 5


class Usage(NamedTuple):
    seconds: float
    mebibytes: int


def command(*arguments: object) -> Usage:
    """The CPU time and peak memory of one `ldp-sim` command."""
    line = [sys.executable, "-m", "simulator.cli", *map(str, arguments)]
    _, status, used = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(line)}")
    return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss >> 10)


def generated(nodes: int) -> list[object]:
    return ["--nodes", nodes, "--mean-degree", 10]


def run(source: list[object], method: str, epsilon: float) -> tuple[dict[str, Any], Usage]:
    with tempfile.TemporaryDirectory() as folder:
        study = ["--method", method, "--epsilon", epsilon, "--transport", "memory"]
        usage = command("run", *source, *study, "--metrics", "none", "--out", folder)
        return json.loads(Path(folder, "result.json").read_bytes()), usage


def show_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def show_heading(*cells: str) -> None:
    print()
    show_row(*cells)
    print("|---" * len(cells) + "|")


def at_size(method: str, nodes: int) -> list[str]:
    results, usages = zip(*(run(generated(nodes), method, e) for e in EPSILONS), strict=True)
    seconds = " / ".join(f"{result['synthesis_cpu_seconds']:.1f}" for result in results)
    return [f"{nodes:,}", seconds, f"{max(usage.mebibytes for usage in usages):,}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--largest", action="store_true", help="add the last three columns")
    parser.add_argument("--methods", nargs="+", choices=SIZES, default=SIZES, metavar="NAME")
    options = parser.parse_args()

    sized = ["nodes", "CPU s", "MiB"] * (1 + options.largest)
    show_heading("method", "Facebook, CPU s", "whole command", "bytes up", *sized)
    missed = []
    for method in options.methods:
        run(generated(100), method, 2)  # a first use may compile
        result, usage = run([options.data / "facebook.edges.gz"], method, 2)
        seconds, upload = result["synthesis_cpu_seconds"], result["upload_bytes_mean"]
        cells = [f"{seconds:.2f}", f"{usage.seconds:.1f}", f"{upload:.0f}" if upload else ""]
        for nodes in SIZES[method][: 1 + options.largest]:
            cells += at_size(method, nodes)
        show_row(f"`{method}`", *cells)
        if seconds > MOST_CPU_SECONDS.get(method, MOST_CPU_SECONDS_OF_ANY):
            missed.append(f"{method} took {seconds:.2f} CPU s")
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
