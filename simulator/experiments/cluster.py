"""Runs tasks on a Dask cluster. Its scheduler and workers receive all that the work holds."""

from __future__ import annotations

import logging
import pickle
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ldp_client.errors import InputError, LdpError
from simulator.experiments.isolation import run_isolated
from simulator.experiments.workers import Failure, Task, Value
from simulator.runs.results import versions

if TYPE_CHECKING:
    from distributed import Client

PATIENCE_SECONDS = 20  # for the scheduler to answer, and again for its first worker


@dataclass(frozen=True)
class Cluster:
    client: Client

    def run_tasks(
        self, work: Callable[[Task], Value], tasks: Iterable[Task]
    ) -> Generator[tuple[Task, Value | Failure]]:
        """Each task with its outcome, as they finish. Each gets a process of its own."""
        from distributed import KilledWorker, as_completed

        # Scattered data dies with the worker that holds it. The scheduler can run a task again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = self.client.submit(bytes, pickle.dumps(work), pure=False)
        waiting = {
            self.client.submit(run_isolated, sent, pickle.dumps(task), pure=False): task
            for task in tasks
        }
        for future in as_completed(waiting, loop=self.client.loop):
            task = waiting.pop(future)
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = Failure("every worker that took it died, perhaps for lack of memory")
            except Exception as error:
                raise LdpError(
                    f"the cluster stopped working ({type(error).__name__}); finished trials are "
                    "kept, so run this again with the same --out and no --force"
                ) from error
            yield task, outcome


@contextmanager
def cluster_at(address: str) -> Iterator[Cluster]:
    """Leaving it withdraws the tasks that have not started."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'ldpgraph[cluster]'") from None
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
