"""Each member's degree, and the distribution of degrees, from noisy evidence.

The distribution is learnt from the evidence itself (empirical Bayes): it is log-normal where
the noise hides its shape, and follows the data where it does not.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.interpolate import BSpline
from scipy.optimize import minimize
from scipy.special import softmax

from ldp_client.core.questions import refine
from ldp_common.arrays import Flags, Floats, Ints, Rows, chunks, ranges
from ldp_server.engine.answers import Answers
from ldp_server.engine.variances import count_variance

_SPLINES = 12
_STIFFNESS = 20.0
_ENTRIES_AT_ONCE = 1 << 21
_CLUMPING = 3.0  # how much more than binomially a member's edges vary between parts
_TAIL = 7.0  # a likelihood is cut off this many scales from its centre


@dataclass(frozen=True, eq=False)
class Sightings:
    """`found[u]` is an unbiased count, with noise of this variance, of `u`'s edges to a part of
    the graph. That part holds this `share` of the ends of all edges."""

    found: Floats
    variance: Floats
    share: Floats

    def spread(self, members: Ints | slice, degrees: Floats | Ints) -> Floats:
        """The variance of `found` for members of these degrees."""
        share = self.share[members]
        return self.variance[members] + _CLUMPING * share * (1 - share) * degrees + 0.02


@dataclass(frozen=True, eq=False)
class DegreeEvidence:
    """`noisy[u]` is `u`'s degree plus two-sided geometric noise, wherever `reported[u]`."""

    noisy: Ints
    reported: Flags
    epsilon: float
    sightings: Sightings | None = None
    often_zero: bool = False  # as a member's arcs in one direction are
    most: int | None = None  # the greatest possible degree, if that is not all the other members

    def rough_moments(self) -> tuple[float, float]:
        """The mean and variance of the degrees, or as much as the noise could hide."""
        noisy = self.noisy[self.reported] if self.reported.any() else np.zeros(1)
        noise = count_variance(np.exp(-self.epsilon))
        mean = np.clip(
            max(noisy.mean(), np.sqrt(noise / len(noisy))), 1, self.most or len(self.noisy)
        )
        return mean, max(noisy.var() - noise, noise / np.sqrt(len(noisy)), mean)

    def without_partial_sightings(self) -> DegreeEvidence:
        """Those who gave no degree keep theirs, having nothing else."""
        if not (seen := self.sightings):
            return self
        kept = (seen.share > 0.99) | ~self.reported
        return replace(
            self, sightings=Sightings(seen.found * kept, seen.variance, seen.share * kept)
        )

    @cached_property
    def windows(self) -> tuple[Ints, Ints]:
        """The least and greatest degree worth considering for each member."""
        reach = _TAIL / self.epsilon
        typical = np.quantile(np.where(self.reported, self.noisy, 0), 0.995) + 2
        low = np.where(self.reported, self.noisy - reach, 0)
        high = np.where(self.reported, np.maximum(self.noisy, 1) + reach, typical)
        if seen := self.sightings:
            centre = np.maximum(seen.found, 0) / (seen.share + 1e-9)
            spread = 5 * np.sqrt(seen.spread(slice(None), centre + 2)) / (seen.share + 1e-9)
            better = spread < np.where(self.reported, reach, 10 * typical)
            low = np.where(better, centre - spread, low)
            high = np.where(better, centre + spread, high)
        top = self.most or len(self.noisy) - 1
        return np.clip(low, 0, top).astype(int), np.clip(np.ceil(high), 1, top).astype(int)

    def kinds(self) -> tuple[Ints, Ints]:
        """Each member's kind, and one member of each kind. Those of a kind have equal evidence."""
        sighted = self.sightings.share > 0 if self.sightings else False
        alone = np.where(sighted, np.arange(1, len(self.noisy) + 1), 0)
        told = np.where(self.reported, self.noisy - self.noisy.min() + 1, 0)
        return refine(alone, told)

    def likelihoods(self, members: Ints, highest: int) -> sp.csr_array:
        """A row for each member and a column for each degree."""
        low, high = self.windows
        sizes = (high - low + 1)[members]
        degrees = Rows.of_sizes(ranges(low[members], sizes), sizes)
        degree, member = degrees.values, np.repeat(members, sizes)
        log = np.abs(self.noisy[member] - degree) * (-self.epsilon * self.reported)[member]
        if seen := self.sightings:
            spread = seen.spread(member, degree)
            miss = seen.found[member] - seen.share[member] * degree
            log -= (miss**2 / spread + np.log(spread)) / 2
        log -= np.repeat(np.maximum.reduceat(log, degrees.offsets[:-1]), sizes)
        shape = len(members), highest + 1
        return sp.csr_array((np.exp(log), degree, degrees.offsets), shape=shape)


@dataclass(frozen=True, eq=False)
class Degrees:
    """Posterior means and variances, one draw from the posterior, and its central 95%."""

    mean: Floats
    variance: Floats
    draw: Ints
    intervals: Ints

    def sequence(self, total: float, rng: np.random.Generator, most: int | None = None) -> Ints:
        """Degrees with the spread of a draw and the order of the means, which err least.

        They add up to about `total`, as the least certain of them give way.
        """
        draw = self.draw
        for _ in range(3):
            give = self.variance * (draw > 1)
            shift = np.clip((total - draw.sum()) * give / (give.sum() + 1), -give, give)
            moved = draw + np.floor(shift + rng.random(len(draw))).astype(np.int64)
            draw = np.clip(moved, np.minimum(draw, 1), most or len(draw) - 1)
        sequence = np.empty_like(draw)
        sequence[np.argsort(self.mean, kind="stable")] = np.sort(draw)
        return sequence


def member_degrees(
    answers: Answers,
    members: Flags,
    trusted: Flags,
    rng: np.random.Generator,
    sightings: Sightings | None = None,
) -> Degrees:
    """From the answers of the `trusted` among `members`. Anyone else on the roster gets 0."""
    noisy, rows = np.zeros(len(members), np.int64), np.flatnonzero(members)
    noisy[answers.members] = answers.counts[:, 0]
    reported = answers.answered & trusted
    if sightings:
        sightings = Sightings(*(values[rows] for values in vars(sightings).values()))
    evidence = DegreeEvidence((noisy * reported)[rows], reported[rows], answers.epsilon, sightings)

    def spread(values: Any) -> Any:
        full = np.zeros((len(members), *values.shape[1:]), values.dtype)
        full[rows] = values
        return full

    return Degrees(*map(spread, vars(estimate_degrees(evidence, rng)).values()))


def estimate_degrees(evidence: DegreeEvidence, rng: np.random.Generator) -> Degrees:
    """Sightings of part of a list help to rank members, but would warp the distribution: the
    well connected favour each other, so a part is a biased sample. Only the means use them."""
    unbiased = evidence.without_partial_sightings()
    highest = max(evidence.windows[1].max(), unbiased.windows[1].max())
    prior = _fit_prior(unbiased, int(highest), rng)
    degrees = _posterior(unbiased, prior, rng)
    if evidence.sightings:
        return replace(degrees, mean=_posterior(evidence, prior, rng).mean)
    return degrees


def _posterior(evidence: DegreeEvidence, prior: Floats, rng: np.random.Generator) -> Degrees:
    low, high = evidence.windows
    kinds, examples = evidence.kinds()
    degrees, (mean, square) = np.arange(len(prior)), np.empty((2, len(examples)))
    picks = np.empty((len(kinds), 3), np.int64)
    levels = np.tile([0.0, 0.025, 0.975], (len(kinds), 1))
    levels[:, 0] = rng.uniform(1e-6, 1 - 1e-6, len(kinds))
    for part in chunks((high - low + 1)[examples], _ENTRIES_AT_ONCE):
        posterior = evidence.likelihoods(examples[part], len(prior) - 1)
        posterior.data *= prior[posterior.indices]
        posterior.data /= np.repeat(posterior.sum(axis=1), np.diff(posterior.indptr))
        mean[part], square[part] = posterior @ degrees, posterior @ degrees**2
        # Each row sums to 1, so one running sum serves them all.
        members = np.flatnonzero((part.start <= kinds) & (kinds < part.stop))
        places = kinds[members, None] - part.start + levels[members]
        picks[members] = posterior.indices[np.searchsorted(np.cumsum(posterior.data), places)]
    variance = np.maximum(square - mean**2, 0)
    return Degrees(mean[kinds], variance[kinds], picks[:, 0], picks[:, 1:])


def _fit_prior(evidence: DegreeEvidence, highest: int, rng: np.random.Generator) -> Floats:
    """Maximise the marginal likelihood over a spline in log-degree (Efron's g-modelling)."""
    low, high = evidence.windows
    # The largest degrees are rare and shape the tail, so a sample keeps them all.
    surplus = max((high - low + 1).sum() / (_ENTRIES_AT_ONCE / 2), 1)
    weights = np.where(high > np.quantile(high, 1 - 0.1 / surplus), 1, surplus)
    sample = np.flatnonzero(rng.random(len(low)) * weights < 1)
    likelihoods, weights = evidence.likelihoods(sample, highest), weights[sample]

    basis, penalty, start = _prior_family(highest, *evidence.rough_moments())
    if evidence.often_zero:
        penalty[-1, -1], start[-1] = 0.2, 0

    def loss(parameters: Floats) -> tuple[float, Floats]:
        prior = softmax(basis @ parameters) + 1e-200
        marginal = likelihoods @ prior
        histogram = prior * ((weights / marginal) @ likelihoods)
        pull = penalty @ (parameters - start)
        value = (parameters - start) @ pull / 2 - weights @ np.log(marginal)
        return value, pull - (histogram - weights.sum() * prior) @ basis

    fit = minimize(loss, start, jac=True, method="BFGS", options={"maxiter": 80, "gtol": 0.02})
    return softmax(basis @ fit.x) + 1e-200


def _prior_family(highest: int, mean: float, variance: float) -> tuple[Floats, Floats, Floats]:
    """The basis of log-probabilities over degrees 0..highest, its penalty and its centre."""
    position = np.log(np.maximum(np.arange(highest + 1), 1))
    step = (position[-1] + 0.01) / (_SPLINES - 3)
    knots = step * np.arange(-3, _SPLINES + 1)
    splines = BSpline.design_matrix(position, knots, 3).toarray()
    basis = np.column_stack([splines, np.arange(highest + 1) == 0])

    # Third differences vanish for a log-normal. The last parameter sets how much rarer degree 0
    # is than degree 1: people seldom join a social graph to have no contacts.
    bends = np.diff(np.eye(_SPLINES, _SPLINES + 1), 3, axis=0)
    penalty = _STIFFNESS * bends.T @ bends + np.diag([1e-3] * _SPLINES + [15.0])
    width = np.log1p(variance / mean**2)
    log_normal = -((knots[2:-2] - np.log(mean) + width / 2) ** 2) / (2 * width) - knots[2:-2]
    start = np.append(log_normal, -4.0)
    return basis, penalty, start
