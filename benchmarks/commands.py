"""Time whole `ldp-sim` commands, start-up included, as a user runs them.

    python benchmarks/commands.py DATA [--methods A,B,C,D] [--only WORD]

DATA holds facebook.edges.gz. Targets are in elapsed seconds, so use an idle machine. Exits with 1
if one is missed.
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

from simulator.cli.compare import DEFAULTS


def measure(arguments: list[str]) -> tuple[float, float, int]:
    """Elapsed seconds, CPU seconds with any workers, and the reports that a run lost."""
    with tempfile.TemporaryDirectory() as folder:
        before, started = os.times(), time.perf_counter()
        command = [sys.executable, "-m", "simulator.cli", *arguments]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        elapsed, after = time.perf_counter() - started, os.times()
        result = Path(folder, "out", "result.json")
        lost = json.loads(result.read_bytes())["reports_missing"] if result.exists() else 0
    user = after.children_user - before.children_user
    return elapsed, user + after.children_system - before.children_system, lost


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", default=",".join(DEFAULTS["methods"]), help="to compare")
    parser.add_argument("--only", default="", help="time only the commands that hold this word")
    options = parser.parse_args()
    facebook = str(options.data.resolve() / "facebook.edges.gz")
    targets = {
        "--help": 0.5,
        "inspect FACEBOOK": math.inf,
        "run": math.inf,
        "run FACEBOOK --method ldpgen": 10,
        "run FACEBOOK --method ldpgen --metrics none": math.inf,
        "run FACEBOOK --method ldpgen --clients-per-connection 1": math.inf,
        f"compare FACEBOOK --methods {options.methods} --epsilon 1,2,4 --trials 3": 90,
        "sweep": math.inf,
    }
    missed = []
    print("elapsed s    CPU s   target  command")
    for line, target in targets.items():
        if options.only in line:
            elapsed, cpu, lost = measure([facebook if w == "FACEBOOK" else w for w in line.split()])
            print(f"{elapsed:9.2f}{cpu:9.2f}{target:9g}  ldp-sim {line}", flush=True)
            missed += [f"{line} took {elapsed:.1f} s"] * (elapsed > target)
            missed += [f"{line} lost {lost} reports"] * (lost > 0)
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
