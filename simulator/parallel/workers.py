"""Runs tasks in spawned processes.

The standard pools will not do: when one worker is killed, as for using too much memory, one
loses every task and the other waits for ever.
"""

from __future__ import annotations

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar, cast

from ldp_common.errors import LdpError

Task = TypeVar("Task")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Failure:
    reason: str

    @classmethod
    def of_exit(cls, code: int | None) -> Failure:
        return cls(f"its process ended with code {code}, perhaps for lack of memory")


def run_tasks(
    work: Callable[[Task], Value], tasks: Iterable[Task], workers: int, *, fresh: bool = False
) -> Generator[tuple[Task, Value | Failure]]:
    """Each task with its outcome, as they finish. Call it from the main thread.

    `work` is pickled once for each process. With `fresh`, each task gets a process of its own.
    """
    waiting = deque(tasks)
    idle: list[_Worker] = []
    busy: dict[Connection, tuple[_Worker, Task]] = {}
    try:
        while waiting or busy:
            while len(idle) < min(len(waiting), workers - len(busy)):
                idle.append(_Worker())
            while waiting and idle:
                worker, task = idle.pop(), waiting.popleft()
                busy[worker.pipe] = worker, task
                worker.give(work, task)
            for pipe in cast(list[Connection], wait(list(busy))):
                worker, task = busy[pipe]
                outcome = worker.outcome()
                del busy[pipe]
                if fresh or isinstance(outcome, Failure):
                    worker.stop()
                else:
                    idle.append(worker)
                yield task, outcome
    finally:
        for worker in [*idle, *(worker for worker, _ in busy.values())]:
            worker.stop()


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end,))
        self.briefed = False
        # The child inherits this, so Ctrl-C reaches only the parent, which then stops it.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        far_end.close()

    def give(self, work: Callable[[Any], Any], task: Any) -> None:
        with suppress(ConnectionError):  # `outcome` reports a dead process
            if not self.briefed:
                self.pipe.send(work)
                self.briefed = True
            self.pipe.send(task)

    def outcome(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            return Failure.of_exit(self.process.exitcode)

    def stop(self) -> None:
        self.process.terminate()
        self.process.join()
        self.pipe.close()


def _serve(pipe: Connection) -> None:
    with suppress(EOFError, ConnectionError):  # the parent is gone
        work = pipe.recv()
        while True:
            pipe.send(attempt(work, pipe.recv()))


def attempt(work: Callable[[Task], Value], task: Task) -> Value | Failure:
    try:
        return work(task)
    except LdpError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")
