"""What a user chooses for a run. Checking it loads nothing heavy, so a refusal is quick."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

from ldp_client.core.epsilon import SMALLEST, UNIT, millionths
from ldp_common.commands import seconds
from ldp_common.errors import InputError
from ldp_server.engine.contract import Protocol
from ldp_server.engine.downloads import byte_count
from ldp_server.engine.release import Neighbours
from ldp_server.protocols import DEFAULT_PROTOCOL
from simulator.central.contract import CentralMethod
from simulator.fleets import TRANSPORTS
from simulator.methods import METHODS, Method, find_method

if TYPE_CHECKING:
    from simulator.metrics import Selection

LEVELS = "none", "structure", "risk", "all"
CHOICES = {
    "accounting": ("edge", "device"),
    "transport": TRANSPORTS,
    "attack": ("swap", "everyone", "flood", "clique"),
}
# The least value of each whole number, and what messages call it.
_WHOLE = {
    "seed": (0, "the seed"),
    "clients_per_connection": (1, "clients per connection"),
    "group_size": (1, "the group size"),
}
# Each share, and what it asks of clients.
_SHARES = {
    "dropout": "drop out",
    "liars": "lie",
    "missed_wakes": "miss a wake",
    "one_sided": "omit a contact",
}


@dataclass(frozen=True)
class Options:
    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Built from those of `options` that name its fields."""
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.name in options})


@dataclass(frozen=True)
class RunOptions(Options):
    """Each option may be given in any form that a user may write, and is kept in one plain form."""

    method: str = DEFAULT_PROTOCOL  # given as anything that `find_method` takes
    epsilon: float = 2.0
    accounting: str = "edge"
    seed: int | None = None
    transport: str = "grpc"
    clients_per_connection: int | None = None
    dropout: float = 0.0
    metrics: str = "structure"  # given as anything that `select_metrics` takes
    group_size: int = 1
    liars: float = 0.0
    max_download: int | None = None  # in bytes; given as a size like 256KB
    attack: str = "swap"
    wake_every: float | None = None  # in hours; given as a time like 90m or 1d
    missed_wakes: float = 0.0
    one_sided: float = 0.0
    label_epsilon: float | None = None  # with it, the labels are private and are released
    # What `method` and `metrics` name. They are kept so that a plug-in reaches other processes.
    algorithm: Method = field(default=METHODS[DEFAULT_PROTOCOL], repr=False)
    selection: Selection | str = field(default="structure", repr=False)

    def __post_init__(self) -> None:
        for name, value in self._plain_forms().items():
            object.__setattr__(self, name, value)
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.group_size > 1 and self.epsilon_edge < millionths(str(SMALLEST)):
            raise InputError(f"epsilon over the group size must be at least {SMALLEST}")
        if isinstance(self.algorithm, CentralMethod):
            self._check_central(self.algorithm)

    def as_json(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.repr}

    @property
    def epsilon_edge(self) -> int:
        """What one edge may lose, in millionths. A group's edges share epsilon."""
        method, per_device = self.algorithm, self.accounting == "device"
        ends = method.ends if per_device and isinstance(method, Protocol) else 1
        return millionths(self.epsilon) * ends // self.group_size

    def _plain_forms(self) -> dict[str, Any]:
        millionths(self.epsilon)
        known = isinstance(self.method, str) and self.method == self.algorithm.name
        method = self.algorithm if known else find_method(self.method)
        plain: dict[str, Any] = {"method": method.name, "algorithm": method}
        plain["epsilon"] = float(str(self.epsilon))
        for name, (least, what) in _WHOLE.items():
            value = getattr(self, name)
            plain[name] = (
                getattr(RunOptions, name) if value is None else check_whole(what, value, least)
            )
        plain |= {name: _share(name, getattr(self, name)) for name in _SHARES}
        if self.label_epsilon is not None:
            plain["label_epsilon"] = millionths(self.label_epsilon, "the label epsilon") / UNIT
        if self.max_download is not None:
            plain["max_download"] = byte_count(self.max_download)
        if self.wake_every is not None:  # a simulated clock has no sockets
            plain |= {"wake_every": _hours(self.wake_every), "transport": "memory"}
        if not isinstance(self.metrics, str) or self.metrics != str(self.selection):
            selection = _selection(self.metrics)
            plain |= {"metrics": str(selection), "selection": selection}
        return plain

    def _check_central(self, method: CentralMethod) -> None:
        for name, act in _SHARES.items():
            if getattr(self, name):
                raise InputError(f"{self.method} has no clients, so none can {act}")
        if self.wake_every:
            raise InputError(f"{self.method} has no clients, so none can sleep")
        if self.max_download:
            raise InputError(f"{self.method} has no clients, so there is no download to cap")
        if self.group_size > 1 and method.delta:
            raise InputError(f"{self.method} cannot protect groups: its delta would grow with them")
        if self.group_size > 1 and method.neighbours is Neighbours.PERSON:
            raise InputError(f"{self.method} protects all of a person's edges: give no group size")


def check_whole(what: str, value: Any, least: int) -> int | None:
    """As a Python integer, if it was NumPy's."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def _hours(time: Any) -> float:
    if isinstance(time, Real) and 0 < float(time) < math.inf:
        return float(time)
    return seconds(time, "the time between wakes") / 3600


def _selection(metrics: Any) -> Selection | str:
    if isinstance(metrics, str) and metrics in LEVELS:
        return metrics
    from simulator.metrics import select_metrics  # late, as it loads NumPy

    return select_metrics(metrics)


def _share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise InputError(f"{name.replace('_', ' ')} must be at least 0 and below 1, not {value!r}")
    return float(value)
