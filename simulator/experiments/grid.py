"""An experiment, and the trials that it is made of."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

from ldp_common.errors import InputError
from simulator.methods import METHODS, Method, find_method
from simulator.runs.options import RunOptions, check_whole
from simulator.runs.source import Source

MAX_TRIALS = 100_000
# How the devices behave. A sweep takes a list for each.
CONDITIONS = ("dropout", "liars", "attack", "wake_every", "missed_wakes", "one_sided")


class TrialKey(NamedTuple):
    """What tells one trial from the others. A reference line has no epsilon."""

    size: int | None  # in a sweep
    number: int
    epsilon: float | None
    method: str
    conditions: tuple[Any, ...]  # as `CONDITIONS` orders them

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], number: int, size: int | None, reference: bool
    ) -> TrialKey:
        """`settings` are as in `result.json`, of this release or an earlier one."""
        conditions = {name: settings.get(name, getattr(RunOptions, name)) for name in CONDITIONS}
        conditions |= {} if conditions["liars"] else {"attack": None}
        epsilon = None if reference else settings["epsilon"]
        return cls(size, number, epsilon, settings["method"], tuple(conditions.values()))


@dataclass(frozen=True, eq=False)
class Trial:
    key: TrialKey
    settings: RunOptions


@dataclass(frozen=True)
class Experiment:
    """Every combination of its lists. With `sizes` it is a sweep, else a comparison."""

    source: Source
    shared: RunOptions  # each trial has its own method, epsilon, seed and conditions
    methods: tuple[Method, ...]
    epsilons: tuple[float, ...]
    trials: int
    conditions: dict[str, tuple[Any, ...]]
    sizes: tuple[int, ...] = ()
    references: bool = False
    keep_graphs: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Experiment:
        """From options named as on the command line. Repeats in a list count once."""
        conditions = {name: _axis(name, options.get(name)) for name in CONDITIONS}
        shared = {name: options[name] for name in options if name not in ("epsilon", *CONDITIONS)}
        sizes = {check_whole("a node count", size, 2) for size in as_list(options.get("sizes", ()))}
        if not sizes and (varied := [name for name in CONDITIONS if conditions[name][1:]]):
            raise InputError(f"a comparison takes one {varied[0]}; a sweep takes several")
        return cls(
            Source.among(options),
            RunOptions.among(shared),
            tuple(map(find_method, dict.fromkeys(as_list(options["methods"])))),
            _axis("epsilon", options["epsilon"]),
            check_whole("trials", options["trials"], 1) or 1,
            conditions,
            tuple(sorted(filter(None, sizes))),
            bool(options.get("references")),
            bool(options.get("keep_graphs")),
        )

    def __post_init__(self) -> None:
        if not (names := [method.name for method in self.methods]):
            raise InputError("an experiment needs at least one method")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two methods are called {repeated[0]}; rename one")
        axes = [names, self.epsilons, self.sizes or [0], *self.conditions.values()]
        if (count := self.trials * math.prod(map(len, axes))) > MAX_TRIALS:
            raise InputError(f"{count:,} trials are more than the limit of {MAX_TRIALS:,}")
        self._cells()  # settings check themselves

    def trials_at(self, size: int | None) -> list[Trial]:
        """Every cell's first trial comes first, so that an early stop leaves a whole grid."""
        cells = self._cells()
        return [
            Trial(key._replace(size=size, number=number), _seeded(cell, number))
            for number in range(1, self.trials + 1)
            for key, cell in cells.items()
        ]

    def as_json(self) -> dict[str, Any]:
        """All that decides the results, besides the graph."""
        lists = {"methods": [method.name for method in self.methods], "epsilon": [*self.epsilons]}
        shared = self.shared.as_json()
        return {
            **lists,
            "trials": self.trials,
            "sizes": list(self.sizes),
            "mean_degree": self.source.mean_degree,
            "references": self.references,
            "keep_graphs": self.keep_graphs,
            **{name: shared[name] for name in shared if name not in ("method", "epsilon")},
            **{name: [*axis] if axis[1:] else axis[0] for name, axis in self.conditions.items()},
        }

    def _cells(self) -> dict[TrialKey, RunOptions]:
        lines = [m for m in METHODS.values() if m.trust == "none" and m not in self.methods]
        pairs = [(method, epsilon) for epsilon in self.epsilons for method in self.methods]
        pairs += [(line, self.epsilons[0]) for line in lines if self.references]
        combinations = itertools.product(*self.conditions.values())
        with_devices = [dict(zip(CONDITIONS, values, strict=True)) for values in combinations]
        without = [{name: getattr(RunOptions, name) for name in (*CONDITIONS, "max_download")}]
        cells: dict[TrialKey, RunOptions] = {}
        for method, epsilon in pairs:
            for conditions in with_devices if method.trust == "local" else without:
                options: dict[str, Any] = conditions | {"method": method.name, "algorithm": method}
                options |= {} if conditions["liars"] else {"attack": RunOptions.attack}
                options |= {} if conditions["wake_every"] else {"missed_wakes": 0}
                cell = replace(self.shared, epsilon=epsilon, **options)
                cells[TrialKey.of(cell.as_json(), 1, None, method in lines)] = cell
        return cells


def as_list(values: Any) -> list[Any]:
    """One value or many, as a list. Text is split at commas, as on the command line."""
    if isinstance(values, str):
        return [value.strip() for value in values.split(",")]
    many = isinstance(values, Iterable) and not isinstance(values, PathLike)
    return list(values) if many else [values]


def in_order(values: Iterable[Any]) -> list[Any]:
    """Without repeats. Numbers are sorted, after None; names keep their order."""
    distinct = list(dict.fromkeys(values))
    return sorted(distinct, key=lambda value: 0 if isinstance(value, str) else value or 0)


def _axis(name: str, values: Any) -> tuple[Any, ...]:
    """The values of one setting, each in the form that `RunOptions` keeps it in."""
    default = getattr(RunOptions, name)
    given = [default if value in (None, "always") else value for value in as_list(values)]
    if not given:
        raise InputError(f"an experiment needs at least one {name}")
    return tuple(in_order(getattr(RunOptions(**{name: value}), name) for value in given))


def _seeded(cell: RunOptions, number: int) -> RunOptions:
    """Seeds count up, so `run --seed` repeats any one trial."""
    return cell if cell.seed is None else replace(cell, seed=cell.seed + number - 1)
