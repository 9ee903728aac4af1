"""What a study keeps of a graph besides its edges. All of it is declared, and so is public."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from ldp_common.errors import InputError

if TYPE_CHECKING:
    from ldp_common.arrays import Flags, Ints
    from ldp_server.engine.contract import State

MAX_LABELS = 256  # each member sends a count for each label
STATE_PREFIX = "attributes."  # the engine carries these entries of the state from step to step


class Feature(StrEnum):
    PUBLIC_LABELS = "public labels"
    PRIVATE_LABELS = "private labels"
    DIRECTION = "direction"
    SIDES = "two sides"


@dataclass(frozen=True, eq=False)
class Attributes:
    """A label is a place in `label_names`, or -1 for none. `label_epsilon` is in millionths."""

    label_names: tuple[str, ...] = ()
    public_labels: Ints | None = None
    label_epsilon: int = 0  # above 0 if each member has a private label
    directed: bool = False
    items: Flags | None = None  # in a two-mode graph, the side that has no devices

    def __post_init__(self) -> None:
        if self.public_labels is not None and self.label_epsilon:
            raise InputError("a release has one label a member: keep public labels or private ones")
        if self.items is not None and len(self.features) > 1:
            raise InputError(f"a two-mode study cannot keep {self.features[0]} as well")
        if self.items is not None and not 0 < self.items.sum() < len(self.items):
            raise InputError("a two-mode study needs a member and an item")
        has_labels = self.public_labels is not None or self.label_epsilon
        if has_labels and not 2 <= len(self.label_names) <= MAX_LABELS:
            raise InputError(
                f"a study keeps 2 to {MAX_LABELS} different labels, not {len(self.label_names):,}"
            )

    @property
    def features(self) -> list[Feature]:
        wanted = {
            Feature.PUBLIC_LABELS: self.public_labels is not None,
            Feature.PRIVATE_LABELS: self.label_epsilon > 0,
            Feature.DIRECTION: self.directed,
            Feature.SIDES: self.items is not None,
        }
        return [feature for feature in wanted if wanted[feature]]

    def as_state(self) -> State:
        import numpy as np  # late, since the commands import this module for their help

        given = vars(self).items() if self.features else ()
        return {STATE_PREFIX + name: np.array(value) for name, value in given if value is not None}

    @classmethod
    def in_state(cls, state: State) -> Attributes:
        if STATE_PREFIX + "label_names" not in state:
            return PLAIN
        return cls(
            tuple(state[STATE_PREFIX + "label_names"].tolist()),
            state.get(STATE_PREFIX + "public_labels"),
            int(state[STATE_PREFIX + "label_epsilon"]),
            bool(state[STATE_PREFIX + "directed"]),
            state.get(STATE_PREFIX + "items"),
        )


PLAIN = Attributes()
