"""Questions for counts and for bits, and the plans that carry them.

Everything here is public. Arrays have one entry for each member of the roster.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import GREATEST_EPSILON, flip_chance
from ldp_common.arrays import Flags, Ints

OUTSIDE = -1
KEEP_ALL = 1 << 32


@dataclass(frozen=True)
class Study:
    """What a device agrees to before its first question. Losses are in millionths."""

    name: str
    method: str
    nodes: int
    epsilon_edge: int
    epsilon_device: int
    delta: int = 0  # in parts of DELTA_UNIT; it goes with either epsilon
    max_download: int = 0  # in bytes; 0 means no cap
    # If the study asks for a private label: the choices, and the loss for that label.
    label_set: tuple[str, ...] = ()
    label_epsilon: int = 0
    directed: bool = False  # whether the losses are for one arc, and not one edge


def owned_span(members: Ints, nodes: int) -> Ints:
    """How many of the members after it, wrapping around, each member owns its pair with.

    Every pair has exactly one owner, and every member owns half of its pairs.
    """
    return (nodes - 1) // 2 + ((nodes % 2 == 0) & (members < nodes // 2))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Question:
    epsilon: int
    asked: Flags
    oriented: bool = False

    def span(self, members: Ints) -> Ints:
        """How far along the roster each member's answer reaches."""
        nodes = len(self.asked)
        return owned_span(members, nodes) if self.oriented else np.full(len(members), nodes - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Counts(_Question):
    """How many contacts are in each group? Answered with two-sided geometric noise.

    One contact moves one count by one, so the answer costs each covered pair `epsilon`.
    Only a study with a delta may ask for `gaussian` noise, whose deviation is 1 / `epsilon`.
    A `sparse` answer raises negative counts to 0 and sends only the others, so its size
    follows the noise and the list and not the number of groups.
    """

    groups: Ints
    gaussian: bool = False
    sparse: bool = False

    @cached_property
    def scope(self) -> Flags:
        return self.groups != OUTSIDE

    @cached_property
    def group_sizes(self) -> Ints:
        return np.bincount(self.groups[self.scope], minlength=1)

    @property
    def bounds(self) -> tuple[int, Ints]:
        """The least and greatest answers. Noise passes them less than once in 10^13 draws."""
        reach = 30 * UNIT // min(self.epsilon, GREATEST_EPSILON)
        return 0 if self.sparse else -reach, self.group_sizes + reach


@dataclass(frozen=True, eq=False, kw_only=True)
class Arcs(Counts):
    """How many arcs go out to the scope, and how many come in? Or how many contacts are `mutual`?

    One arc moves one count by one, so the answer costs each covered arc `epsilon`.
    """

    mutual: bool = False

    @cached_property
    def group_sizes(self) -> Ints:
        return np.full(2 - self.mutual, np.count_nonzero(self.scope))


@dataclass(frozen=True, eq=False, kw_only=True)
class Bits(_Question):
    """Which members of the scope are contacts? Answered by randomised response.

    One contact changes one bit, so the answer costs each covered pair `epsilon`. Thinning
    then keeps each 1 with probability `keep / KEEP_ALL`, to shorten the report.
    """

    scope: Flags
    keep: int = KEEP_ALL

    @property
    def groups(self) -> Ints:
        return self.scope.astype(np.int8) - 1

    @cached_property
    def chances(self) -> tuple[Fraction, Fraction]:
        """The probability of a 1 for a stranger, and for a contact."""
        flip, keep = flip_chance(self.epsilon), Fraction(self.keep, KEEP_ALL)
        return flip * keep, (1 - flip) * keep

    @cached_property
    def listed(self) -> Ints:
        return np.flatnonzero(self.scope)

    def windows(self, members: Ints) -> tuple[Ints, Ints]:
        """Where in `listed` each member's bits start, and how many there are. Windows wrap."""
        laps, last = np.divmod(members + self.span(members), len(self.scope))
        starts = np.searchsorted(self.listed, members, "right")
        ends = np.searchsorted(self.listed, last, "right") + laps * len(self.listed)
        return starts, ends - starts


Question = Counts | Bits


@dataclass(frozen=True, eq=False)
class Plan:
    """One round's questions."""

    study: str
    round: int
    questions: tuple[Question, ...]

    @cached_property
    def asked(self) -> Flags:
        return np.logical_or.reduce([question.asked for question in self.questions])


def refine(classes: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """Split classes by label. Returns the new classes and one member of each."""
    return refine_by_all(classes, [labels])


def refine_by_all(classes: Ints, labellings: Iterable[Ints]) -> tuple[Ints, Ints]:
    """`refine` by each in turn. Renumbering is the slow part, so it waits until keys grow large."""
    keys: Ints = classes.astype(np.int64)
    count = int(classes.max()) + 1
    for number, labels in enumerate(labellings):
        width = int(labels.max()) + 1
        if number and count * width > len(keys):
            keys, examples = _renumbered(keys)
            count = len(examples)
        keys *= width
        keys += labels
        count *= width
    return _renumbered(keys)


def _renumbered(keys: Ints) -> tuple[Ints, Ints]:
    if keys.max() > 4 * len(keys):
        _, examples, refined = np.unique(keys, return_index=True, return_inverse=True)
        return refined, examples
    # Few keys, as is usual: a table is many times faster than sorting.
    example = np.full(keys.max() + 1, -1)
    example[keys] = np.arange(len(keys))
    used = example >= 0
    return (np.cumsum(used) - 1)[keys], example[used]
