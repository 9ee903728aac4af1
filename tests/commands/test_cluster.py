import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from ldp_common.errors import LdpError
from simulator.parallel import cluster
from simulator.parallel.cluster import cluster_at
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import run_method
from simulator.social import social_graph
from simulator.versions import versions
from tests.commands.helpers import files_in, rows_in
from tests.commands.in_process import studies_in_process, without_report  # noqa: F401

distributed = pytest.importorskip("distributed")

COMPARE = "compare --nodes 300 --methods rr --epsilon 1 --trials 2 --seed 1 --metrics none"
COMPARE += " --no-references"


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def dask():
    with local_cluster(2) as running:
        yield running


def kill_a_busy_worker(dask):
    workers = [psutil.Process(nanny.pid) for nanny in dask.workers.values()]
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        for worker in workers:
            if any("isolation" in child.cmdline()[-1] for child in worker.children()):
                worker.kill()
                return worker
        time.sleep(0.02)
    return None


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(cli, dask, no_report):
    # The workers are in another folder, so the plug-ins must travel with the trials.
    Path("idea.py").write_text("from ldp_server.protocols.rr import step")
    Path("mine.py").write_text("def score(original, synthetic): return len(synthetic.edges)")
    line = f"{COMPARE} --methods idea.py --metrics mine.py"
    with ThreadPoolExecutor(1) as thread:
        killed = thread.submit(kill_a_busy_worker, dask)
        done = cli(f"{line} --scheduler {dask.scheduler_address} --out there")
    assert not killed.result().is_running()
    assert done.status == cli(f"{line} --workers 1 --out here").status == 0
    here, there = (
        [row | {"synthesis_cpu_seconds": None} for row in rows_in(Path(folder, "results.csv"))]
        for folder in ("here", "there")
    )
    assert here == there
    assert len({row["mine"] for row in there}) == 2


def test_a_sharded_fleet_gives_the_local_graph_though_a_worker_is_killed_mid_study(dask):
    graph, killed = InputGraph("", social_graph(300, 1)), []
    settings = RunOptions("ldpgen", seed=1, dropout=0.1, liars=0.1)

    def on_progress(engine):
        if not killed and engine.rounds[0].batches:
            killed.append(kill_a_busy_worker(dask))

    with cluster_at(dask.scheduler_address) as there:
        sharded = run_method(graph, settings, on_progress, cluster=there)
    local = run_method(graph, settings)
    assert not killed[0].is_running()
    assert sharded.release.edges.tolist() == local.release.edges.tolist()
    assert sharded.figures["per_round"] == local.figures["per_round"]


@pytest.mark.parametrize(
    ("option", "cause"), [("--method tmf", "no clients"), ("--transport memory", "over gRPC")]
)
def test_a_run_that_cannot_be_sharded_is_refused(cli, option, cause):
    assert cause in cli(f"run {option} --scheduler none://unused").err


def test_a_task_may_print_fail_or_kill_its_process(dask):
    tasks = ["print('noise', flush=True)", "1 / 0", "__import__('os')._exit(9)"]
    with cluster_at(dask.scheduler_address) as there:
        outcomes = dict(there.run_tasks(eval, tasks))
    prints, crashes, dies = map(outcomes.get, tasks)
    assert prints is None
    assert "ZeroDivisionError" in crashes.reason
    assert "killed" in dies.reason


def test_a_worker_with_other_versions_is_refused(dask, monkeypatch):
    monkeypatch.setitem(versions(), "numpy", "0.1")
    with (
        pytest.raises(LdpError, match=r"has numpy .*, not 0\.1"),
        cluster_at(dask.scheduler_address),
    ):
        pass


def test_a_cluster_that_cannot_work_replaces_nothing(cli, comparison, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
    before, line = files_in(comparison[0]), f"{COMPARE} --force --out {comparison[0]} --scheduler"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "can be reached" in cli(line, f"tcp://127.0.0.1:{deaf.getsockname()[1]}").err
    with local_cluster(0) as empty:
        assert "no workers" in cli(line, empty.scheduler_address).err
    assert files_in(comparison[0]) == before
