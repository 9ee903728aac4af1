"""The audit's game: a fair coin decides whether each chosen pair is an edge, and we guess which.

A guess may use all that a method published, and a pair may be passed over. If the method loses
at most epsilon for an edge, the right guesses are no more than the heads of as many tosses with
odds exp(epsilon), however the pairs depend on each other (Steinke, Nasr and Jagielski, "Privacy
Auditing with One (1) Training Run", 2023). The guesser learns from runs that are not scored, and
is told nothing of the noise, so a fault in the noise cannot mislead it.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, logit

from ldp_common.arrays import Flags, Floats, Ints

_SCORED_PER_TRAINING_RUN = 4
_FEWEST_GAMES = 5  # a method with fewer still gives each only this share of its time
# Standard errors by which a rule must beat chance in training. A low one guesses seldom.
_Z_SCORES = (2.0, 5.0)


class Clues(NamedTuple):
    """What one run shows, a row a pair.

    For independent noise the log-likelihood ratio is a weighted sum of `signs`. Noise that was
    reused cancels in some weighted sum of `values`.
    """

    signs: Flags
    values: Floats


@dataclass(frozen=True)
class Game:
    """`run` takes a flag for each of `pairs` pairs, set if that pair is an edge."""

    name: str
    pairs: int
    run: Callable[[Flags], Clues]


@dataclass(frozen=True)
class Effort:
    """A method's CPU seconds, and the most pairs to score in each of its games."""

    seconds: float = 9.0
    pairs: int = 1_000_000

    def shared_by(self, games: int) -> Effort:
        return Effort(self.seconds / max(games, _FEWEST_GAMES), self.pairs)


@dataclass(frozen=True)
class Guesses:
    game: str
    pairs: int
    right: int
    wrong: int


@dataclass(frozen=True)
class _Rule:
    """Guess an edge where the weighted clues are above `high`, and none where below `low`."""

    kind: int
    weights: Floats
    low: float
    high: float

    def tally(self, clues: Clues, present: Flags) -> Ints:
        """How many guesses are right, and how many are wrong."""
        scores = clues[self.kind] @ self.weights
        right = np.concatenate([present[scores > self.high], ~present[scores < self.low]])
        return np.array([right.sum(), (~right).sum()])


def lower_bound(right: int, wrong: int, chance: float) -> float:
    """Clopper-Pearson: a loss that is above the real one with probability at most `chance`."""
    return max(float(logit(betaincinv(right, wrong + 1, chance))), 0.0) if right else 0.0


def play(game: Game, effort: Effort, rng: np.random.Generator) -> list[Guesses]:
    """Learn a few rules in training, then score each of them on fresh runs."""

    def one_run() -> tuple[Clues, Flags]:
        present = rng.random(game.pairs) < 0.5
        return game.run(present), present

    training = [one_run()]  # not timed: it may compile or import
    stop = time.process_time() + effort.seconds / (1 + _SCORED_PER_TRAINING_RUN)
    most_runs = effort.pairs / game.pairs / _SCORED_PER_TRAINING_RUN
    while len(training) < most_runs and time.process_time() < stop:
        training.append(one_run())
    rules = _learn(training)
    # The rules and the number of runs are fixed before the first scored coin is tossed.
    runs = _SCORED_PER_TRAINING_RUN * max(len(training) - 1, 1)
    tally = np.zeros((len(rules), 2), np.int64)
    for _ in range(runs):
        clues, present = one_run()
        tally += [rule.tally(clues, present) for rule in rules]
    return [Guesses(game.name, runs * game.pairs, *row) for row in tally.tolist()]


def _learn(training: Sequence[tuple[Clues, Flags]]) -> list[_Rule]:
    present = np.concatenate([flags for _, flags in training])
    clues = Clues(*map(np.concatenate, zip(*(seen for seen, _ in training), strict=True)))
    rules = []
    for kind, columns in enumerate[Flags | Floats](clues):
        centred = columns - columns.mean(axis=0, dtype=np.float64)
        weights = np.linalg.lstsq(centred.T @ centred, centred.T @ present, rcond=1e-12)[0]
        scores = columns @ weights
        for z in _Z_SCORES:
            high, low = _best_cut(scores, present, z), -_best_cut(-scores, ~present, z)
            sides = (low, math.inf), (-math.inf, high), (min(low, high), high)
            options = [_Rule(kind, weights, *cuts) for cuts in sides]
            right, wrong = np.transpose([rule.tally(clues, present) for rule in options])
            rules.append(options[np.argmax(_wilson_bound(right, wrong, z))])
    return rules


def _best_cut(scores: Floats, right: Flags, z: float) -> float:
    """The score above which guesses look surest."""
    order = np.argsort(-scores)
    falling, hits = scores[order], right[order].astype(int).cumsum()
    steps = np.flatnonzero(falling[:-1] - falling[1:] > 1e-9)
    if not len(steps):
        return math.inf
    best = steps[np.argmax(_wilson_bound(hits[steps], steps + 1 - hits[steps], z))]
    return float(falling[best : best + 2].mean())


def _wilson_bound(right: Ints, wrong: Ints, z: float) -> Floats:
    """A lower bound on the share of right guesses, `z` standard errors down."""
    total = right + wrong
    spread = z * np.sqrt(right * (wrong / np.maximum(total, 1)) + z**2 / 4)
    return (right + z**2 / 2 - spread) / (total + z**2)
