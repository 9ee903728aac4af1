"""Every method in one table: the local protocols, the central methods and the reference lines."""

from __future__ import annotations

import importlib
import importlib.util
from dataclasses import dataclass
from typing import Any, Literal

from ldp_common.errors import InputError
from ldp_server.protocols import PROTOCOLS
from simulator.central import CENTRAL_METHODS


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    trust: Literal["local", "central", "none"]
    needs_learn: bool = False

    @property
    def lacks(self) -> str | None:
        """What this machine needs before it can run the method."""
        if self.needs_learn and not all(map(importlib.util.find_spec, ["torch", "opacus"])):
            return "PyTorch and Opacus (the extra `learn`): run `pip install torch opacus`"
        return None if importlib.util.find_spec(self._module) else f"the module {self._module}"

    @property
    def available(self) -> bool:
        return self.lacks is None

    def load(self) -> None:
        """Import the method's code, so that a clock started afterwards leaves that out."""
        importlib.import_module(self._module)

    def as_json(self) -> dict[str, Any]:
        protocol = PROTOCOLS.get(self.name)
        return {
            "name": self.name,
            "trust": self.trust,
            "available": self.available,
            "max_rounds": protocol.max_rounds if protocol else 0,
            "summary": self.summary,
        }

    @property
    def _module(self) -> str:
        package = "ldp_server.protocols" if self.trust == "local" else "simulator.central"
        return f"{package}.{self.name}"


METHODS = {name: Method(name, local.summary, "local") for name, local in PROTOCOLS.items()} | {
    name: Method(name, other.summary, other.trust, other.needs_learn)
    for name, other in CENTRAL_METHODS.items()
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"no method is called {name!r}; choose from {', '.join(METHODS)}")
    if lacking := METHODS[name].lacks:
        raise InputError(f"{name} needs {lacking}")
    return METHODS[name]
