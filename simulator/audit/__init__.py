"""A measured lower bound on what each private method reveals about one edge."""

from __future__ import annotations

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
from ldp_server.protocols import PROTOCOLS
from simulator.audit.central import central_games
from simulator.audit.guessing import Effort, Result, lower_bound, play
from simulator.audit.local import local_games
from simulator.central import CENTRAL_METHODS
from simulator.methods import METHODS, find_method

FALSE_ALARM = 0.001  # the most often that honest methods, all together, can fail an audit
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Finding:
    """A method's real loss is at least `bound`, as shown by the best of its `results`."""

    method: str
    claim: float
    bound: float
    best: Result
    results: tuple[Result, ...]

    @property
    def leaks(self) -> bool:
        return self.bound > self.claim


def private_methods() -> list[str]:
    return [name for name, method in METHODS.items() if method.trust != "none" and method.available]


def slow_methods() -> list[str]:
    """Those that are audited only on request."""
    slow = {name for name, method in CENTRAL_METHODS.items() if method.slow}
    return [name for name in private_methods() if name in slow]


def audit(method: str, epsilon: int, effort: Effort, seed: int | None = None) -> Finding:
    """Audit a method at `epsilon` millionths. Without a seed, noise is drawn as when deployed."""
    trust = find_method(method).trust
    if trust == "none":
        raise InputError(f"{method} is a reference line, which claims no privacy to audit")
    rng = np.random.default_rng(seed)
    if trust == "local":
        games = local_games(PROTOCOLS[method], epsilon, rng, seeded=seed is not None)
    else:
        games = central_games(CENTRAL_METHODS[method], epsilon, rng)
    share = effort.shared_by(len(games))
    with threadpool_limits(1):
        results = tuple(result for game in games for result in play(game, share, rng))
    chance = FALSE_ALARM / len(private_methods()) / len(results)
    bounds = [lower_bound(result.right, result.wrong, chance) for result in results]
    return Finding(method, epsilon / UNIT, max(bounds), results[np.argmax(bounds)], results)


def audit_each(methods: Sequence[str], epsilon: int, effort: Effort) -> Iterator[Finding]:
    """In the order given, a few methods at a time."""
    one = partial(audit, epsilon=epsilon, effort=effort)
    workers = min(len(methods), os.cpu_count() or 1, _MOST_WORKERS)
    if workers == 1:
        yield from map(one, methods)
    else:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(one, methods)
