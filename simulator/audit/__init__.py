"""A measured lower bound on what each private method reveals about one edge."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from ldp_client.core.epsilon import UNIT
from ldp_common.errors import InputError
from ldp_server.engine.contract import Protocol
from simulator.audit.attributes import attribute_games
from simulator.audit.central import central_games
from simulator.audit.guessing import Effort, Game, Guesses, lower_bound, play
from simulator.audit.local import local_games, triangles_game
from simulator.methods import METHODS, Method, MethodSpec, find_method

FALSE_ALARM = 0.001  # the most often that honest methods, all together, can fail an audit
_MOST_WORKERS = 4
TRIANGLES = "triangles"  # the one kind of pure question that no method asks, only a query


@dataclass(frozen=True)
class Finding:
    """A method's real loss is at least `bound`, as shown by the best of its `results`."""

    method: str
    claim: float
    bound: float
    best: Guesses
    results: tuple[Guesses, ...]

    @property
    def leaks(self) -> bool:
        return self.bound > self.claim


def private_methods() -> list[str]:
    return [name for name, method in METHODS.items() if method.trust != "none" and method.available]


def slow_methods() -> list[str]:
    """Those that are audited only on request."""
    return [name for name in private_methods() if METHODS[name].slow]


def audit(spec: MethodSpec, epsilon: int, effort: Effort, seed: int | None = None) -> Finding:
    """Audit a method at `epsilon` millionths. Without a seed, noise is drawn as when deployed."""
    rng = np.random.default_rng(seed)
    if spec == TRIANGLES:
        name, games = TRIANGLES, [triangles_game(epsilon, rng)]
    else:
        method = find_method(spec)
        name, games = method.name, _games_of(method, epsilon, rng, seeded=seed is not None)
    share = effort.shared_by(len(games))
    with threadpool_limits(1):
        results = tuple(result for game in games for result in play(game, share, rng))
    chance = FALSE_ALARM / (len(private_methods()) + 1) / len(results)
    bounds = [lower_bound(result.right, result.wrong, chance) for result in results]
    return Finding(name, epsilon / UNIT, max(bounds), results[np.argmax(bounds)], results)


def _games_of(method: Method, epsilon: int, rng: np.random.Generator, seeded: bool) -> list[Game]:
    if method.trust == "none":
        raise InputError(f"{method.name} is a reference line, which claims no privacy to audit")
    if isinstance(method, Protocol):
        with method.blamed():
            games = local_games(method, epsilon, rng, seeded)
    else:
        games = central_games(method, epsilon, rng)
    games += attribute_games(method, epsilon, rng, seeded)
    if not games:
        raise InputError(f"{method.name} asked about no pair, so there is nothing to audit")
    return games


def audit_each(methods: Sequence[MethodSpec], epsilon: int, effort: Effort) -> Iterator[Finding]:
    """In the order given, a few methods at a time."""
    one = partial(audit, epsilon=epsilon, effort=effort)
    workers = min(len(methods), os.cpu_count() or 1, _MOST_WORKERS)
    if workers == 1:
        yield from map(one, methods)
    else:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(one, methods)
