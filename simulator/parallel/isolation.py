"""Runs one task in a process of its own, on behalf of a Dask worker.

A worker's threads share one clock and one heap, which would spoil a trial's time and memory.
It is also a daemon, which `multiprocessing` and loky forbid to have children.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from simulator.parallel.workers import KILLED, attempt


def run_isolated(work: bytes, task: bytes) -> Any:
    """The outcome of `work(task)`. Both come pickled, so the worker need not load them."""
    command, answer = [sys.executable, "-P", "-m", __name__], b""
    with (
        suppress(BrokenPipeError),  # the exit code tells of a dead process
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        assert process.stdin and process.stdout
        process.stdin.writelines([work, task])
        process.stdin.flush()
        answer = process.stdout.read()
        process.wait()
    return KILLED if process.wait() else pickle.loads(answer)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not mix with the answer
    work, task = pickle.load(sys.stdin.buffer), pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with answers:
        pickle.dump(attempt(work, task), answers)


def _end_with_parent() -> None:
    os.read(0, 1)  # returns only when the parent's end of the pipe closes
    os._exit(1)


if __name__ == "__main__":
    _serve()
