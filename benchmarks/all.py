"""Reproduce the figures in the docs: run each benchmark in turn, and print its tables.

    python benchmarks/all.py DATA [NAME ...] [--quick]

docs/benchmarks.md says what DATA holds and which peers to install. Use an idle machine. Exits
with 1 if a benchmark misses a target or cannot run.
"""

import subprocess
import sys
import time
from pathlib import Path

from common import finish, parser_for, simulator

# Each benchmark, the pages that hold its figures, and its option for the largest sizes.
BENCHMARKS = {
    "cascade": ("results.md", ["--large"]),
    "attributes": ("attributes.md", ["--large"]),
    "published_utility": ("methods.md, papers.md", []),
    "published_nodes": ("methods.md", []),
    "published_wu": ("papers.md", []),
    "circles": ("papers.md", []),
    "published": ("methods.md", ["--large"]),
    "queries": ("queries.md", []),
    "audit": ("privacy.md", []),
    "metrics": ("metrics.md", ["--large"]),
    "readers": ("input.md", ["--large"]),
    "commands": ("simulator.md", ["--large"]),
    "deployment": ("deployment.md, scale.md", ["--large"]),
    "visits": ("scale.md", []),
    "flower": ("scale.md", []),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--quick", action="store_true", help="leave out the largest sizes")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {min(unknown)!r}")
    failed = []
    for name in options.names or BENCHMARKS:
        (pages, large), started = BENCHMARKS[name], time.perf_counter()
        print(f"\n# {name}, for {pages}", flush=True)
        script = [sys.executable, Path(__file__).with_name(f"{name}.py"), options.data]
        command = simulator("audit") if name == "audit" else script + large * (not options.quick)
        if subprocess.run(list(map(str, command))).returncode:
            failed.append(f"see {name}")
        print(f"\n({time.perf_counter() - started:.0f} s)", flush=True)
    finish(failed)


if __name__ == "__main__":
    main()
