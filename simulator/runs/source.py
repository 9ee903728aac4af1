"""Where the true graph comes from, and how its files are read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ldp_common.errors import InputError
from simulator.runs.options import Options

DEFAULT_NODES = 3000


@dataclass(frozen=True)
class Source(Options):
    """Where the true graph comes from: a file or data set, or else the generator."""

    graph: str | None = None
    nodes: int | None = None
    mean_degree: float | None = None
    header: bool | None = None
    format: str | None = None
    roster: Path | None = None
    labels: Path | None = None

    def __post_init__(self) -> None:
        if self.graph is None and (self.header is not None or self.format is not None):
            raise InputError("--header and --format describe a graph file, and none was given")
        if self.graph is not None and (self.nodes is not None or self.mean_degree is not None):
            raise InputError(
                "--nodes and --mean-degree describe a generated graph: give them or a file"
            )
