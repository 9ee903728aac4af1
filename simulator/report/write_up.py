"""A finished experiment as sentences, tables and files. The commands and the Python API use it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ldp_common.errors import InputError
from simulator.experiments.findings import summary_of
from simulator.experiments.rows import Row, rows_of
from simulator.experiments.runner import FinishedExperiment
from simulator.report import comparison_tables, sweep_tables
from simulator.report.columns import marked
from simulator.report.exports import rows_as_csv, table_as_csv, table_as_latex
from simulator.report.tables import Table
lazy from simulator.report import page, pages
lazy from simulator.report.page import Page, write_figures, write_report

DEFAULT_PROJECTION = 1_000_000
MAX_PROJECTED_NODES = 10**10
FIGURE_SUFFIXES = ("svg", "pdf")


def check_projection(sizes: Sequence[int], beyond: Sequence[int]) -> None:
    if beyond and len(sizes) < 2:
        raise InputError("--project needs two measured sizes or more, to fit the growth")
    if not all(sizes[-1] < nodes <= MAX_PROJECTED_NODES for nodes in beyond):
        raise InputError(
            f"--project takes sizes above the largest measured one, {sizes[-1]:,}, "
            f"and up to {MAX_PROJECTED_NODES:,}"
        )


class WriteUp:
    """`project` holds a sweep's sizes to project to. With `draw`, the true graph is drawn."""

    def __init__(
        self, finished: FinishedExperiment, project: Sequence[int] = (), draw: bool = False
    ) -> None:
        self.finished, self.manifest = finished, finished.store.manifest
        self.rows = rows_of(finished.outcomes, self.manifest["original"]["name"])
        self._shown, self._sizes = marked(self.rows), self.manifest["settings"]["sizes"]
        beyond = sorted(set(project or [DEFAULT_PROJECTION]))
        self._beyond = [nodes for nodes in beyond if nodes > max(self._sizes, default=0)]
        self._draw, self._redraw = draw, draw or bool(project)

    @property
    def trials(self) -> list[Row]:
        return [row for row in self.rows if row["epsilon"] is not None]

    @property
    def references(self) -> list[Row]:
        return [row for row in self.rows if row["epsilon"] is None]

    @property
    def answer(self) -> list[str]:
        if self._sizes:
            return sweep_tables.sweep_answer(self._shown, self._beyond)
        return comparison_tables.comparison_answer(self._shown)

    @property
    def warnings(self) -> list[str]:
        results = self.finished.outcomes.values()
        made_by = {json.dumps(r["versions"] | {"python": ""}) for r in results if "versions" in r}
        mixed = (
            "The trials were not all run by the same versions of ldpgraph and its libraries. "
            "Each file in trials/ names its own; --force runs them all again."
        )
        return comparison_tables.warnings(self._shown) + [mixed] * (len(made_by) > 1)

    @property
    def leading_tables(self) -> list[Table]:
        """What a terminal or a notebook shows."""
        rows = self._shown
        if not self._sizes:
            makers = comparison_tables.verdict_table, comparison_tables.utility_table
            return [make(rows) for make in (*makers, comparison_tables.cost_table)]
        tables = []
        for epsilon in comparison_tables.epsilons_of(rows):
            part = [row for row in rows if row["epsilon"] == epsilon]
            mild = sweep_tables.mildest(part)
            tables += [sweep_tables.utility_table(mild), sweep_tables.resource_table(mild)]
            tables += [sweep_tables.projection_table(mild, self._beyond)]
            tables += [sweep_tables.link_table(mild), sweep_tables.condition_table(part)]
        return tables

    @cached_property
    def page(self) -> Page:
        data = self.manifest, self.finished.outcomes, self._shown
        if self._sizes:
            made = page.built(lambda: pages.sweep_page(*data, self._beyond))
        else:
            drawn = {"original": self.finished.input_graph.graph.edges} if self._draw else {}
            made = page.built(lambda: pages.comparison_page(*data, drawn))
        return replace(made, warnings=self.warnings)

    def write(self, figures: str | None = None) -> None:
        """Write the files that are missing or out of date. Reference lines have their own."""
        store = self.finished.store
        changed = self.finished.already_done < self.finished.asked
        texts = {"results.csv": self.trials, "references.csv": self.references}
        texts |= {"summary.csv": summary_of(self.rows)}
        with store.folder.staging() as scratch:
            for name, rows in texts.items():
                if rows and (changed or store.outdates(name)):
                    (scratch / name).write_bytes(rows_as_csv(rows).encode())
        stale = changed or store.outdates("report.html") or store.outdates("tables")
        if stale or figures or self._redraw:
            self._write_report(figures)

    def _write_report(self, figures: str | None) -> None:
        folder = self.finished.store.folder
        with folder.staging() as scratch:
            write_report(scratch, lambda: self.page)
            for suffix in FIGURE_SUFFIXES:  # those already there must not be left out of date
                if suffix == figures or any(folder.path.glob(f"figures/ldp-*.{suffix}")):
                    write_figures(scratch, self.page, suffix)
            (tables := scratch / "tables").mkdir()
            for table in self.page.tables:
                (tables / f"{table.stem}.csv").write_bytes(table_as_csv(table).encode())
                (tables / f"{table.stem}.tex").write_bytes(table_as_latex(table).encode())
