"""Carries out whatever trials of an experiment are still to do."""

import os
import secrets
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ldp_common.errors import InputError
from simulator.experiments.grid import Experiment, Trial, TrialKey
from simulator.experiments.rows import RESERVED
from simulator.experiments.sampling import sample_of, sample_sizes
from simulator.experiments.trial import Finished, Job, run_job
from simulator.experiments.trial_store import Outcomes, TrialStore, stored_nodes
from simulator.metrics import check_level, select_metrics
from simulator.parallel.cluster import Cluster, cluster_at
from simulator.parallel.workers import Failure, run_tasks
from simulator.runs.folder import Folder
from simulator.runs.input_graph import InputGraph, load_input_graph
from simulator.runs.options import check_whole
from simulator.runs.results import Scorer
from simulator.runs.synthesis import attributes_of, check_fits
from simulator.social import usable_mean_degree

type Stage = Callable[..., None]  # takes a description, and may take done and total
SEED_BITS = 53  # any reader of JSON keeps this many


@dataclass(frozen=True)
class FinishedExperiment:
    """`outcomes` has every trial in the folder, and the failures of this run."""

    store: TrialStore
    input_graph: InputGraph
    outcomes: Outcomes
    asked: int
    already_done: int


def run_experiment(
    experiment: Experiment,
    folder: Folder,
    stage: Stage,
    *,
    input_graph: InputGraph | None = None,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> FinishedExperiment:
    """`input_graph` is the true graph, or the one that a sweep samples, if it has been read."""
    check_whole("--workers", workers, 1)
    if scheduler is not None and workers is not None:
        raise InputError("--workers counts this machine's processes: give it or --scheduler")
    stage("Reading the graph")
    sampled = input_graph is not None or experiment.source.graph is not None
    whole = input_graph or _identifying_graph(experiment, folder, force)
    _check_hopeful(experiment, whole, sampled)
    store = TrialStore(folder, experiment, whole, force)
    experiment = replace(experiment, keep_graphs=store.manifest["settings"]["keep_graphs"])
    trials = [trial for size in experiment.sizes or [None] for trial in experiment.trials_at(size)]
    named = store.manifest["settings"]["methods"]  # one of these is not also a reference line
    trials = [t for t in trials if t.key.epsilon is not None or t.key.method not in named]
    to_do = [trial for trial in trials if not store.is_done(trial)]
    done, failures = len(trials) - len(to_do), {}

    stage("Starting the trials")
    try:
        with cluster_at(scheduler) if scheduler and to_do else nullcontext() as cluster:
            # A sweep's trials run one at a time, so that they do not disturb each other's times.
            place = cluster or workers or (1 if experiment.sizes else _usable_cores())
            for size in dict.fromkeys(trial.key.size for trial in to_do):
                part = [trial for trial in to_do if trial.key.size == size]
                graph = partial(_graph_at, experiment, whole, size, sampled)
                nodes = size or whole.graph.nodes
                with closing(_run_trials(experiment, part, nodes, graph, store, place)) as finished:
                    for trial, error in finished:
                        if error is not None:
                            failures[trial.key] = _failed(trial, nodes, store) | {"error": error}
                        done += 1
                        failed = f", {len(failures):,} failed" if failures else ""
                        stage(f"{done:,} of {len(trials):,} trials{failed}", done, len(trials))
    except KeyboardInterrupt as stop:
        if store.outcomes():
            stop.add_note(f"To resume, run it again with --out {folder.path} and no --force.")
        raise
    outcomes = _in_grid_order(store.outcomes() | failures, named)
    return FinishedExperiment(store, whole, outcomes, len(trials), len(trials) - len(to_do))


def sweep_of(options: Mapping[str, Any], whole: InputGraph | None) -> Experiment:
    """A sweep of samples of `whole`, or else of generated graphs."""
    defaults = {"sizes": sample_sizes(whole.graph.nodes)} if whole else {}
    if not (sweep := Experiment.of(defaults | dict(options))).sizes:
        raise InputError("a sweep needs at least one size")
    return sweep


def _run_trials(
    experiment: Experiment,
    trials: list[Trial],
    nodes: int,
    make_graph: Callable[[], InputGraph],
    store: TrialStore,
    place: int | Cluster,
) -> Generator[tuple[Trial, str | None]]:
    """Trials of one size, each with its error if it failed. Their graph lives no longer."""
    refusals = {trial: _refusal(trial, nodes) for trial in trials}
    yield from ((trial, refusal) for trial, refusal in refusals.items() if refusal)
    if all(refusals.values()):
        return
    scorer = Scorer(make_graph(), experiment.shared.selection)
    graph = scorer.input_graph.graph

    def jobs() -> Iterator[Job]:
        for trial in (trial for trial in trials if not refusals[trial]):
            before = store.find(trial.key) or {}
            seed = before.get("replay_seed", trial.settings.seed)
            edges = store.kept_edges(trial, graph)
            kept = None if edges is None else (edges, before["epsilon_edge"])
            seed = secrets.randbits(SEED_BITS) if seed is None else seed
            yield Job(trial, seed, experiment.keep_graphs, kept)

    store.begin()
    # A process holds on to memory that it has freed, so a sweep starts a new one each time.
    fresh = bool(experiment.sizes) or isinstance(place, Cluster)
    work = partial(run_job, scorer, warm_up=fresh)
    running: Generator[tuple[Job, Finished | Failure]] = (
        place.run_tasks(work, jobs())
        if isinstance(place, Cluster)
        else run_tasks(work, jobs(), place, fresh=fresh)
    )
    with closing(running):
        for job, outcome in running:
            if not isinstance(outcome, Failure):
                store.keep(job.trial, outcome)
            yield job.trial, outcome.reason if isinstance(outcome, Failure) else None


def _failed(trial: Trial, nodes: int, store: TrialStore) -> dict[str, Any]:
    """A stored trial keeps its figures when adding to it fails."""
    settings = trial.settings
    bare = {"settings": settings.as_json(), "trust": settings.algorithm.trust}
    return store.find(trial.key) or bare | {"original": {"nodes": nodes}}


def _in_grid_order(outcomes: Outcomes, methods: list[str]) -> Outcomes:
    def place(key: TrialKey) -> tuple[Any, ...]:
        method = methods.index(key.method) if key.method in methods else len(methods)
        cell = key.epsilon is None, key.epsilon or 0, method, key.method
        conditions = ((value is not None, value) for value in key.conditions)
        return key.size or 0, key.number, *cell, *conditions

    return {key: outcomes[key] for key in sorted(outcomes, key=place)}


def _identifying_graph(experiment: Experiment, folder: Folder, force: bool) -> InputGraph:
    """The experiment's whole graph, or the smallest that a generated sweep began with."""
    source = experiment.source
    if experiment.sizes and source.graph is None:
        source = replace(source, nodes=(not force and stored_nodes(folder)) or experiment.sizes[0])
    return load_input_graph(source, experiment.shared.seed)


def _graph_at(
    experiment: Experiment, whole: InputGraph, size: int | None, sampled: bool
) -> InputGraph:
    if size is None or size == whole.graph.nodes:
        return whole
    if sampled:
        return sample_of(whole, size, experiment.shared.seed)
    return load_input_graph(replace(experiment.source, nodes=size), experiment.shared.seed)


def _check_hopeful(experiment: Experiment, whole: InputGraph, sampled: bool) -> None:
    """Refuse an experiment in which no trial can run, or that would stop at its last size."""
    for plugin in select_metrics(experiment.shared.selection).plugins:
        if plugin.name in RESERVED:
            raise plugin.error(f"must be renamed, as results.csv has a column {plugin.name!r}")
    sizes = experiment.sizes or [whole.graph.nodes]
    if experiment.sizes and not sampled:
        usable_mean_degree(sizes[-1], experiment.source.mean_degree)
    elif sizes[-1] > whole.graph.nodes:
        raise InputError(
            f"{whole.name} has {whole.graph.nodes:,} nodes, too few for a sample of {sizes[-1]:,}; "
            "--project estimates the costs at larger sizes"
        )
    check_level(experiment.shared.selection, sizes[-1])
    asked = [t for t in replace(experiment, trials=1).trials_at(None) if t.key.epsilon is not None]
    for trial in asked:
        attributes_of(whole, trial.settings)
    if all(_refusal(trial, sizes[0]) for trial in asked):
        check_fits(asked[0].settings, sizes[0])


def _refusal(trial: Trial, nodes: int) -> str | None:
    try:
        check_fits(trial.settings, nodes)
    except InputError as error:
        return str(error)
    return None


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
