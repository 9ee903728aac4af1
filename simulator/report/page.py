"""One HTML file that holds everything it shows, and runs no script."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import matplotlib.style

from simulator.report.charts import STYLE, Chart, legend_of
from simulator.report.tables import Table


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart | None] = ()

    @property
    def drawn(self) -> list[Chart]:
        return [chart for chart in self.charts if chart is not None]

    @property
    def filled(self) -> list[Table]:
        return [table for table in self.tables if table.rows]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    answer: Sequence[str]
    warnings: Sequence[str]
    sections: Sequence[Section]


def write_report(folder: Path, build: Callable[[], Page], figures: str | None = None) -> None:
    """Write `report.html` and, if `figures` is "svg" or "pdf", each chart under `figures/`."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("simulator.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Charts read the style as they are built, and the user's own must not leak in.
    with matplotlib.style.context(STYLE, after_reset=True):
        page = build()
        sections = [section for section in page.sections if section.drawn or section.filled]
        charts = [chart for section in sections for chart in section.drawn]
        draws_truth = any(chart.name == "drawing" for chart in charts)
        html = templates.get_template("report.html").render(
            page=page,
            sections=sections,
            legend_of=legend_of,
            draws_truth=draws_truth,
        )
        (folder / "report.html").write_text(html, encoding="utf-8")
        for chart in charts if figures else []:
            (folder / "figures").mkdir(exist_ok=True)
            chart.export(folder / "figures" / f"ldp-{chart.name}.{figures}")
