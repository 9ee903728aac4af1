"""Runs tasks on a Dask cluster. Its scheduler and workers receive all that the work holds."""

import logging
import pickle
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ldp_common.errors import InputError, LdpError
from simulator.parallel.isolation import run_isolated
from simulator.parallel.workers import Failure
from simulator.versions import versions

if TYPE_CHECKING:
    from distributed import Client, Future

PATIENCE_SECONDS = 20  # for the scheduler to answer, and again for its first worker


@dataclass(frozen=True)
class Cluster:
    client: Client

    def run_tasks[Task, Value](
        self, work: Callable[[Task], Value], tasks: Iterable[Task]
    ) -> Generator[tuple[Task, Value | Failure]]:
        """Each task with its outcome, as they finish. Each gets a process of its own."""
        from distributed import as_completed

        sent = self._submit(bytes, pickle.dumps(work))
        waiting = {self._submit(run_isolated, sent, pickle.dumps(task)): task for task in tasks}
        for future in as_completed(waiting, loop=self.client.loop):
            yield waiting.pop(future), outcome_of(future)

    def start_together[Task](
        self, work: Callable[[Task], Any], tasks: Sequence[Task], places: Sequence[str]
    ) -> list[Future[Any]]:
        """Start tasks that wait for one another, each in its place for as long as that lives."""
        sent = self._submit(bytes, pickle.dumps(work))
        return [
            self._submit(
                _run_unqueued, sent, pickle.dumps(task), workers=place, allow_other_workers=True
            )
            for task, place in zip(tasks, places, strict=False)
        ]

    def places(self) -> list[str]:
        """Each worker's address, once for each of its threads."""
        if not (threads := self.client.nthreads()):
            raise LdpError("the cluster has lost all of its workers")
        return [worker for worker, count in threads.items() for _ in range(count)]

    @property
    def own_host(self) -> str:
        """This machine's address on the network that leads to the scheduler."""
        if (stream := self.client.scheduler_comm) is None or stream.comm is None:
            raise LdpError("the cluster's scheduler has gone")
        address = stream.comm.local_address
        return address.partition("://")[2].rpartition(":")[0]

    def _submit(self, call: Callable[..., Any], *arguments: Any, **placing: Any) -> Future[Any]:
        # Data travels in tasks, which the scheduler keeps. Scattered data dies with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(call, *arguments, pure=False, **placing)


def outcome_of(future: Future[Any]) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return Failure("every worker that took it died, perhaps for lack of memory")
    except Exception as error:
        raise LdpError(f"the cluster stopped working ({type(error).__name__})") from error


def _run_unqueued(work: bytes, task: bytes) -> Any:
    """Frees its thread's slot, or a dead worker's task could queue behind one that awaits it."""
    from distributed import secede

    secede()
    return run_isolated(work, task)


@contextmanager
def cluster_at(address: str) -> Iterator[Cluster]:
    """Leaving it withdraws the tasks that have not started."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: in ldpgraph's folder, pip install '.[cluster]'"
        ) from None
    # Dask logs a traceback for a lost scheduler, which is reported here in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler can be reached at {address!r}: {error}") from None
    with client:
        _check_workers(client)
        yield Cluster(client)


def _check_workers(client: Client) -> None:
    """Other versions could give other results from the same seed."""
    try:
        client.wait_for_workers(1, PATIENCE_SECONDS)
    except TimeoutError:
        raise InputError("the cluster has no workers; start some with `dask worker`") from None
    try:
        found = client.run(versions)
    except ImportError as error:
        raise InputError(f"a worker lacks ldpgraph or a package that it needs: {error}") from None
    for worker, theirs in found.items():
        for name, ours in versions().items():
            if name != "python" and theirs.get(name) != ours:
                raise InputError(f"worker {worker} has {name} {theirs.get(name)}, not {ours}")
