"""Time the published methods as whole `ldp-sim run` commands: the cost table of docs/methods.md.

    python benchmarks/published.py DATA [--large] [--methods NAME ...]

DATA holds facebook.edges.gz. Exits with 1 if a target is missed.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from common import (
    Usage,
    finish,
    generated,
    parser_for,
    show_heading,
    show_row,
    simulator,
    usage_of,
)

# The nodes of each method's large graph, and of its largest.
SIZES = {
    **dict.fromkeys(["ldpgen", "dgg", "dprr"], (100_000, 1_000_000)),
    **dict.fromkeys(["rr", "blink", "entropy"], (10_000, 30_000)),
    "privgraph": (100_000, 250_000),
    **dict.fromkeys(["tmf", "der", "dk", "dk2", "kronecker"], (100_000, 1_000_000)),
    **dict.fromkeys(["tricycle", "cagmdp"], (100_000, 250_000)),
    **dict.fromkeys(["dpgvae", "dpggan"], (10_000, 60_000)),
    **dict.fromkeys(["node-curator", "jian"], (100_000, 1_000_000)),
    **dict.fromkeys(["hrg", "privdpr", "privcom"], (2_000, 10_000)),
}
NODE_LEVEL = ["node-curator", "jian", "privdpr", "privcom"]
EPSILONS = [0.5, 8]
# On Facebook. Those of tmf and privgraph are a tenth of what the public code takes.
MOST_CPU_SECONDS = {"ldpgen": 0.4, "tmf": 0.66, "privgraph": 0.3}
MOST_CPU_SECONDS |= {"privdpr": 15, "privcom": 15}  # they work on dense matrices
MOST_CPU_SECONDS_OF_ANY = 5


def run(source: list[object], method: str, epsilon: float) -> tuple[dict[str, Any], Usage]:
    with tempfile.TemporaryDirectory() as folder:
        study = ["--method", method, "--epsilon", epsilon, "--transport", "memory"]
        usage = usage_of(*simulator("run", *source, *study, "--metrics", "none", "--out", folder))
        return json.loads(Path(folder, "result.json").read_bytes()), usage


def at_size(method: str, nodes: int) -> list[str]:
    results, usages = zip(*(run(generated(nodes), method, e) for e in EPSILONS), strict=True)
    seconds = " / ".join(f"{result['synthesis_cpu_seconds']:.1f}" for result in results)
    return [f"{nodes:,}", seconds, f"{max(usage.mebibytes for usage in usages):,.0f}"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--large", action="store_true", help="add the last three columns")
    parser.add_argument("--methods", nargs="+", choices=SIZES, default=SIZES, metavar="NAME")
    options = parser.parse_args()

    sized = ["nodes", "CPU s", "MiB"] * (1 + options.large)
    show_heading("method", "Facebook, CPU s", "whole command", "bytes up", *sized)
    missed = []
    for method in options.methods:
        run(generated(100), method, 2)  # a first use may compile
        result, usage = run([options.data / "facebook.edges.gz"], method, 2)
        seconds, upload = result["synthesis_cpu_seconds"], result["upload_bytes_mean"]
        cells = [f"{seconds:.2f}", f"{usage.cpu:.1f}", f"{upload:.0f}" if upload else ""]
        for nodes in SIZES[method][: 1 + options.large]:
            cells += at_size(method, nodes)
        show_row(f"`{method}`", *cells)
        if seconds > MOST_CPU_SECONDS.get(method, MOST_CPU_SECONDS_OF_ANY):
            missed.append(f"{method} took {seconds:.2f} CPU s")
    finish(missed)


if __name__ == "__main__":
    main()
