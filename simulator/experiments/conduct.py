"""Carries out whatever trials of an experiment are still to do."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import psutil

from simulator.experiments.grid import Experiment, Trial
from simulator.experiments.journal import Journal
from simulator.experiments.workers import Failure, run_tasks
from simulator.runs.results import Assessor, Result
from simulator.runs.subject import Subject, load_subject
from simulator.runs.synthesis import synthesise
from simulator.social import social_graph

Outcomes: TypeAlias = dict[Trial, Result | Failure]

MEMORY_SAMPLE_SECONDS = 0.005
WARM_UP_NODES = 200


def subject_at(experiment: Experiment, size: int | None) -> Subject:
    source = experiment.source if size is None else replace(experiment.source, nodes=size)
    return load_subject(source, experiment.shared.seed)


def conduct(
    experiment: Experiment,
    first: Subject,
    journal: Journal,
    workers: int,
    on_trial: Callable[[Trial], None] = lambda trial: None,
) -> Outcomes:
    """Every trial's outcome, in the grid's order. `first` is the subject at the first size."""
    outcomes: Outcomes = {}
    for size in experiment.sizes or [None]:
        trials = experiment.trials_at(size)
        done: Outcomes = {trial: result for trial in trials if (result := journal.find(trial))}
        for trial in done:
            on_trial(trial)
        if to_do := [trial for trial in trials if trial not in done]:
            subject = subject_at(experiment, size) if outcomes else first
            work = partial(_run_trial, Assessor(subject, experiment.shared.metrics))
            journal.begin()
            # A process holds on to memory that it has freed, so a sweep starts one each time.
            with closing(run_tasks(work, to_do, workers, fresh=size is not None)) as finished:
                for trial, outcome in finished:
                    if not isinstance(outcome, Failure):
                        journal.keep(trial, outcome)
                    done[trial] = outcome
                    on_trial(trial)
        outcomes |= {trial: done[trial] for trial in trials}
    return outcomes


def _run_trial(assessor: Assessor, trial: Trial) -> Result:
    graph, settings = assessor.subject.graph, trial.settings
    if trial.size is None:
        return assessor.assess(settings, synthesise(graph, settings))
    # What a first study loads and compiles would otherwise flatten the growth of time and memory.
    synthesise(social_graph(WARM_UP_NODES, 0), settings)
    with _resident_sizes() as sizes:
        synthesis = synthesise(graph, settings)
    return assessor.assess(settings, synthesis) | {"memory_bytes": max(sizes) - sizes[0]}


@contextmanager
def _resident_sizes() -> Iterator[list[int]]:
    """This process's memory, sampled from the start of the block to its end."""
    process, finished = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def sample() -> None:
        while not finished.wait(MEMORY_SAMPLE_SECONDS):
            sizes.append(process.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield sizes
    finally:
        finished.set()
        sampler.join()
        sizes.append(process.memory_info().rss)
