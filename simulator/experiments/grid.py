"""An experiment, and the trials that it is made of."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ldp_common.errors import InputError
from simulator.methods import METHODS, find_method
from simulator.runs.options import RunOptions, check_whole
from simulator.runs.source import Source

MAX_TRIALS = 100_000
_AXES = ("epsilon", "dropout", "liars")  # the settings that may be lists


@dataclass(frozen=True)
class Trial:
    """`size` is set in a sweep. A `reference` was added for scale, and not asked for by name.

    `varied` is set if other trials differ from it only in their dropouts or liars.
    """

    settings: RunOptions
    number: int
    size: int | None = None
    reference: bool = False
    varied: bool = False

    @property
    def name(self) -> str:
        size = "" if self.size is None else f"-n{self.size}"
        faults = f"-d{self.settings.dropout}-l{self.settings.liars}" * self.varied
        return f"{self.settings.method}{size}-e{self.settings.epsilon}{faults}-trial{self.number}"


@dataclass(frozen=True)
class Experiment:
    """Every combination of its lists. With `sizes` it is a sweep, else a comparison."""

    source: Source
    shared: RunOptions  # each trial has its own method, epsilon, seed, dropout and liars
    methods: tuple[str, ...]
    epsilons: tuple[float, ...]
    trials: int
    sizes: tuple[int, ...] = ()
    references: bool = False
    dropouts: tuple[float, ...] = (0.0,)
    liars: tuple[float, ...] = (0.0,)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Experiment:
        """From options named as on the command line. Repeats in a list count once."""
        shared = {name: value for name, value in options.items() if name not in _AXES}
        return cls(
            Source.among(options),
            RunOptions.among(shared),
            tuple(dict.fromkeys(options["methods"])),
            _axis(options["epsilon"]),
            options["trials"],
            tuple(sorted(set(options.get("sizes", ())))),
            options.get("references", False),
            _axis(options.get("dropout", 0)),
            _axis(options.get("liars", 0)),
        )

    def __post_init__(self) -> None:
        if not self.methods or not self.epsilons:
            raise InputError("an experiment needs at least one method and one epsilon")
        check_whole("trials", self.trials, 1)
        for size in self.sizes:
            check_whole("a node count", size, 2)
        axes = [self.methods, self.epsilons, self.sizes or [0], self.dropouts, self.liars]
        if (count := self.trials * math.prod(map(len, axes))) > MAX_TRIALS:
            raise InputError(f"{count:,} trials are more than the limit of {MAX_TRIALS:,}")
        self._cells()  # settings check themselves

    def trials_at(self, size: int | None) -> list[Trial]:
        """Every cell's first trial comes first, so that an early stop leaves a whole grid."""
        cells, varied = self._cells(), len(self.dropouts) * len(self.liars) > 1
        return [
            Trial(_seeded(cell, number), number, size, cell.method not in self.methods, varied)
            for number in range(1, self.trials + 1)
            for cell in cells
        ]

    def as_json(self) -> dict[str, Any]:
        """All that decides the results, besides the graph."""
        shared = {k: v for k, v in self.shared.as_json().items() if k not in ("method", *_AXES)}
        return {
            "methods": list(self.methods),
            "epsilon": list(self.epsilons),
            "trials": self.trials,
            "sizes": list(self.sizes),
            "mean_degree": self.source.mean_degree,
            "references": self.references,
            **shared,
            "dropout": list(self.dropouts) if self.dropouts[1:] else self.dropouts[0],
            "liars": list(self.liars) if self.liars[1:] else self.liars[0],
        }

    def _reference_methods(self) -> list[str]:
        lines = [m.name for m in METHODS.values() if m.trust == "none" and m.available]
        return [name for name in lines if self.references and name not in self.methods]

    def _cells(self) -> list[RunOptions]:
        pairs = [(method, epsilon) for epsilon in self.epsilons for method in self.methods]
        pairs += [(method, self.epsilons[0]) for method in self._reference_methods()]
        with_clients = [
            replace(self.shared, dropout=dropout, liars=liars)
            for dropout, liars in itertools.product(self.dropouts, self.liars)
        ]
        without = [replace(self.shared, max_download=None)]
        return [
            replace(settings, method=method, epsilon=epsilon)
            for method, epsilon in pairs
            for settings in (with_clients if find_method(method).trust == "local" else without)
        ]


def _axis(values: float | list[float]) -> tuple[float, ...]:
    return tuple(sorted(set(map(float, values if isinstance(values, list) else [values]))))


def _seeded(cell: RunOptions, number: int) -> RunOptions:
    """Seeds count up, so `run --seed` repeats any one trial."""
    return cell if cell.seed is None else replace(cell, seed=cell.seed + number - 1)
