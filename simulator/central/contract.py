"""What a central method is: one function of the whole graph, and a few public facts about it."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from ldp_common.errors import InputError
from ldp_server.engine.contract import Method
from ldp_server.engine.release import Guarantee, Neighbours

if TYPE_CHECKING:
    from ldp_client.core.noise import RandomStream
    from ldp_common.arrays import Ints
    from ldp_server.engine.contract import Setting
    from ldp_server.engine.release import Release

MAX_LABELS = 64  # the generator has a cell for each two labels in each two communities


@dataclass(frozen=True, eq=False)
class Labels:
    """Each member's place in a public set of `count` labels, or -1 for none."""

    values: Ints
    count: int


@dataclass(frozen=True)
class CentralMethod(Method):
    """Its function is `synthesise(setting, edges, stream)`, and returns the release.

    `edges` is over the roster's indices, and holds arcs if the setting is directed.
    Integer noise comes from `stream`, one stream for each
    use, and every other random choice from `setting.rng`. A method whose trust is "none" is a
    reference line: it reads the graph freely, and its guarantee has an infinite epsilon.
    A fourth argument holds `Labels` or None: the private ones if its guarantee covers labels or
    the setting gives them an epsilon, or the public ones if it takes those.
    """

    PACKAGE, FUNCTION = "simulator.central", "synthesise"

    trust: Literal["central", "none"] = "central"
    neighbours: Neighbours = Neighbours.EDGE
    delta: float = 0.0
    slow: bool = False  # audited and compared only when named
    needs_learn: bool = False  # the extra that brings PyTorch
    max_nodes: int | None = None
    takes_public_labels: bool = False

    @property
    def available(self) -> bool:
        return not self.needs_learn or find_spec("torch") is not None

    @property
    def reads_labels(self) -> bool:
        return self.neighbours is Neighbours.EDGE_OR_LABEL

    def check_fits(
        self, nodes: int, labels: Labels | None = None, public_labels: Labels | None = None
    ) -> None:
        if self.max_nodes is not None and nodes > self.max_nodes:
            other = "node-curator" if self.neighbours is Neighbours.PERSON else "curator"
            raise InputError(
                f"{self.name} takes at most {self.max_nodes:,} nodes, not {nodes:,}; "
                f"{other} has no such limit"
            )
        for given in self._labels_taken(labels, public_labels):
            if given and given.count > MAX_LABELS:
                raise InputError(
                    f"{self.name} takes at most {MAX_LABELS} different labels, not "
                    f"{given.count:,}; merge the rare ones"
                )

    def synthesise(
        self,
        setting: Setting,
        edges: Ints,
        stream: RandomStream,
        labels: Labels | None = None,
        public_labels: Labels | None = None,
    ) -> Release:
        self.check_fits(setting.nodes, labels, public_labels)
        taken = self._labels_taken(labels, public_labels)
        if setting.attributes.label_epsilon and not taken:
            taken = [labels]
        if self.plugin is None:
            return self.function(setting, edges, stream, *taken)
        from ldp_server.engine.checks import check_guarantee, checked_release

        # A copy, so that a plug-in cannot change the graph that it is scored against.
        release = self.plugin(setting, edges.copy(), stream, *taken)
        with self.plugin.blamed():
            release = checked_release(
                release, setting.nodes, max((t.count for t in taken if t), default=0)
            )
            if self.trust != "none":
                check_guarantee(
                    release.guarantee,
                    Guarantee(
                        setting.loss, self.delta, self.neighbours, setting.guarantee.label_epsilon
                    ),
                )
        return release

    def _labels_taken(self, private: Labels | None, public: Labels | None) -> list[Labels | None]:
        return [private] * self.reads_labels + [public] * self.takes_public_labels
