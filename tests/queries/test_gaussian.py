import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import chisquare

from ldp_client.core.accounting import Accountant
from ldp_client.core.epsilon import DELTA_UNIT, UNIT, delta_units
from ldp_client.core.gaussian import deviation_at, discrete_gaussian, epsilon_within, loss_of
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import Study
from ldp_client.core.responder import Responder
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_server.engine.answers import gather_answers
from tests.core.helpers import counts, plan_of, rows

COINS, DELTA = RandomStream(b"k" * 32), delta_units(1e-6)


def chances(deviation, values):
    weights = np.exp(-np.square(values / float(deviation)) / 2)
    return weights / weights.sum()


@pytest.mark.parametrize("deviation", [Fraction(1, 3), Fraction(4, 5), 1, deviation_at(156_061)])
def test_the_noise_is_discrete_gaussian(deviation):
    noise = discrete_gaussian(COINS, deviation, np.arange(100), 1500).ravel()
    values, reach = np.arange(-100, 101), math.ceil(3 * deviation)
    expected = np.bincount(values.clip(-reach, reach) + reach, chances(deviation, values))
    seen = np.bincount(noise.clip(-reach, reach) + reach)
    assert chisquare(seen, expected * len(noise)).pvalue > 0.001
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.01


def test_a_members_noise_does_not_depend_on_its_batch():
    together = discrete_gaussian(COINS, Fraction(7, 2), np.arange(20), 5)
    assert (discrete_gaussian(COINS, Fraction(7, 2), np.array([13]), 5) == together[13]).all()


@pytest.mark.parametrize("epsilons", [[0.1], [0.05] * 40, [0.3, 0.01, 0.2, 1.0]])
def test_composition_agrees_with_opacus(epsilons):
    opacus = pytest.importorskip("opacus.accountants").RDPAccountant()
    accountant = Accountant.empty(3, DELTA)
    for epsilon in epsilons:
        accountant = accountant.after(
            plan_of(counts([0] * 3, round(epsilon * UNIT), gaussian=True))
        )
    for loss in (accountant.device_loss(), accountant.edge_loss()):
        for epsilon in epsilons:  # one end's answers, and then the other's too
            opacus.step(noise_multiplier=1 / epsilon, sample_rate=1)
        theirs = opacus.get_epsilon(1e-6, alphas=list(1 + np.geomspace(0.1, 1000, 1000)))
        assert theirs * 0.9999 <= loss / UNIT <= theirs * 1.003


@pytest.mark.parametrize("loss", [0.1, 1, 8])
@pytest.mark.parametrize("answers", [1, 2, 10])
def test_the_true_delta_of_the_discrete_noise_is_within_the_stated_one(loss, answers):
    each = epsilon_within(int(loss * UNIT), DELTA, answers)
    assert (
        loss_of(answers * each**2, DELTA) <= loss * UNIT < loss_of(answers * (each + 1) ** 2, DELTA)
    )
    deviation = float(deviation_at(each))
    reach = math.ceil(10 * deviation)
    # The likelihood ratio depends on the sum of the draws alone.
    one, summed = chances(deviation, np.arange(-reach, reach + 1)), np.ones(1)
    for _ in range(answers):
        summed = np.convolve(summed, one)
    losses = (answers + 2 * (np.arange(len(summed)) - answers * reach)) / (2 * deviation**2)
    true_delta = (summed * -np.expm1(np.minimum(loss - losses, 0))).sum()
    assert 0.01 < true_delta / (DELTA / DELTA_UNIT) < 1


def test_a_device_adds_gaussian_noise_only_within_a_study_that_has_a_delta():
    pure, nodes = Study("s", "test", 2000, 2 * UNIT, UNIT), np.arange(2000)
    question, nobody = counts([0] * 2000, UNIT // 5, gaussian=True), rows([[]] * 2000)
    plan = plan_of(question)
    with pytest.raises(MalformedError, match="no delta"):
        Responder(pure, nodes, nobody).answer(plan)
    devices = Responder(replace(pure, delta=DELTA), nodes, nobody, b"key")
    [answers] = gather_answers([devices.answer(plan)], plan)
    assert answers.counts.std() == pytest.approx(5, rel=0.05)
    with pytest.raises(BudgetError):
        devices.answer(plan_of(question, round=2))


@pytest.mark.parametrize("delta", ["-1e-6", "0.5", "nan", "1e-30", "some"])
def test_a_delta_out_of_range_is_refused(delta):
    with pytest.raises(InputError, match="delta must be"):
        delta_units(delta)
