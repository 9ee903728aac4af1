"""What a method is: one function, and a few public facts about it. A protocol is a local one."""

import importlib
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ldp_client.core.epsilon import DELTA_UNIT, UNIT
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_common.plugins import Plugin
from ldp_server.engine.attributes import PLAIN, Attributes, Feature
from ldp_server.engine.release import Guarantee, Neighbours

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ldp_client.core.questions import Question
    from ldp_common.arrays import Flags, Ints
    from ldp_server.engine.answers import Answers
    from ldp_server.engine.release import Release

type State = dict[str, NDArray[Any]]
type History = Sequence[Sequence[Answers]]
type Outcome = tuple[State, Sequence[Question] | RollingRound | Release]

ENTRY_POINTS = "ldpgraph.methods"  # the group in which a package offers its methods


@dataclass(frozen=True)
class Setting:
    """All that a protocol knows besides the reports. `epsilon` is per edge, in millionths."""

    nodes: int
    epsilon: int
    rng: np.random.Generator
    delta: int = 0
    # Under a cap on downloads: the bytes left for this plan and later ones, less the study's name.
    room: float = math.inf
    # Who has joined, by answering round 1, and has not left. None stands for everyone.
    joined: Flags | None = None
    # Whether devices come and go, so that a round of chosen members takes as long as one of all.
    intermittent: bool = False
    attributes: Attributes = PLAIN
    # By member: its class in the accountant, which refuses a plan that makes too many classes.
    classes: Ints | None = None

    @property
    def loss(self) -> float:
        return self.epsilon / UNIT

    @property
    def guarantee(self) -> Guarantee:
        """That of a release which has spent all that this setting allows."""
        label_loss = self.attributes.label_epsilon / UNIT
        unit = Neighbours.ARC if self.attributes.directed else Neighbours.EDGE
        return Guarantee(self.loss, self.delta / DELTA_UNIT, unit, label_loss)


@dataclass(frozen=True)
class RollingRound:
    """Questions for the first `quota` members to arrive, among those that they ask.

    Only those members are charged, and the history shows only them as asked.
    """

    questions: Sequence[Question]
    quota: int


@dataclass(frozen=True)
class Lazy:
    """A function whose module is imported on first use, so that a table of them loads quickly."""

    module: str
    name: str

    def __call__(self, *arguments: Any) -> Any:
        return self.get(self.name)(*arguments)

    def get(self, attribute: str, default: Any = None) -> Any:
        return getattr(importlib.import_module(self.module), attribute, default)


@dataclass(frozen=True)
class Method:
    """What local and central methods have in common. It can be pickled.

    Without a `function`, it is the one in the module `<PACKAGE>.<name>`.
    """

    PACKAGE: ClassVar[str]
    FUNCTION: ClassVar[str]

    name: str
    summary: str = ""
    function: Callable[..., Any] = field(default=NotImplemented, kw_only=True)
    departures: str = field(default="", kw_only=True)  # how it differs from its paper
    keeps: tuple[Feature, ...] = field(default=(), kw_only=True)  # it refuses any other

    def __post_init__(self) -> None:
        if self.function is NotImplemented:
            module = f"{self.PACKAGE}.{self.name.replace('-', '_')}"
            object.__setattr__(self, "function", Lazy(module, self.FUNCTION))

    @classmethod
    def of(cls, plugin: Plugin) -> Self:
        """A plug-in, with the facts that it declares as `METHOD`, if it does."""
        declared = plugin.get("METHOD", plugin.target)
        if not isinstance(declared, cls):
            if isinstance(declared, Method):
                raise plugin.error(
                    f"defines {cls.FUNCTION}, so its METHOD must be a {cls.__name__}"
                )
            declared = cls(plugin.name, f"from {plugin.origin}")
        return replace(declared, name=plugin.name, function=plugin)

    @property
    def plugin(self) -> Plugin | None:
        """The user's code, unless the method is built in."""
        return self.function if isinstance(self.function, Plugin) else None

    @property
    def digest(self) -> str | None:
        """Changes when a plug-in's source does."""
        return self.plugin.digest if self.plugin else None

    def check_keeps(self, attributes: Attributes) -> None:
        if lost := [feature for feature in attributes.features if feature not in self.keeps]:
            raise InputError(
                f"{self.name} cannot keep {lost[0]}; cascade and curator can"
                + " (in Python, directed=False drops it)" * (lost[0] is Feature.DIRECTION)
            )

    def blamed(self) -> AbstractContextManager[None]:
        """Makes a refusal of a plug-in's plan name its file."""
        return self.plugin.named_in(BudgetError, MalformedError) if self.plugin else nullcontext()

    def load(self) -> None:
        """Import its code now, so that a clock leaves that out and a thread limit covers it."""
        self._beside(self.FUNCTION)

    def _beside(self, name: str) -> Any:
        """What the function's module defines under `name`, or else the function's attribute."""
        if isinstance(self.function, Lazy | Plugin):
            return self.function.get(name)
        return getattr(self.function, name, None)


@dataclass(frozen=True)
class Protocol(Method):
    """A local method. Its function is `step(setting, state, history)`, and does no I/O.

    That returns the next state with either the next round's questions or the release.
    `history[r][q]` holds the answers to question `q` of round `r + 1`. If its memory grows faster
    than the graph, `memory(nodes, epsilon)` beside it gives the bytes, so that a hopeless study
    is refused at the start.
    """

    PACKAGE, FUNCTION = "ldp_server.protocols", "step"
    trust, neighbours, available, slow = "local", Neighbours.EDGE, True, False

    max_rounds: int = 256  # the most that a device accepts
    # 2 if both ends of a pair report on it alike, so that each pays half of the edge's loss.
    ends: int = 1
    # Whether it can use a delta. If so, each end answers about a pair once.
    takes_delta: bool = False
    # Whether its plans must give each member's group, so that a cap cannot shorten them.
    groups_everyone: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ends not in (1, 2) or self.max_rounds not in range(Protocol.max_rounds + 1):
            raise InputError(
                f"a protocol has 1 or 2 ends, and at most {Protocol.max_rounds} rounds"
            )

    def step(self, setting: Setting, state: State, history: History) -> Outcome:
        outcome = self.function(setting, state, history)
        if self.plugin is None:
            return outcome
        from ldp_server.engine.checks import checked_outcome  # late, as it loads NumPy

        with self.plugin.blamed():
            return checked_outcome(outcome, setting, history)

    def check_delta(self, delta: int) -> None:
        if delta and not self.takes_delta:
            raise InputError(f"the {self.name} has no use for a delta; edges and groups take one")

    def memory(self, nodes: int, epsilon: int) -> float:
        needed = self._beside("memory")
        with self.plugin.blamed() if self.plugin else nullcontext():
            return float(needed(nodes, epsilon)) if callable(needed) else 0
