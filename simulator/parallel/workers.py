"""Runs tasks in other processes of this machine.

loky starts them without forking, which gRPC does not survive, and without importing the user's
script again. It can also send functions that were defined in a notebook.
"""

import itertools
import os
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import psutil
from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from ldp_common.errors import LdpError

# loky replaces a worker whose memory has grown, as it does after a large trial. That is harmless.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while", module="loky")


@dataclass(frozen=True)
class Failure:
    reason: str


KILLED = Failure("its process was killed, perhaps for lack of memory")


def attempt[Task, Value](work: Callable[[Task], Value], task: Task) -> Value | Failure:
    try:
        return work(task)
    except LdpError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def run_tasks[Task, Value](
    work: Callable[[Task], Value], tasks: Iterable[Task], workers: int, *, fresh: bool = False
) -> Generator[tuple[Task, Value | Failure]]:
    """Each task with its outcome, as they finish. With `fresh`, each gets a new process."""
    # A pool loses all of its tasks when one worker is killed, so each worker is its own pool.
    waiting = iter(tasks)
    idle: list[ProcessPoolExecutor] = []
    busy: dict[Future[Any], tuple[ProcessPoolExecutor, Task]] = {}
    finished: SimpleQueue[Future[Any]] = SimpleQueue()  # unlike `wait`, safe to interrupt
    other_threads = threading.enumerate()
    try:
        while True:
            for task in itertools.islice(waiting, workers - len(busy)):
                with _deferring_ctrl_c():
                    pool = idle.pop() if idle else _start_worker()
                    future = pool.submit(attempt, work, task)
                    busy[future] = pool, task
                    future.add_done_callback(finished.put)
            if not busy:
                return
            future = finished.get()
            with _deferring_ctrl_c():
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
        with _deferring_ctrl_c():
            for pool in [*idle, *(pool for pool, _ in busy.values())]:
                pool.shutdown(kill_workers=True)
            # These free a pool's semaphores. If the exit cuts one short, loky warns of a leak.
            for thread in threading.enumerate():
                if thread.name == "QueueFeederThread" and thread not in other_threads:
                    thread.join(timeout=1)


@contextmanager
def _handling_ctrl_c(handler: Callable[..., object] | signal.Handlers) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """Cut short, a call to a pool leaves a lock held or a task half sent, and the exit hangs."""
    presses: list[object] = []
    with _handling_ctrl_c(lambda *press: presses.append(press)):
        yield
    if presses:
        signal.raise_signal(signal.SIGINT)


def _start_worker() -> ProcessPoolExecutor:
    """The worker inherits the ignoring of Ctrl-C, so only this process reports it."""
    pool = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),))
    with _handling_ctrl_c(signal.SIG_IGN):
        pool.submit(int)  # starts the process
    return pool


def _follow(parent: int) -> None:
    """End this worker when its parent ends, however that happens."""

    def watch() -> None:
        psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
