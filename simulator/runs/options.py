"""What a user chooses for a run. Checking it loads nothing heavy, so a refusal is quick."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from ldp_client.core.epsilon import SMALLEST, millionths
from ldp_common.errors import InputError
from ldp_server.engine.downloads import byte_count
from ldp_server.protocols import DEFAULT_PROTOCOL, PROTOCOLS
from simulator.central import CENTRAL_METHODS
from simulator.fleets import TRANSPORTS
from simulator.methods import find_method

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
class RunOptions(Options):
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

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def epsilon_edge(self) -> int:
        """What one edge may lose, in millionths. A group's edges share epsilon."""
        per_device = self.accounting == "device" and self.method in PROTOCOLS
        ends = PROTOCOLS[self.method].ends if per_device else 1
        return millionths(self.epsilon) * ends // self.group_size


def check_whole(what: str, value: int | None, least: int) -> None:
    if value is not None and not (isinstance(value, int) and value >= least):
        raise InputError(f"{what} must be a whole number, {least} or more, not {value!r}")
