"""Carries out whatever trials of an experiment are still to do."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ldp_common.errors import InputError
from simulator.experiments.grid import Experiment, Trial
from simulator.experiments.sampling import sample_of
from simulator.experiments.trial import run_first_trial, run_trial
from simulator.experiments.trial_store import TrialStore
from simulator.metrics import check_level
from simulator.parallel.cluster import Cluster
from simulator.parallel.workers import Failure, run_tasks
from simulator.runs.input_graph import InputGraph, load_input_graph
from simulator.runs.results import Result, Scorer
from simulator.runs.synthesis import check_fits
from simulator.social import usable_mean_degree

Outcomes: TypeAlias = dict[Trial, Result | Failure]


def first_subject(experiment: Experiment) -> InputGraph:
    """What identifies the experiment: its whole graph, or the smallest of its generated ones."""
    source = experiment.source
    if experiment.sizes and source.graph is None:
        source = replace(source, nodes=experiment.sizes[0])
    return load_input_graph(source, experiment.shared.seed)


def run_experiment(
    experiment: Experiment,
    first: InputGraph,
    trial_store: TrialStore,
    workers: int | Cluster,
    on_trial: Callable[[bool], None],
) -> Outcomes:
    """Every trial's outcome, in the grid's order.

    `first` is from `first_subject`. `on_trial` hears whether each trial succeeded.
    """
    _check_hopeful(experiment, first)
    outcomes: Outcomes = {}
    for size in experiment.sizes or [None]:
        trials, nodes = experiment.trials_at(size), size or first.graph.nodes
        done: Outcomes = {}
        for trial in trials:
            if known := trial_store.find(trial) or _refusal(trial, nodes):
                done[trial] = known
                on_trial(not isinstance(known, Failure))
        if to_do := [trial for trial in trials if trial not in done]:
            with closing(_run_trials(experiment, first, to_do, trial_store, workers)) as finished:
                for trial, outcome in finished:
                    if not isinstance(outcome, Failure):
                        trial_store.keep(trial, outcome)
                    done[trial] = outcome
                    on_trial(not isinstance(outcome, Failure))
        outcomes |= {trial: done[trial] for trial in trials}
    return outcomes


def _run_trials(
    experiment: Experiment,
    first: InputGraph,
    trials: list[Trial],
    trial_store: TrialStore,
    workers: int | Cluster,
) -> Generator[tuple[Trial, Result | Failure]]:
    """Trials of one size. Their graph lives no longer than they do."""
    size = trials[0].size
    scorer = Scorer(_subject_at(experiment, first, size), experiment.shared.metrics)
    trial_store.begin()
    if isinstance(workers, Cluster):
        return workers.run_tasks(partial(run_first_trial, scorer), trials)
    if size is None:
        return run_tasks(partial(run_trial, scorer), trials, workers)
    # A process holds on to memory that it has freed, so a sweep starts one each time.
    return run_tasks(partial(run_first_trial, scorer), trials, workers, fresh=True)


def _subject_at(experiment: Experiment, first: InputGraph, size: int | None) -> InputGraph:
    if size is None or size == first.graph.nodes:
        return first
    if experiment.source.graph is None:
        return load_input_graph(replace(experiment.source, nodes=size), experiment.shared.seed)
    return sample_of(first, size, experiment.shared.seed)


def _check_hopeful(experiment: Experiment, first: InputGraph) -> None:
    """Refuse an experiment in which no trial can run, or that would stop at its last size."""
    if experiment.sizes:
        _check_largest(experiment, first)
    fewest_nodes = min(experiment.sizes, default=first.graph.nodes)
    asked = [trial for trial in experiment.trials_at(None) if not trial.reference]
    if all(_refusal(trial, fewest_nodes) for trial in asked):
        check_fits(asked[0].settings, fewest_nodes)


def _check_largest(sweep: Experiment, first: InputGraph) -> None:
    nodes = sweep.sizes[-1]
    if sweep.source.graph is None:
        usable_mean_degree(nodes, sweep.source.mean_degree)
    elif nodes > first.graph.nodes:
        raise InputError(
            f"{first.name} has {first.graph.nodes:,} nodes, too few for a sample of {nodes:,}; "
            "--project estimates the costs at larger sizes"
        )
    if sweep.shared.metrics != "none":
        check_level(sweep.shared.metrics, nodes)


def _refusal(trial: Trial, nodes: int) -> Failure | None:
    try:
        check_fits(trial.settings, nodes)
    except InputError as error:
        return Failure(str(error))
    return None
