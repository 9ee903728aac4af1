"""Carries out whatever trials of an experiment are still to do."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import psutil

from ldp_client.errors import InputError
from simulator.experiments.grid import Experiment, Trial
from simulator.experiments.journal import Journal
from simulator.experiments.workers import Failure, run_tasks
from simulator.metrics import check_level
from simulator.runs.results import Assessor, Result
from simulator.runs.settings import Source
from simulator.runs.subject import Subject, load_subject
from simulator.runs.synthesis import check_fits, synthesise
from simulator.social import MAX_EDGES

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
    on_trial: Callable[[bool], None],
) -> Outcomes:
    """Every trial's outcome, in the grid's order.

    `first` is the subject at the first size. `on_trial` hears whether each trial succeeded.
    """
    _check_hopeful(experiment, first.graph.nodes)
    outcomes: Outcomes = {}
    for size in experiment.sizes or [None]:
        trials, nodes = experiment.trials_at(size), size or first.graph.nodes
        done: Outcomes = {}
        for trial in trials:
            if known := journal.find(trial) or _refusal(trial, nodes):
                done[trial] = known
                on_trial(not isinstance(known, Failure))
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
                    on_trial(not isinstance(outcome, Failure))
        outcomes |= {trial: done[trial] for trial in trials}
    return outcomes


def _check_hopeful(experiment: Experiment, fewest_nodes: int) -> None:
    """Refuse an experiment in which no trial can run, or that would stop at its last size."""
    asked = [trial for trial in experiment.trials_at(None) if not trial.reference]
    if all(_refusal(trial, fewest_nodes) for trial in asked):
        check_fits(asked[0].settings, fewest_nodes)
    if experiment.sizes:
        _check_largest(experiment)


def _check_largest(sweep: Experiment) -> None:
    nodes = sweep.sizes[-1]
    if nodes * (sweep.source.mean_degree or 1) / 2 > MAX_EDGES:
        raise InputError(f"{nodes:,} nodes would make a graph of over {MAX_EDGES:,} edges")
    if sweep.shared.metrics != "none":
        check_level(sweep.shared.metrics, nodes)


def _refusal(trial: Trial, nodes: int) -> Failure | None:
    try:
        check_fits(trial.settings, nodes)
    except InputError as error:
        return Failure(str(error))
    return None


def _run_trial(assessor: Assessor, trial: Trial) -> Result:
    graph, settings = assessor.subject.graph, trial.settings
    if trial.size is None:
        return assessor.assess(
            settings, synthesise(graph, settings, labels=assessor.subject.labels)
        )
    # What a first study loads and compiles would otherwise flatten the growth of time and memory.
    synthesise(load_subject(Source(nodes=WARM_UP_NODES), None).graph, settings)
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
