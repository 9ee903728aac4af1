"""`ldp-sim compare` and `ldp-sim sweep` from Python, with results that a notebook displays."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from ldp_common.errors import InputError, LdpError
from ldpgraph.graphs import as_input_graph
from ldpgraph.studies import split_options
from simulator.experiments.config import comparison_options, sweep_options
from simulator.experiments.findings import summary_of
from simulator.experiments.grid import Experiment, as_list
from simulator.experiments.rows import Row
from simulator.experiments.runner import Stage, run_experiment, sweep_of
from simulator.methods import MethodSpec
from simulator.report.exports import table_as_latex
from simulator.report.write_up import WriteUp, check_projection
from simulator.runs.folder import Folder
from simulator.runs.input_graph import InputGraph
lazy from simulator.report.page import render


class ExperimentResult:
    """What an experiment found. All of it is computed from the true graph, and none is private.

    `trials` and `references` have one dict a trial, as in `results.csv` and `references.csv`.
    `summary` has one for each cell of the grid, with means and the ends of 95% intervals.
    """

    def __init__(self, write_up: WriteUp) -> None:
        self._write_up = write_up
        self.trials: list[Row] = write_up.trials
        self.references: list[Row] = write_up.references
        self.summary: list[Row] = summary_of(write_up.rows)

    @property
    def figures(self) -> dict[str, Figure]:
        """The report's charts by name. They are drawn when first asked for."""
        return {chart.name: chart.figure for chart in self._write_up.page.charts}

    @property
    def latex(self) -> dict[str, str]:
        """The report's tables by name."""
        return {table.name: table_as_latex(table) for table in self._write_up.page.tables}

    def __repr__(self) -> str:
        sentences = [*self._write_up.answer, *self._write_up.warnings]
        return "\n".join([f"{len(self.trials):,} trials.", *sentences])

    def _repr_html_(self) -> str:
        write_up = self._write_up
        return render(
            "notebook.html",
            answer=[*write_up.answer, *write_up.warnings],
            tables=write_up.leading_tables,
            charts=next((s.drawn for s in write_up.page.sections if s.drawn), []),
        )


def compare(
    graph: Any,
    methods: Sequence[MethodSpec] | None = None,
    epsilon: float | Iterable[float] | None = None,
    trials: int | None = None,
    *,
    preset: str | None = None,
    references: bool | None = None,
    **options: Any,
) -> ExperimentResult:
    """Run each method at each epsilon on one graph, as `ldp-sim compare` does.

    `options` are those of `simulate`, and `out`, `force`, `keep_graphs`, `workers`, `scheduler`
    and `progress`. With `out`, that folder gets the command's files, and can resume and grow.
    """
    grid = {"methods": methods, "epsilon": epsilon, "trials": trials}
    call = _Call(graph, options, grid | {"preset": preset, "references": references})
    rich = call.input_graph is not None and call.input_graph.has_attributes
    return call.run(Experiment.of(comparison_options(call.given, call.stored, rich)))


def sweep(
    graph: Any = None,
    methods: Sequence[MethodSpec] | None = None,
    epsilon: float | Iterable[float] | None = None,
    trials: int | None = None,
    *,
    nodes: Iterable[int] | None = None,
    mean_degree: float | None = None,
    project: int | Iterable[int] = (),
    **options: Any,
) -> ExperimentResult:
    """Measure utility and cost at each size in `nodes`, as `ldp-sim sweep` does.

    The graphs are samples of `graph`, or else generated. `options` are those of `compare`, and
    `dropout`, `liars`, `attack`, `wake_every`, `missed_wakes` and `one_sided` may be lists.
    """
    grid = {"methods": methods, "epsilon": epsilon, "trials": trials}
    call = _Call(graph, options, grid | {"sizes": nodes, "mean_degree": mean_degree})
    experiment = sweep_of(sweep_options(call.given, call.stored), call.input_graph)
    check_projection(experiment.sizes, beyond := as_list(project))
    return call.run(experiment, beyond)


class _Call:
    """One call's arguments, sorted into the graph, the experiment and where it runs."""

    def __init__(self, graph: Any, options: dict[str, Any], grid: dict[str, Any]) -> None:
        out, self.progress = options.pop("out", None), options.pop("progress", True)
        grid |= {"keep_graphs": options.pop("keep_graphs", None)}
        self.placing = {
            n: options.pop(n) for n in ("force", "workers", "scheduler") if n in options
        }
        if "method" in options:
            raise InputError("an experiment takes methods=[...], not method")
        if grid["keep_graphs"] and out is None:
            raise InputError("keep_graphs needs out, the folder to keep them in")
        reading, running = split_options(options)
        self.out = None if out is None else Folder(Path(out))
        self.stored = self.out.path if self.out and not self.placing.get("force") else None
        self.given = {name: value for name, value in (running | grid).items() if value is not None}
        self.input_graph: InputGraph | None = None
        if graph is not None:
            self.input_graph = as_input_graph(graph, **reading)
            self.given["graph"] = self.input_graph.name
        elif reading:
            raise InputError(f"{next(iter(reading))} describes a graph, and none was given")

    def run(self, experiment: Experiment, project: Sequence[int] = ()) -> ExperimentResult:
        with tempfile.TemporaryDirectory() as scratch, _progress(self.progress) as stage:
            folder = self.out or Folder(Path(scratch))
            finished = run_experiment(
                experiment, folder, stage, input_graph=self.input_graph, **self.placing
            )
        write_up = WriteUp(finished, project)
        if self.out:
            write_up.write()
        if all(row["status"] == "failed" for row in write_up.trials):
            raise LdpError(f"every trial failed: {write_up.trials[0]['error']}")
        return ExperimentResult(write_up)


@contextmanager
def _progress(shown: bool) -> Iterator[Stage]:
    """One line that rewrites itself, which a notebook and a terminal both understand."""

    def stage(what: str, *counts: int) -> None:
        if shown:
            print(f"\r{what:<40}", end="", file=sys.stderr, flush=True)

    try:
        yield stage
    finally:
        print(end="\n" * shown, file=sys.stderr)
