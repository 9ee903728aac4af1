"""The terminal: results on standard output, progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.box
import rich.table
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from simulator.report.tables import Table

NARROW_COLUMNS = 3  # of figures with intervals that fit in 80 characters


def say(*lines: str, style: str = "") -> None:
    for line in lines:
        _print(Text(line, style), soft_wrap=True)


def show(table: Table, columns: int | None = None) -> None:
    """Print the table's first `columns` columns, if it has any rows."""
    if not table.rows:
        return
    console, grids = _console(), [_grid(table, columns, " ({})")]

    def fits(grid: rich.table.Table) -> bool:
        return console.measure(grid).maximum < console.width

    # A few columns can wrap, but many would be squeezed until their figures broke.
    if len(grids[0].columns) > 3 and not fits(grids[0]):
        grids = [_grid(table, columns, "\n{}")]
        if any(cell.numbers for cell in table.cells[0][:columns]) and not fits(grids[0]):
            pieces = table.pieces(table.keys + NARROW_COLUMNS)
            grids = [_grid(piece, None, "\n{}") for piece in pieces]
        for grid in grids:
            grid.collapse_padding, grid.columns[0].no_wrap = True, True
    say("", table.title, style="bold")
    for grid in grids:
        _print(grid)


def _grid(table: Table, columns: int | None, note: str) -> rich.table.Table:
    """`note` is the format of a cell's note."""
    grid = rich.table.Table(
        *(rich.table.Column(title, overflow="fold") for title in table.header[:columns]),
        box=rich.box.SIMPLE_HEAD,
        show_header=bool(table.header),
        show_edge=False,
    )
    for row in table.cells:
        grid.add_row(
            *(Text.assemble(c.text, (c.note and note.format(c.note), "dim")) for c in row[:columns])
        )
    return grid


@contextmanager
def progress() -> Iterator[Callable[..., None]]:
    """Gives `stage(what, done=0, total=None)`. Nothing is drawn unless there is a terminal."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    task = bar.add_task("Starting", total=None)

    def stage(what: str, done: int = 0, total: int | None = None) -> None:
        # `update` cannot take a total away, which is what makes the bar pulse.
        bar.tasks[0].total = None if done == total else total
        bar.update(task, description=what, completed=done)

    with bar:
        yield stage


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 160)


def _print(content: Text | rich.table.Table, soft_wrap: bool = False) -> None:
    console = _console()
    with console.capture() as capture:
        console.print(content, soft_wrap=soft_wrap)
    text = "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
    if not console.encoding.startswith("utf"):
        text = text.replace("ε", "epsilon").replace("±", "+-")
    sys.stdout.write(text.encode(console.encoding, "replace").decode(console.encoding))
