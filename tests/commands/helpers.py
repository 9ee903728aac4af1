import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

LDP_SIM = [sys.executable, "-m", "simulator.cli"]


def result_in(folder):
    return json.loads(Path(folder, "result.json").read_text(encoding="utf-8"))


def rows_in(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def files_in(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def interrupt(arguments, when):
    """Start `ldp-sim` and, once `when(process)` holds, press Ctrl-C as a terminal does."""
    with subprocess.Popen(
        [*LDP_SIM, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while process.poll() is None and not when(process):
                time.sleep(0.01)
            os.killpg(process.pid, signal.SIGINT)
            # The pipe closes only when every worker has ended too.
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    return process.returncode, errors
