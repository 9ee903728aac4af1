"""What a user chooses for a run. Checking it loads nothing heavy, so a refusal is quick."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from ldp_client.epsilon import SMALLEST, millionths
from ldp_client.errors import InputError
from ldp_server.downloads import byte_count
from ldp_server.protocols import DEFAULT_PROTOCOL, PROTOCOLS
from simulator.central import CENTRAL_METHODS
from simulator.fleets import TRANSPORTS
from simulator.methods import find_method

DEFAULT_NODES = 3000
CHOICES = {
    "accounting": ("edge", "device"),
    "transport": TRANSPORTS,
    "metrics": ("none", "structure", "all"),
}


@dataclass(frozen=True)
class Options:
    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Built from those of `options` that name its fields."""
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})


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


@dataclass(frozen=True)
class Settings(Options):
    method: str = DEFAULT_PROTOCOL
    epsilon: float = 2.0
    accounting: str = "edge"
    seed: int | None = None
    transport: str = "grpc"
    clients_per_connection: int | None = None
    dropout: float = 0.0
    metrics: str = "structure"
    group_size: int = 1
    liars: float = 0.0
    max_download: int | None = None  # in bytes, but it may be given as a size like 256KB

    def __post_init__(self) -> None:
        millionths(self.epsilon)
        if self.max_download is not None:
            object.__setattr__(self, "max_download", byte_count(self.max_download))
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        check_whole("the seed", self.seed, 0)
        check_whole("clients per connection", self.clients_per_connection, 1)
        for name, act in [("dropout", "drop out"), ("liars", "lie")]:
            if not 0 <= (share := getattr(self, name)) < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {share}")
            if find_method(self.method).trust != "local" and share:
                raise InputError(f"{self.method} has no clients, so none can {act}")
        if self.max_download and find_method(self.method).trust != "local":
            raise InputError(f"{self.method} has no clients, so there is no download to cap")
        check_whole("the group size", self.group_size, 1)
        if self.group_size > 1:
            self._check_group()

    def _check_group(self) -> None:
        if self.epsilon_edge < millionths(str(SMALLEST)):
            raise InputError(f"epsilon over the group size must be at least {SMALLEST}")
        if self.method in CENTRAL_METHODS and CENTRAL_METHODS[self.method].delta:
            raise InputError(f"{self.method} cannot protect groups: its delta would grow with them")

    @property
    def epsilon_edge(self) -> int:
        """What one edge may lose, in millionths. A group's edges share epsilon."""
        per_device = self.accounting == "device" and self.method in PROTOCOLS
        ends = PROTOCOLS[self.method].ends if per_device else 1
        return millionths(self.epsilon) * ends // self.group_size


def check_whole(what: str, value: int | None, least: int) -> None:
    if value is not None and not (isinstance(value, int) and value >= least):
        raise InputError(f"{what} must be a whole number, {least} or more, not {value!r}")
