"""What the benchmarks share: their arguments, their clocks, their tables and their verdict."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

# A child's peak memory starts from its parent's, so a small process does the measuring.
_MEASURE = """import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status)"""


class Usage(NamedTuple):
    elapsed: float
    cpu: float  # with any workers
    mebibytes: float  # of the largest process


def parser_for(description: str | None) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("data", type=_folder, metavar="DATA", help="the folder of real graphs")
    return parser


def usage_of(*command: object, folder: str | None = None, **variables: str) -> Usage:
    """Run a command to its end, with these added to its environment. Exits if it fails."""
    line, started = list(map(str, command)), time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *line],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"failed: {' '.join(line)}\n{done.stderr}")
    return Usage(time.perf_counter() - started, *map(float, done.stdout.split()))


def simulator(*arguments: object) -> list[object]:
    """The command line of `ldp-sim`."""
    return [sys.executable, "-m", "simulator.cli", *arguments]


def generated(nodes: int) -> list[object]:
    return ["--nodes", nodes, "--mean-degree", 10]


def cpu_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def show_heading(*cells: object) -> None:
    print()
    show_row(*cells)
    print("|---" * len(cells) + "|")


def show_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def finish(missed: Iterable[str]) -> NoReturn:
    """Exit with 1, naming the targets missed, if there are any."""
    sys.exit(f"missed: {misses}" if (misses := "; ".join(missed)) else 0)


def _folder(path: str) -> Path:
    if not Path(path).is_dir():
        raise argparse.ArgumentTypeError(f"{path} is not a folder")
    return Path(path).resolve()
