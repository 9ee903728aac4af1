"""What a method publishes: the only output that is private."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ldp_common.arrays import Flags, Floats, Ints


class Neighbours(StrEnum):
    """How two graphs differ when a guarantee says that they cannot be told apart."""

    EDGE = "one edge"
    EDGE_OR_LABEL = "one edge, or one node's label"
    ARC = "one arc"
    PERSON = "all of one person's edges"


@dataclass(frozen=True)
class Guarantee:
    epsilon: float
    delta: float = 0.0
    neighbours: Neighbours = Neighbours.EDGE
    label_epsilon: float = 0.0  # the loss for one member's private label, besides


@dataclass(frozen=True, eq=False)
class Release:
    """A synthetic graph over the roster's indices, and any estimates, one entry a member."""

    guarantee: Guarantee
    edges: Ints
    communities: Ints | None = None
    degrees: Floats | None = None
    labels: Ints | None = None  # synthetic, and numbered as the true ones are: -1 for none
    label_names: NDArray[np.str_] | None = None  # set by the engine, so that a store has them
    # How well it went, from the reports alone. Every interval is a 95% one.
    confidence: Floats | None = None  # the chance that each member's community is right
    degree_intervals: Floats | None = None  # a row of (low, high) for each member
    edge_count: Floats | None = None  # (value, low, high), of the true graph
    modularity: Floats | None = None  # (value, low, high), of `communities` on the true graph
    suspects: Ints | None = None  # members whose reports the others contradict; for the operator
    # A query releases this table and no edges. `ldp_server.queries.answer` reads it.
    statistics: NDArray[np.void] | None = None
    arcs: Ints | None = None  # rows of (tail, head) if it is directed; `edges` is then their union
    sides: Ints | None = None  # if it is two-mode: 0 for a member, and 1 for an item

    def covers(self, joined: Flags) -> Flags:
        """Those who joined, and the items, which need not."""
        return joined if self.sides is None else joined | (self.sides == 1)

    @property
    def links(self) -> Ints:
        """What a file of the graph lists."""
        if self.sides is not None:  # member, then item
            turned, listed = self.sides[self.edges[:, 0]] == 1, self.edges.copy()
            listed[turned] = listed[turned, ::-1]
            return listed
        return self.edges if self.arcs is None else self.arcs
