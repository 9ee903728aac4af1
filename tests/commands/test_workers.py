import os
import subprocess
import sys

import psutil
import pytest

from ldp_common.errors import InputError
from simulator.parallel.workers import Failure, run_tasks


def work(task):
    if task == "dies":
        os._exit(9)
    if task == "refuses":
        raise InputError("too large")
    return 1 / 0 if task == "crashes" else os.getpid()


def test_a_task_that_fails_or_kills_its_process_loses_no_other():
    outcomes = dict(run_tasks(work, [1, "dies", 2, "refuses", "crashes", 3], workers=2))
    assert outcomes.pop("refuses") == Failure("too large")
    assert outcomes.pop("crashes") == Failure("ZeroDivisionError: division by zero")
    assert "killed" in outcomes.pop("dies").reason
    assert sorted(outcomes) == [1, 2, 3]
    assert all(isinstance(pid, int) and pid != os.getpid() for pid in outcomes.values())
    assert not any(map(psutil.pid_exists, outcomes.values()))


def test_processes_are_reused_unless_fresh_ones_are_asked_for():
    assert len({pid for _, pid in run_tasks(work, range(3), workers=1)}) == 1
    assert len({pid for _, pid in run_tasks(work, range(2), workers=1, fresh=True)}) == 2


def test_a_busy_worker_ends_when_its_parent_is_killed():
    task = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    script = f"from simulator.parallel.workers import *; list(run_tasks(exec, [{task!r}], 1))"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        parent.wait()
        parent.communicate(timeout=60)  # the pipe closes only when the worker has ended
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


# Presses Ctrl-C at the named call or return, once a worker is running.
INTERRUPTED = """
import signal, sys
from contextlib import closing
from simulator.parallel.workers import run_tasks

def press(frame, event, _):
    if f"{event} {frame.f_code.co_qualname}" == sys.argv[1]:
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with closing(run_tasks(abs, range(3), 1)) as outcomes:
        next(outcomes)
        sys.setprofile(press)
        list(outcomes)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("moment", ["call Queue.put", "return Condition.__enter__"])
def test_ctrl_c_inside_a_call_to_a_pool_still_ends_the_process(moment):
    line = [sys.executable, "-c", INTERRUPTED, moment]
    done = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, "")
