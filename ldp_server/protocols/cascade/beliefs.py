"""What a study has learnt of each member so far, and how new answers update it."""

from dataclasses import dataclass, field, replace

import numpy as np

from ldp_client.core.codec.plans import MAX_GROUPS
from ldp_client.core.questions import Counts
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.compiled import in_threads
from ldp_server.engine.contract import History
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.discovery import discover_blocks
from ldp_server.protocols.cascade.hubs import refuted
from ldp_server.protocols.cascade.observations import (
    Observation,
    cores_in,
    count_observation,
    hub_observations,
    pair_answers,
)
from ldp_server.protocols.cascade.posterior import (
    NONE,
    Affinity,
    block_volumes,
    estimate_affinity,
    place,
)
from ldp_server.protocols.cascade.priors import (
    degree_tiers,
    log_shares,
    log_shares_by_group,
    log_shares_by_tier,
)

_MOST_CELLS = 20_000_000


@dataclass(eq=False)
class Beliefs:
    """Plain arrays, so that the engine can store them between steps."""

    # By member: its estimated degree, a draw of its block, its likeliest block and how sure that
    # is, its fine block within a core, and the label under which others count it. Or `NONE`.
    weights: Floats
    drawn: Ints
    likeliest: Ints
    confidence: Floats
    evidence: Floats  # the log-odds that its answers come from some block, and not from none
    core_blocks: Ints
    listed: Ints
    hubs: Ints
    suspects: Flags  # claimed contacts whom the others deny
    # By block: whether it is a spare, which stands for a community that no core has shown.
    spare: Flags
    communities: Ints  # once settled
    # The number of rounds before the waves. Counts in those are toward a scaffold, not blocks.
    first_wave: Ints
    # By member: its public group, if groups bear on edges. And how far, from 0 to 1.
    groups: Ints = field(default_factory=lambda: np.zeros(0, int))
    group_pull: Floats = field(default_factory=lambda: np.zeros(()))

    @classmethod
    def from_degrees(cls, degrees: Floats, hubs: Ints) -> Beliefs:
        drawn, likeliest, core_blocks, listed = np.full((4, len(degrees)), NONE)
        weights, confidence = degrees.astype(float), np.zeros(len(degrees))
        evidence = np.full(len(degrees), np.inf, np.float32)
        nothing = (
            np.zeros(len(degrees), bool),
            np.zeros(0, bool),
            np.zeros(0, int),
            np.zeros((), int),
        )
        by_member = weights, drawn, likeliest, confidence, evidence, core_blocks, listed
        return cls(*by_member, hubs, *nothing)

    @property
    def count(self) -> int:
        return len(self.spare)

    def observations(self, history: History) -> list[Observation]:
        """Every answer about pairs that bears on blocks, whenever it came."""
        bits = [
            replace(
                core.observation(self.weights[core.members], self.drawn[core.members].clip(0)),
                members=core.members,
            )
            for core in cores_in(history, self.hubs)
        ]
        counts = [
            count_observation(answers, self.weights, self.listed)
            for answers in pair_answers(history, int(self.first_wave))
            if isinstance(answers.question, Counts)
        ]
        return [*bits, *counts, *hub_observations(history, self.hubs, self.weights, self.count)]

    def affinity(self, observations: list[Observation], growing: bool = True) -> Affinity:
        """While `growing`, spares are taken to be communities, which is what makes them so."""
        least_inside = np.where(self.spare, CONFIG.new_inside, CONFIG.least_inside) * growing
        shape = self.count, self.count + len(self.hubs)
        # While growing it is fitted every round, and past some size a sample says as much.
        cells, teachers = sum(len(seen.values) for seen in observations), self.drawn
        if growing and cells > _MOST_CELLS:
            lots = np.random.default_rng(0).random(len(teachers))
            teachers = np.where(lots * cells < _MOST_CELLS, teachers, NONE)
        return estimate_affinity(observations, teachers, self.weights, shape, least_inside)

    def label_volumes(self) -> Floats:
        """Those of the blocks, and then of the hubs."""
        volumes = block_volumes(self.drawn, self.weights, self.count)
        return np.concatenate([volumes, self.weights[self.hubs]])

    def discover(self, history: History, most_spares: int, rng: np.random.Generator) -> None:
        """Find the blocks of each core and list their sure members. The others seed the spares."""
        cores, count = cores_in(history, self.hubs), 0
        rngs = [rng, *rng.spawn(max(len(cores) - 1, 0))]
        discoveries = in_threads(discover_blocks, cores, [self.weights] * len(cores), rngs)
        for core, found in zip(cores, discoveries, strict=True):
            self.core_blocks[core.members] = found.drawn
            self.likeliest[core.members] = np.where(
                found.blocks == NONE, NONE, count + found.blocks
            )
            self.confidence[core.members] = found.confidence
            count += found.blocks.max() + 1
        if count > (most := MAX_GROUPS - max(most_spares, CONFIG.fewest_spares)):
            # A question has no more groups, so the members of the smallest blocks are asked again.
            ranks = np.argsort(np.argsort(-block_volumes(self.likeliest, self.weights, count)))
            self.likeliest = np.append(np.where(ranks < most, ranks, NONE), NONE)[self.likeliest]
            self.confidence[self.likeliest == NONE], count = 0, most

        members, spares = np.flatnonzero(self.core_blocks != NONE), self._spares(most_spares)
        self.spare = np.arange(count + spares) >= count
        left = members[self.likeliest[members] == NONE]
        self.likeliest[left] = count + rng.integers(spares, size=len(left))
        self.drawn[:], self.first_wave = self.likeliest, np.array(len(history))
        # A sorted core's bits say nothing of other cores' blocks, and its unsure are asked again.
        if is_lone := len(cores) == 1:
            self._refine(history, members, rng)
        sure = self.confidence > CONFIG.sure
        self.listed[sure] = self.likeliest[sure]
        if is_lone:
            self._seed_spares(members[~sure[members] & self.spare[self.likeliest[members]]], rng)

    def _spares(self, most: int) -> int:
        """The more of the volume is left unlisted, the more spares there are.

        They grow only in waves. Where the cores leave few members to those, more spares would
        only cut one loose community into arbitrary parts.
        """
        total = self.weights.sum()
        unlisted = self.weights @ (self.confidence <= CONFIG.sure) / total
        in_waves = self.weights @ (self.core_blocks == NONE) - self.weights[self.hubs].sum()
        spares = max(int(most * unlisted**CONFIG.spare_power), CONFIG.fewest_spares)
        return min(spares, 1 + int(2 * spares * in_waves / total))

    def _refine(self, history: History, members: Ints, rng: np.random.Generator) -> None:
        """Draw a core's blocks again under the whole model, which also has the links between
        blocks and the bits on hubs. A member is only as sure as it is steady over the draws."""
        draws = []
        for _ in range(CONFIG.refinements):
            self.update(history, members, rng)
            draws.append(self.drawn[members])
        steady = np.mean(draws[len(draws) // 3 :] == self.likeliest[members], axis=0)
        self.confidence[members] = np.minimum(self.confidence[members], steady)

    def _seed_spares(self, members: Ints, rng: np.random.Generator) -> None:
        """List the best connected of these under random spares, until spares have a start."""
        wanted = CONFIG.seed_volume * self.weights.sum() / max(int(self.spare.sum()), 1)
        lacking = (wanted - block_volumes(self.listed, self.weights, self.count)).clip(
            0
        ) * self.spare
        members = members[np.argsort(-self.weights[members], kind="stable")]
        seeds = members[np.cumsum(self.weights[members]) - self.weights[members] < lacking.sum()]
        if len(seeds):
            labels = rng.choice(self.count, len(seeds), p=lacking / lacking.sum())
            self.listed[seeds] = self.likeliest[seeds] = self.drawn[seeds] = labels

    def update(self, history: History, members: Ints, rng: np.random.Generator) -> None:
        """One round of stochastic EM for these members, on all of their answers."""
        self._place(history, members, rng, *self._prior(members, grown=False))

    def _prior(self, members: Ints, grown: bool) -> tuple[Floats, Ints | None]:
        """The log prior over blocks and, if it is a table, these members' rows in it."""
        overall = log_shares(self.drawn, self.spare)
        if len(self.groups):
            pull = float(self.group_pull)
            return log_shares_by_group(overall, self.drawn, self.groups, pull), self.groups[members]
        if grown:
            tiers = degree_tiers(self.weights)
            return log_shares_by_tier(self.drawn, tiers, self.count), tiers[members]
        return overall, None

    def _place(
        self,
        history: History,
        members: Ints,
        rng: np.random.Generator,
        prior: Floats,
        rows: Ints | None,
        communities: Ints | None = None,
        handicaps: Floats | None = None,
    ) -> None:
        observations = self.observations(history)
        affinity = self.affinity(observations)
        placed = place(observations, members, affinity, prior, rng, communities, rows, handicaps)
        self.drawn[members], self.likeliest[members] = placed.drawn, placed.likeliest
        self.confidence[members], self.evidence[members] = placed.confidence, placed.evidence

    def enlist(self, members: Ints, rng: np.random.Generator) -> None:
        """List the surest of these. Even barely right labels give the next wave a start."""
        if len(members):
            confidence = self.confidence[members]
            bar = min(CONFIG.sure, float(np.quantile(confidence, 1 - CONFIG.always_listed)))
            sure = members[confidence >= bar]
            self.listed[sure] = self.likeliest[sure]
            self._seed_spares(
                members[(confidence < bar) & self.spare[self.likeliest[members]]], rng
            )

    def drop_refuted_hubs(self, history: History, members: Flags) -> None:
        """They become suspects, of whom nothing is believed."""
        false = self.hubs[refuted(history, self.hubs, self.weights, int(members.sum()))]
        if len(false):
            self.suspects[false], self.hubs = True, np.setdiff1d(self.hubs, false)
            self.weights[false] = np.median(self.weights[members])

    def settle(self, history: History, members: Flags, rng: np.random.Generator) -> None:
        """Refit everyone on all answers, which corrects early labels, and fix the communities."""
        self.drop_refuted_hubs(history, members)
        everyone = np.argsort(-self.weights, kind="stable")  # so that a batch has few observations
        everyone = everyone[members[everyone] & ~np.isin(everyone, self.hubs)]
        if len(cores := cores_in(history, self.hubs)) == 1:
            # Only the core: counts that were refitted so would seem to show blocks in any graph.
            core = cores[0].members
            for _ in range(CONFIG.refits):
                self._place(history, core, rng, *self._prior(core, grown=True))
        sizes = block_volumes(self.drawn, None, self.count)
        together, followers = self._merge(history, sizes)
        # In the last pass, bits are read against the likeliest blocks, which are oftener right.
        self.drawn[:] = np.where(self.core_blocks != NONE, self.likeliest, self.drawn)
        # A member that is wrongly put in a community is wrongly paired with everyone there.
        shares = np.bincount(together, sizes) / (sizes.sum() + 1e-9)
        prior = self._prior(everyone, grown=True)
        self._place(history, everyone, rng, *prior, together, CONFIG.size_handicap * shares)

        # Of those who gave no answer, the likeliest block would say only that it is the largest.
        unseen = np.ones(len(members), bool)
        for seen in self.observations(history):
            unseen[seen.members] = False
        self.likeliest[unseen] = self.drawn[unseen].clip(0)
        self.confidence[unseen] = shares[together[self.likeliest[unseen]]]
        self.evidence[unseen] = np.inf
        following = (together[:, None] == together) @ followers
        self.likeliest[self.hubs] = (following + followers / 1000).argmax(axis=0)
        self.confidence[self.hubs] = following.max(axis=0) / (followers.sum(axis=0) + 1e-30)

        sizes = block_volumes(together[self.likeliest[members]], None, together.max() + 1)
        self.communities = np.argsort(np.argsort(-sizes, kind="stable"))[together]

    def _merge(self, history: History, sizes: Floats) -> tuple[Ints, Floats]:
        """Each block's community, and how far its members follow each hub."""
        affinity, volumes = self.affinity(self.observations(history), False), self.label_volumes()
        # To a hub every member has the same weight, whatever its block's volume.
        scales = sizes * self.weights.mean() / (volumes[: self.count] + 1)
        links = affinity.links.copy()
        links[:, self.count :] *= scales[:, None]
        # A spare may hold pieces of several communities, and its weak links would chain them.
        closeness = self.spare * CONFIG.closeness
        together = replace(affinity, links=links).communities(volumes, 1.0, closeness)
        return together[: self.count], affinity.dense[:, self.count :] * sizes[:, None]

    def in_one_block(self) -> Beliefs:
        """The same members, in a graph without communities."""
        drawn, listed = (np.minimum(labels, 0) for labels in (self.drawn, self.listed))
        return replace(
            self,
            drawn=drawn,
            likeliest=np.zeros_like(drawn),
            confidence=np.ones(len(drawn)),
            listed=listed,
            spare=np.zeros(1, bool),
            communities=np.zeros(1, int),
        )
