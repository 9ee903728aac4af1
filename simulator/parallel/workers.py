"""Runs tasks in other processes of this machine.

loky starts them without forking, which gRPC does not survive, and without importing the user's
script again. It can also send functions that were defined in a notebook.
"""

from __future__ import annotations

import itertools
import os
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil
from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from ldp_common.errors import LdpError

Task = TypeVar("Task")
Value = TypeVar("Value")

# loky replaces a worker whose memory has grown, as it does after a large trial. That is harmless.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while", module="loky")


@dataclass(frozen=True)
class Failure:
    reason: str


KILLED = Failure("its process was killed, perhaps for lack of memory")


def attempt(work: Callable[[Task], Value], task: Task) -> Value | Failure:
    try:
        return work(task)
    except LdpError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def run_tasks(
    work: Callable[[Task], Value], tasks: Iterable[Task], workers: int, *, fresh: bool = False
) -> Generator[tuple[Task, Value | Failure]]:
    """Each task with its outcome, as they finish. With `fresh`, each gets a new process."""
    # A pool loses all of its tasks when one worker is killed, so each worker is its own pool.
    waiting = iter(tasks)
    idle: list[ProcessPoolExecutor] = []
    busy: dict[Future[Any], tuple[ProcessPoolExecutor, Task]] = {}
    try:
        while True:
            for task in itertools.islice(waiting, workers - len(busy)):
                pool = idle.pop() if idle else _start_worker()
                busy[pool.submit(attempt, work, task)] = pool, task
            if not busy:
                return
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                pool, task = busy[future]
                killed = isinstance(future.exception(), TerminatedWorkerError)
                outcome = KILLED if killed else future.result()
                if fresh or isinstance(outcome, Failure):
                    pool.shutdown(kill_workers=True)
                else:
                    idle.append(pool)
                del busy[future]
                yield task, outcome
    finally:
        for pool in [*idle, *(pool for pool, _ in busy.values())]:
            pool.shutdown(kill_workers=True)


def _start_worker() -> ProcessPoolExecutor:
    """The worker inherits the ignoring of Ctrl-C, so only this process reports it."""
    pool = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),))
    if threading.current_thread() is threading.main_thread():
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            pool.submit(int)  # starts the process
        finally:
            signal.signal(signal.SIGINT, handler)
    return pool


def _follow(parent: int) -> None:
    """End this worker when its parent ends, however that happens."""

    def watch() -> None:
        psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
