"""An experiment, and the trials that it is made of."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ldp_client.errors import InputError
from simulator.methods import METHODS, find_method
from simulator.runs.settings import Settings, Source, check_whole

MAX_TRIALS = 100_000


@dataclass(frozen=True)
class Trial:
    """`size` is set in a sweep. A `reference` was added for scale, and not asked for by name."""

    settings: Settings
    number: int
    size: int | None = None
    reference: bool = False

    @property
    def name(self) -> str:
        size = "" if self.size is None else f"-n{self.size}"
        return f"{self.settings.method}{size}-e{self.settings.epsilon}-trial{self.number}"


@dataclass(frozen=True)
class Experiment:
    """Sizes x methods x epsilons x trials. With `sizes` it is a sweep, else a comparison."""

    source: Source
    shared: Settings  # each trial has its own method, epsilon and seed
    methods: tuple[str, ...]
    epsilons: tuple[float, ...]
    trials: int
    sizes: tuple[int, ...] = ()
    references: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Experiment:
        """From options named as on the command line. Repeats in a list count once."""
        shared = {name: value for name, value in options.items() if name != "epsilon"}
        return cls(
            Source.among(options),
            Settings.among(shared),
            tuple(dict.fromkeys(options["methods"])),
            tuple(sorted(set(map(float, options["epsilon"])))),
            options["trials"],
            tuple(sorted(set(options.get("sizes", ())))),
            options.get("references", False),
        )

    def __post_init__(self) -> None:
        if not self.methods or not self.epsilons:
            raise InputError("an experiment needs at least one method and one epsilon")
        check_whole("trials", self.trials, 1)
        for size in self.sizes:
            check_whole("a node count", size, 2)
        count = self.trials * math.prod(map(len, [self.methods, self.epsilons, self.sizes or [0]]))
        if count > MAX_TRIALS:
            raise InputError(f"{count:,} trials are more than the limit of {MAX_TRIALS:,}")
        for method in self.methods:
            for epsilon in self.epsilons:
                self._settings(method, epsilon, 1)

    def trials_at(self, size: int | None) -> list[Trial]:
        """Every cell's first trial comes first, so that an early stop leaves a whole grid."""
        cells = [(method, epsilon) for epsilon in self.epsilons for method in self.methods]
        cells += [(method, self.epsilons[0]) for method in self._reference_methods()]
        return [
            Trial(self._settings(method, epsilon, number), number, size, method not in self.methods)
            for number in range(1, self.trials + 1)
            for method, epsilon in cells
        ]

    def as_json(self) -> dict[str, Any]:
        """All that decides the results, besides the graph."""
        shared = {k: v for k, v in asdict(self.shared).items() if k not in ("method", "epsilon")}
        return {
            "methods": list(self.methods),
            "epsilon": list(self.epsilons),
            "trials": self.trials,
            "sizes": list(self.sizes),
            "mean_degree": self.source.mean_degree,
            "references": self.references,
            **shared,
        }

    def _reference_methods(self) -> list[str]:
        lines = [m.name for m in METHODS.values() if m.trust == "none" and m.available]
        return [name for name in lines if self.references and name not in self.methods]

    def _settings(self, method: str, epsilon: float, number: int) -> Settings:
        # Seeds count up, so `run --seed` repeats any one trial.
        seed = None if self.shared.seed is None else self.shared.seed + number - 1
        shared = self.shared
        if find_method(method).trust != "local":
            shared = replace(shared, dropout=0.0, liars=0.0)
        return replace(shared, method=method, epsilon=epsilon, seed=seed)
