"""Where the true graph comes from, and how its files are read."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    label_set: Sequence[str] | None = None  # may be given as A,B,C
    label_column: str | None = None
    public_labels: Path | None = None
    columns: Sequence[str] | None = None  # may be given as A,B
    encoding: str | None = None
    two_mode: bool | None = None
    directed: bool | None = None
    items: Path | None = None

    def __post_init__(self) -> None:
        for name in "label_set", "columns":
            if isinstance(items := getattr(self, name), str):
                items = next(csv.reader([items], skipinitialspace=True))
            if items is not None:
                object.__setattr__(self, name, tuple(str(item).strip() for item in items))
        for name in "header", "format", "columns", "two_mode", "directed", "items":
            if self.graph is None and getattr(self, name) is not None:
                option = name.replace("_", "-")
                raise InputError(f"--{option} describes a graph file, and none was given")
        if self.labels is None and self.label_set is not None:
            raise InputError("--label-set declares the labels in --labels, which was not given")
        if self.graph is not None and (self.nodes is not None or self.mean_degree is not None):
            raise InputError(
                "--nodes and --mean-degree describe a generated graph: give them or a file"
            )

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_graph`."""
        names = "header", "format", "columns", "encoding", "two_mode"
        return {name: getattr(self, name) for name in names}
