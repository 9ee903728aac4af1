"""Every simulated client's private list, dealt out so that each batch holds only its own."""

import hashlib
import os
from dataclasses import dataclass, replace

import numpy as np

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.reports import Reports
from ldp_client.core.labels import randomised_labels
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import Plan, Study
from ldp_client.core.responder import Responder
from ldp_common.arrays import Flags, Ints, Rows
from ldp_server.graphs.edges import adjacency
from simulator.fleets.liars import with_liars

NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Keys:
    """All the randomness of one run. Without a seed it is secret, and is never written out."""

    master: bytes

    @classmethod
    def of(cls, seed: int | None) -> Keys:
        return cls(os.urandom(32) if seed is None else str(seed).encode())

    def __repr__(self) -> str:
        return "Keys(...)"

    def key(self, purpose: str) -> bytes:
        return hashlib.sha256(purpose.encode() + b"/" + self.master).digest()

    def seed(self, purpose: str) -> int:
        return int.from_bytes(self.key(purpose))


@dataclass(frozen=True, eq=False)
class Population:
    """Row `u` of `contacts` is member `u`'s list. It goes silent in round `leaves_at[u]`.

    In a shard, rows count from the member `first`. With `wake_seconds`, devices are not always
    on: each wakes that often, but for a share of `missed_wakes`.
    """

    study: Study
    contacts: Rows
    leaves_at: Ints
    noise_key: bytes
    first: int = 0
    wake_seconds: float = 0.0
    missed_wakes: float = 0.0
    wake_seed: int = 0
    noisy_labels: Ints | None = None
    senders: Rows | None = None  # in a directed study, who has an arc to each member

    @classmethod
    def of(
        cls,
        study: Study,
        edges: Ints,
        keys: Keys,
        dropout: float = 0.0,
        max_rounds: int = 1,
        liars: float = 0.0,
        attack: str = "swap",
        one_sided: float = 0.0,
        directed: bool = False,
        wake_seconds: float = 0.0,
        missed_wakes: float = 0.0,
        labels: Ints | None = None,
        items: Flags | None = None,
    ) -> Population:
        """A `dropout` share leaves for good: half before round 1 and half just after it.

        In a study of one round they all leave before it. A share of `liars` follows the protocol,
        but from the list that `attack` invents.

        A `one_sided` share of the edges is listed by one end only, chosen at random. If `directed`,
        each edge is listed only by its first end. In a directed study, `edges` are arcs.
        """
        rng = np.random.default_rng(keys.seed("dropouts"))
        leavers = rng.choice(study.nodes, round(dropout * study.nodes), replace=False)
        leaves_at = np.full(study.nodes, NEVER)
        leaves_at[leavers] = 1 + np.arange(len(leavers)) % min(2, max_rounds)
        if items is not None:  # they have no devices
            leaves_at[items] = 1
        rng = np.random.default_rng(keys.seed("one-sided"))
        contacts = _lists(edges, study.nodes, one_sided, directed or study.directed, rng)
        senders = _lists(edges[:, ::-1], study.nodes, 0, True, rng) if study.directed else None
        if liars:
            contacts = with_liars(
                contacts, liars, attack, np.random.default_rng(keys.seed("liars"))
            )
        waking = wake_seconds, missed_wakes, keys.seed("wakes")
        noisy = None
        if labels is not None and study.label_epsilon:
            stream, terms = (
                RandomStream(keys.key("labels")),
                (len(study.label_set), study.label_epsilon),
            )
            noisy = randomised_labels(labels, *terms, np.arange(study.nodes), stream)
        return cls(study, contacts, leaves_at, keys.key("noise"), 0, *waking, noisy, senders)

    def batches(self, size: int) -> list[Batch]:
        rows = np.arange(len(self.contacts))
        shared = Accountant.empty(self.study.nodes, self.study.delta)
        return [self._batch(rows[start : start + size], shared) for start in rows[::size]]

    def shards(self, most: int) -> list[Population]:
        """Equal runs of members, each holding only its own lists."""
        size = -(-self.study.nodes // most)
        runs = [slice(first, first + size) for first in range(0, self.study.nodes, size)]
        return [
            replace(
                self,
                contacts=self.contacts.take(run),
                leaves_at=self.leaves_at[run],
                first=run.start,
                senders=self.senders and self.senders.take(run),
                noisy_labels=None if self.noisy_labels is None else self.noisy_labels[run],
            )
            for run in runs
        ]

    def absent_from(self, plan: Plan) -> int:
        """How many of those asked will not report: a fleet need not wait out a real deadline."""
        return int((plan.asked & (self.leaves_at <= plan.round)).sum())

    def _batch(self, rows: Ints, accountant: Accountant) -> Batch:
        members, contacts = self.first + rows, self.contacts.view(rows[0], rows[-1] + 1)
        labels = None if self.noisy_labels is None else self.noisy_labels[rows]
        devices = Responder(
            self.study,
            members,
            contacts,
            self.noise_key,
            accountant,
            labels,
            self.senders and self.senders.take(rows),
        )
        return Batch(devices, self.leaves_at[rows])


@dataclass(frozen=True, eq=False)
class Batch:
    """Clients that answer together."""

    devices: Responder
    leaves_at: Ints

    def answer(self, plan: Plan) -> Reports:
        """The reports of those who are asked and still present. There may be none."""
        reports = self.devices.answer(plan)
        present = self.leaves_at[plan.asked[self.devices.members]] > plan.round
        return reports if present.all() else reports.take(np.flatnonzero(present))


def _lists(
    edges: Ints, nodes: int, one_sided: float, directed: bool, rng: np.random.Generator
) -> Rows:
    if not (one_sided or directed):
        matrix = adjacency(edges, nodes)
        return Rows(matrix.indices, matrix.indptr.astype(np.int64))
    arcs = edges
    if not directed:
        draws = rng.random(len(edges))
        forward, backward = draws >= one_sided / 2, draws < 1 - one_sided / 2
        arcs = np.concatenate([edges[forward], edges[backward, ::-1]])
    listed = arcs[np.argsort(arcs[:, 0], kind="stable"), 1]
    return Rows.of_sizes(listed, np.bincount(arcs[:, 0], minlength=nodes))
