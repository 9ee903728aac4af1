"""The games for labels, arcs, sides and triangles pass honest code and catch broken code."""

import math

import numpy as np
import pytest

from ldp_client.core import labels, mechanisms, triangles
from ldp_client.core.epsilon import UNIT
from simulator.audit.attributes import attribute_games
from simulator.audit.guessing import Effort, lower_bound, play
from simulator.audit.local import triangles_game
from simulator.methods import METHODS


def bound(name, method="cascade"):
    rng = np.random.default_rng(0)
    games = [triangles_game(UNIT, rng), *attribute_games(METHODS[method], UNIT, rng, True)]
    [game] = [game for game in games if game.name.startswith(name)]
    return max(lower_bound(r.right, r.wrong, 1e-4) for r in play(game, Effort(math.inf, 4000), rng))


def weakened(module, function, place):
    honest = getattr(module, function)

    def broken(*given):
        return honest(*given[:place], 25 * given[place], *given[place + 1 :])

    return module, function, broken


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("private labels", weakened(labels, "decay", 0)),
        ("public labels", weakened(mechanisms, "two_sided_geometric", 1)),
        ("direction", weakened(mechanisms, "two_sided_geometric", 1)),
        ("two sides", weakened(mechanisms, "two_sided_geometric", 1)),
        ("triangles", weakened(triangles, "two_sided_geometric", 1)),
    ],
)
def test_too_little_noise_is_caught(name, fault, monkeypatch):
    assert 0.1 < bound(name) <= 1
    monkeypatch.setattr(*fault)
    assert bound(name) > 1


def test_the_curator_is_caught_if_it_copies_labels(monkeypatch):
    assert bound("private labels", "curator") <= 1
    monkeypatch.setattr(*weakened(labels, "decay", 0))
    assert bound("private labels", "curator") > 1
