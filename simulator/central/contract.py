"""What a central method is: one function of the whole graph, and a few public facts about it."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ldp_common.errors import InputError
from ldp_server.engine.release import Neighbours

if TYPE_CHECKING:
    from ldp_client.core.noise import RandomStream
    from ldp_common.arrays import Ints
    from ldp_server.engine.contract import Setting
    from ldp_server.engine.release import Release

MAX_LABELS = 64  # the generator has a cell for each two labels in each two communities


@dataclass(frozen=True)
class CentralMethod:
    """The module `simulator.central.<name>` defines `synthesise(setting, edges, coins)`.

    `edges` is over the roster's indices. Integer noise comes from `stream`, one stream for each
    use, and every other random choice from `setting.rng`. A method whose trust is "none" is a
    reference line: it reads the graph freely, and its guarantee has an infinite epsilon.
    A method whose guarantee covers labels takes them, or None, as a fourth argument.
    """

    name: str
    summary: str
    trust: Literal["central", "none"] = "central"
    neighbours: Neighbours = Neighbours.EDGE
    delta: float = 0.0
    slow: bool = False  # audited and compared only when named
    needs_learn: bool = False  # the extra that brings PyTorch
    max_nodes: int | None = None

    @property
    def reads_labels(self) -> bool:
        return self.neighbours is Neighbours.EDGE_OR_LABEL

    def check_fits(self, nodes: int, labels: Ints | None = None) -> None:
        if self.max_nodes is not None and nodes > self.max_nodes:
            raise InputError(
                f"{self.name} takes at most {self.max_nodes:,} nodes, not {nodes:,}; "
                "curator and tmf grow only with the edges"
            )
        if self.reads_labels and labels is not None and labels.max() >= MAX_LABELS:
            raise InputError(
                f"{self.name} takes at most {MAX_LABELS} different labels, not "
                f"{labels.max() + 1:,}; merge the rare ones"
            )

    def synthesise(
        self, setting: Setting, edges: Ints, stream: RandomStream, labels: Ints | None = None
    ) -> Release:
        self.check_fits(setting.nodes, labels)
        module = importlib.import_module(f"simulator.central.{self.name}")
        return module.synthesise(setting, edges, stream, *[labels] * self.reads_labels)
