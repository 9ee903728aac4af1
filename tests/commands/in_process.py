import pytest

from simulator.experiments import runner
from simulator.parallel.workers import attempt


@pytest.fixture(name="studies")
def studies_in_process(monkeypatch):
    """Runs trials in this process, which is quicker, and lists the studies that were run."""
    ran = []

    def run_tasks(work, jobs, workers, fresh):
        for job in jobs:
            if job.kept is None:
                ran.append((job.trial.key.method, job.trial.key.epsilon, job.trial.key.number))
            yield job, attempt(work, job)

    monkeypatch.setattr(runner, "run_tasks", run_tasks)
    return ran


@pytest.fixture(name="no_report")
def without_report(monkeypatch):
    monkeypatch.setattr("simulator.report.write_up.WriteUp._write_report", lambda *_: None)
