"""What a central method is: one function of the whole graph, and a few public facts about it."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ldp_client.arrays import Ints
    from ldp_client.noise import Coins
    from ldp_server.protocols.contract import Setting
    from ldp_server.release import Release


@dataclass(frozen=True)
class CentralMethod:
    """The module `simulator.central.<name>` defines `synthesise(setting, edges, coins)`.

    `edges` is over the roster's indices. Integer noise comes from `coins`, one stream for each
    use, and every other random choice from `setting.rng`. A method whose trust is "none" is a
    reference line: it reads the graph freely, and its guarantee has an infinite epsilon.
    """

    name: str
    summary: str
    trust: Literal["central", "none"] = "central"

    def synthesise(self, setting: Setting, edges: Ints, coins: Coins) -> Release:
        module = importlib.import_module(f"simulator.central.{self.name}")
        return module.synthesise(setting, edges, coins)
