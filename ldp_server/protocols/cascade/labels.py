"""How labels mix, from counts toward them, and a graph that mixes likewise.

The groups that are counted are public labels, or private ones after randomised response. If that
tells the truth with the share a and is otherwise uniform, a table T of ends between true labels
is seen as N, where N - uu'/V = a^2 (T - vv'/V). Here u and v are the tables' row sums, V is their
total, and u = a v + (1 - a) V / L. A public label has a = 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ldp_client.core.labels import truthful_share
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.attributes import Attributes
from ldp_server.engine.release import Release
from ldp_server.engine.variances import noise_variance
from ldp_server.generators.block_model import BlockModel
from ldp_server.generators.mixing import remix, with_trace
from ldp_server.graphs.wiring import ends_between
from ldp_server.protocols.cascade.check import interval

_DEVIATIONS = 2.5  # a difference of fewer standard errors is put down to noise
_DRAWN_DOUBT = 0.3
_SPREADS = np.append(0, np.geomspace(0.01, 100, 25))
_LEAST_GAIN = 4.0  # in log-likelihood, for cells to differ from the draft's at all
_BLOCK_PRIOR = 3.0  # members' worth of the overall shares, in each block's mix of labels
_OVERALL_PRIOR = 1.0  # members of each label, in the overall shares
_EM_STEPS = 40


@dataclass(frozen=True, eq=False)
class LabelTable:
    """Noisy `ends_between` the members' `groups`, and the variance of each cell.

    `truthful` is a in the formula above. Members without a public label form a last group.
    """

    groups: Ints
    ends: Floats
    variance: Floats
    truthful: float

    @classmethod
    def of(
        cls,
        attributes: Attributes,
        groups: Ints,
        counts: Sequence[Answers],
        degrees: Answers,
        trusted: Flags,
    ) -> LabelTable:
        """From oriented counts toward the groups, and the degrees, which give its row sums."""
        size = group_count(attributes)
        sums, precision = np.zeros((2, size, size))
        for answers in counts:
            once, variance = _totals(answers, groups, size, trusted)
            once = np.pad(once, ((0, 0), (0, size - once.shape[1])))
            sums += once / variance[:, None]
            precision += 1 / variance[:, None]
        variance = (1 / precision + 1 / precision.T) * (1 + np.eye(size))
        ends = sums / precision + (sums / precision).T

        # Generalised least squares: each cell gives way to the row sums as far as it is unsure.
        volumes, volume_variance = _totals(degrees, groups, size, trusted)
        apart = variance * (1 - np.eye(size))
        covariance = apart + np.diag(variance.sum(axis=1) + volume_variance)
        pull = np.linalg.solve(covariance, volumes[:, 0] - ends.sum(axis=1))
        ends += apart * np.add.outer(pull, pull) + np.diag(variance.diagonal() * pull)
        return cls(groups, ends, variance, truthfulness(attributes))

    @cached_property
    def total(self) -> float:
        return max(float(self.ends.sum()), 1.0)

    @cached_property
    def shares(self) -> Floats:
        """Each group's share of the ends."""
        volumes = np.maximum(self.ends.sum(axis=1), 1e-9)
        return volumes / volumes.sum()

    @property
    def modularity(self) -> tuple[float, float]:
        """That of the groups on the true graph, and its standard error."""
        inside = np.trace(self.ends) / self.total - self.shares @ self.shares
        return float(inside), math.sqrt(np.trace(self.variance)) / self.total

    @property
    def assortativity(self) -> float:
        """From 0 if the groups may have nothing to do with edges, to 1 if no edge leaves one."""
        most = max(1 - float(self.shares @ self.shares), 1e-9)
        return float(np.clip(_beyond_noise(*self.modularity) / most, 0, 1))

    def target(self, draft: Floats) -> Floats | None:
        """The table of true labels, with the row sums of a `draft` that is also its prior.

        The share inside labels is fitted first, as it is far better known than any one cell.
        None if the counts give no reason to change the draft.
        """
        total, squared = draft.sum(), self.truthful**2
        shares = self.shares if self.truthful == 1 else draft.sum(axis=1) / total
        neutral = np.outer(self.shares, self.shares)
        seen = np.outer(shares, shares) + (self.ends / self.total - neutral) / squared
        # Randomising the labels scatters edges over the cells, on top of the counts' own noise.
        scatter = 2 * (1 - squared) * neutral * self.total
        variance = (self.variance + scatter) * (total / self.total / squared) ** 2
        seen *= total

        # Drawn labels are partly wrong, so then the draft is a weak reason to doubt the counts.
        error = math.sqrt(np.trace(variance)) * (1 if self.truthful == 1 else _DRAWN_DOUBT)
        lack = _beyond_noise(np.trace(seen) - np.trace(draft), error)
        inside, volumes = np.clip(np.trace(draft) + lack, 0, total), draft.sum(axis=1)
        smooth = 0.9 * draft + 0.1 * np.outer(volumes, volumes) / total + 1e-9
        prior = with_trace(smooth, volumes, inside)
        gain, cells = _shrunk(seen, variance, prior)
        if not lack and _shrunk(seen, variance, draft + 1e-9)[0] < _LEAST_GAIN:
            return None
        return with_trace(cells if gain > _LEAST_GAIN else prior, volumes, inside)


def group_count(attributes: Attributes) -> int:
    public = attributes.public_labels
    return len(attributes.label_names) + int(public is not None and (public < 0).any())


def public_groups(attributes: Attributes) -> Ints:
    assert attributes.public_labels is not None
    return attributes.public_labels.astype(np.int64) % (len(attributes.label_names) + 1)


def truthfulness(attributes: Attributes) -> float:
    epsilon = attributes.label_epsilon
    return float(truthful_share(epsilon, len(attributes.label_names))) if epsilon else 1.0


def labelled(
    release: Release,
    model: BlockModel,
    attributes: Attributes,
    table: LabelTable,
    rng: np.random.Generator,
) -> Release:
    """The release with a label for each member, and with edges that mix as `table` says."""
    labels, size = attributes.public_labels, len(table.ends)
    classes = table.groups
    if labels is None:
        labels = classes = _drawn_labels(table, model.blocks, model.degrees > 0, rng)
    release = replace(release, labels=labels)
    if not len(release.edges):
        return release
    target = table.target(ends_between(release.edges, classes, size).astype(float))
    if target is not None:
        release = replace(release, edges=remix(release.edges, model, classes, target, rng))

    modularity, error = table.modularity
    found = math.inf if release.modularity is None else max(release.modularity[0], 0)
    if attributes.label_epsilon or modularity - _DEVIATIONS * error < found:
        return release
    # The labels are better communities than any that the study found.
    known = interval(modularity, error**2 + _total_variance(table, modularity), -0.5, 1)
    return replace(release, communities=classes, confidence=None, modularity=known)


def _total_variance(table: LabelTable, modularity: float) -> float:
    """What the noise in the table's total adds to the variance of its modularity, at most."""
    return float(2 * table.variance.sum() * (modularity / table.total) ** 2)


def _totals(answers: Answers, groups: Ints, size: int, trusted: Flags) -> tuple[Floats, Floats]:
    """Each group's total of each count, scaled up for the silent; and the variance, by group."""
    question = answers.question
    rows = np.flatnonzero((trusted & question.scope)[answers.members])
    own, shape = groups[answers.members[rows]], (size, len(answers.members))
    totals = sp.csr_array((np.ones(len(rows)), (own, rows)), shape=shape) @ answers.counts
    replies = np.bincount(own, minlength=size)
    members = np.bincount(groups[question.scope], minlength=size)
    scale = members / np.maximum(replies, 1)
    variance = noise_variance(question) * members * scale + (scale - 1).clip(0) * np.abs(
        totals
    ).max(1)
    return totals * scale[:, None], variance + 1e-6


def _beyond_noise(value: float, error: float) -> float:
    """0 within `_DEVIATIONS` errors of 0, and soon all of the value beyond that."""
    return value * (1 - min(_DEVIATIONS * error / (abs(value) + 1e-30), 1) ** 8)


def _shrunk(seen: Floats, variance: Floats, prior: Floats) -> tuple[float, Floats]:
    """Empirical Bayes: the log-likelihood that cells gain by differing from the prior's, and
    their posterior means. A cell's prior variance is a fitted multiple of its size to the 1.5."""
    leeway = _SPREADS[:, None, None] * (prior + 1) ** 1.5
    spread = leeway + variance + prior
    likelihoods = -((seen - prior) ** 2 / spread + np.log(spread)).sum(axis=(1, 2)) / 4
    best = likelihoods.argmax()
    cells = prior + (seen - prior) * leeway[best] / (leeway[best] + variance)
    return float(likelihoods[best] - likelihoods[0]), np.maximum(cells, prior / 20)


def _drawn_labels(
    table: LabelTable, blocks: Ints, members: Flags, rng: np.random.Generator
) -> Ints:
    """A draw from each member's posterior, given its answer and its block's mix of labels."""
    size, count = len(table.ends), blocks.max() + 1
    response = table.truthful * np.eye(size) + (1 - table.truthful) / size
    cells = blocks * size + table.groups
    answers = np.bincount(cells[members], minlength=count * size).reshape(count, size)

    def mixes(answers: Ints, prior: Floats) -> Floats:
        mix = np.tile(prior / prior.sum(), (len(answers), 1))
        for _ in range(_EM_STEPS):
            mix = mix * ((answers / (mix @ response)) @ response) + prior
            mix /= mix.sum(axis=1, keepdims=True)
        return mix

    overall = mixes(answers.sum(axis=0, keepdims=True), np.full(size, _OVERALL_PRIOR))[0]
    mix = mixes(answers, _BLOCK_PRIOR * overall)
    # The posterior is the answer itself, or else a fresh draw from the block's mix.
    told = table.truthful * mix[blocks, table.groups]
    kept = rng.random(len(blocks)) * (told + (1 - table.truthful) / size) < told
    fresh = np.searchsorted(mix.cumsum(), blocks + rng.random(len(blocks))) - blocks * size
    return np.where(kept, table.groups, fresh.clip(0, size - 1))
