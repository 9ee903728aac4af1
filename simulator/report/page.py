"""One HTML file that holds everything it shows or offers to save, and runs no script."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import matplotlib.style

from simulator.report.charts import STYLE, Chart
from simulator.report.exports import table_as_csv, table_as_latex
from simulator.report.tables import Table


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart | None] = ()

    @property
    def anchor(self) -> str:
        return re.sub(r"[^a-z0-9.]+", "-", self.title.lower())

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
    terms: str = ""  # explains the words that the answer uses
    sharing: str = ""  # what may be shared, if anything

    @property
    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.drawn]

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.filled]


def built(build: Callable[[], Page]) -> Page:
    """Charts read the style as they are built, and the user's own must not leak in."""
    with matplotlib.style.context(STYLE, after_reset=True):
        return build()


def render(template: str, **values: object) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("simulator.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"data_uri": _data_uri, "csv": table_as_csv, "latex": table_as_latex}
    return templates.get_template(template).render(values)


def write_report(folder: Path, build: Callable[[], Page], figures: str | None = None) -> Page:
    """Write `report.html` and, if `figures` is "svg" or "pdf", each chart under `figures/`."""
    page = built(build)
    (folder / "report.html").write_text(render("report.html", page=page), encoding="utf-8")
    if figures:
        write_figures(folder, page, figures)
    return page


def write_figures(folder: Path, page: Page, suffix: str) -> None:
    with matplotlib.style.context(STYLE, after_reset=True):
        for chart in page.charts:
            (folder / "figures").mkdir(exist_ok=True)
            chart.figure.savefig(folder / "figures" / f"{chart.stem}.{suffix}", dpi=300)


def _data_uri(text: str, kind: str) -> str:
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
