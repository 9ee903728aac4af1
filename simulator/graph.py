"""A graph whose nodes have names."""

from collections.abc import Sequence
from dataclasses import dataclass

from ldp_common.arrays import Ints


@dataclass(frozen=True, eq=False)
class Graph:
    """Node `i` is called `names[i]`; `edges` is in the form that `simple_edges` gives."""

    names: Sequence[str]
    edges: Ints

    @property
    def nodes(self) -> int:
        return len(self.names)
