"""The distributions that the integer tables really give, in exact arithmetic and by sampling."""

import functools
import itertools
import math
import os
import subprocess
import sys
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import chisquare, dlaplace, geom

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import (
    WORD,
    RandomStream,
    decay,
    geometric,
    scattered_ones,
    two_sided_geometric,
)
from ldp_client.core.questions import KEEP_ALL
from tests.core.helpers import bits

COINS = RandomStream(bytes(range(32)))
# 21,661 and 5,545,177 are where a table gains a higher digit and shrinks to one threshold.
EPSILONS = [1, 1000, 21_660, 21_661, UNIT // 4, UNIT, 5_545_177, 5_545_178, 30 * UNIT, 1000 * UNIT]


def allowed(epsilon):
    """Just under exp(epsilon)."""
    return Fraction(Context(prec=80).exp(Decimal(epsilon) / UNIT)) * (1 - Fraction(1, 10**70))


@functools.cache
def digit_chances(table):
    bounds = [WORD, *table.thresholds[::-1].tolist(), 0]
    return [Fraction(above - below, WORD) for above, below in itertools.pairwise(bounds)]


def chance_of(table, value):
    """Exactly how often `table.sample` gives this value."""
    chances = digit_chances(table)
    if table.higher:
        return chances[value % 256] * chance_of(table.higher, value // 256)
    restarts, digit = divmod(value, len(chances) - 1)
    return chances[-1] ** restarts * chances[digit]


def steps(table):
    """Every value that P(k) / P(k + 1) takes, for any k."""
    chances = digit_chances(table)
    if not table.higher:
        return [chance_of(table, k) / chance_of(table, k + 1) for k in range(len(chances) - 1)]
    carries = [step * chances[255] / chances[0] for step in steps(table.higher)]
    return [a / b for a, b in itertools.pairwise(chances)] + carries


@pytest.mark.parametrize("epsilon", EPSILONS)
def test_a_count_moves_no_probability_by_more_than_epsilon(epsilon):
    ratios = steps(geometric(decay(epsilon)))
    assert 1 < min(ratios) <= max(ratios) < allowed(epsilon)
    assert math.log(min(ratios)) == pytest.approx(min(epsilon / UNIT, 30), rel=1e-3)


def chance_of_ones(table, pattern):
    """Exactly how often `scattered_ones` gives this row."""
    *gaps, rest = map(len, "".join(map(str, pattern)).split("1"))
    runs_off = 1 - sum(chance_of(table, gap) for gap in range(rest))
    return math.prod(chance_of(table, gap) for gap in gaps) * runs_off


@pytest.mark.parametrize("keep", [KEEP_ALL, KEEP_ALL // 3, 1])
@pytest.mark.parametrize("epsilon", EPSILONS)
def test_the_worst_ratio_over_all_lists_and_reports_of_three_bits(epsilon, keep):
    for_stranger, for_contact = bits(2, epsilon, keep=keep).chances
    shown = Fraction(math.floor(for_contact * WORD), WORD)
    patterns = list(itertools.product([0, 1], repeat=3))
    noise = {row: chance_of_ones(geometric(1 - for_stranger), row) for row in patterns}

    @functools.cache
    def chance(report, contacts):
        strangers = [place for place in range(3) if not contacts[place]]
        fitting = [row for row in patterns if all(row[p] == report[p] for p in strangers)]
        tosses = [shown if bit else 1 - shown for bit in itertools.compress(report, contacts)]
        return sum(noise[row] for row in fitting) * math.prod(tosses)

    worst = max(
        chance(report, one) / chance(report, other)
        for report, one, other in itertools.product(patterns, repeat=3)
        if np.not_equal(one, other).sum() == 1
    )
    assert worst < allowed(epsilon)
    assert math.log(worst) == pytest.approx(min(epsilon / UNIT, 30), rel=2e-3)


@pytest.mark.parametrize("keep", [KEEP_ALL, 1000])
@pytest.mark.parametrize("epsilon", [1, UNIT, 8 * UNIT])
def test_a_strangers_bit_does_not_depend_on_how_far_the_nearest_ones_are(epsilon, keep):
    chance = bits(2, epsilon, keep=keep).chances[0]
    table = geometric(1 - chance)
    for before, after in itertools.product([0, 1, 7, 255, 256, 511], repeat=2):
        one = chance_of(table, before) * chance_of(table, after)
        given_the_rest = one / (one + chance_of(table, before + after + 1))
        assert abs(given_the_rest / chance - 1) < 2**-40


@pytest.mark.parametrize("epsilon", EPSILONS)
def test_words_on_both_sides_of_every_threshold_give_the_tables_digit(epsilon):
    table = geometric(decay(epsilon))
    limits = table.thresholds.tolist()
    words = [0, WORD - 1, *limits, *(limit - 1 for limit in limits)]
    words += COINS.words(np.zeros(500, int), np.arange(500)).tolist()
    expected = [sum(limit > word for limit in limits) for word in words]
    assert table.digits(np.array(words, np.uint64)).tolist() == expected


def test_a_toss_is_decided_in_integers(monkeypatch):
    words = np.array([WORD - 3, WORD - 2, WORD - 1], np.uint64)
    monkeypatch.setattr(RandomStream, "words", lambda *_: words)
    assert COINS.tosses(1 - Fraction(3, 2 * WORD), words, words).tolist() == [True, False, False]


def fits(samples, distribution):
    cuts = np.unique(distribution.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 0.9999]))
    expected = np.diff([0, *distribution.cdf(cuts), 1]) * len(samples)
    seen = np.bincount(np.searchsorted(cuts, samples), minlength=len(expected))
    return chisquare(seen, expected).pvalue > 1e-3


@pytest.mark.parametrize("epsilon", [10, 10_000, UNIT // 4, UNIT, 6 * UNIT])
def test_count_noise_fits_the_two_sided_geometric(epsilon):
    noise = two_sided_geometric(COINS, epsilon, np.arange(1000), 400)
    assert noise.dtype == np.int64
    assert fits(noise.ravel(), dlaplace(epsilon / UNIT))


@pytest.mark.parametrize("chance", [Fraction(1, 2), Fraction(1, 50), Fraction(1, 3000)])
def test_scattered_ones_are_independent_to_the_end_of_each_row(chance):
    length, members = int(8 / chance), np.arange(20_000)
    row, place = scattered_ones(COINS, chance, members, np.full(len(members), length))
    ones = np.sort(row * length + place)
    assert place.max() == length - 1 or chance < 0.001
    assert fits(np.diff(ones), geom(float(chance)))


def test_no_two_addresses_or_streams_share_a_word():
    members, slots = np.divmod(np.arange(400), 20)
    sources = [COINS, COINS.deeper()]
    for _ in range(2):
        sources = [COINS, *(stream.substream(n) for stream in sources for n in (0, 1, 1000))]
    sources += [stream.deeper() for stream in sources]
    words = np.concatenate([stream.words(members, slots) for stream in sources])
    assert len(np.unique(words)) == len(words)


def test_coins_do_not_print_their_key():
    assert "secret" not in repr(RandomStream(b"secret".ljust(32)))


FORKS = """
import os
from tests.core.helpers import bits, devices, plan_of

device = devices(400, {0: [1]}, key=None)
def draw(number):
    report = device.answer(plan_of(bits(400), round=number)).data.values
    os.write(1, report.tobytes().hex().encode() + b"\\n")

draw(1)
for _ in range(2):
    if os.fork() == 0:
        draw(2)
        os._exit(0)
    os.wait()
draw(2)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_devices_draw_different_noise(pytestconfig):
    # In a fresh process, since forking one that has used gRPC is unsafe.
    reports = subprocess.check_output([sys.executable, "-c", FORKS], cwd=pytestconfig.rootpath)
    assert len(set(reports.split())) == 4
