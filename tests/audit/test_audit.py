"""The audit comes near an honest claim, and catches methods that were broken on purpose."""

import argparse
import dataclasses
import math

import numpy as np
import pytest
from scipy.stats import binom

import simulator.audit
from ldp_client.core import mechanisms, noise, questions
from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.plans import decode_plan
from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_client.core.questions import Bits, Counts
from ldp_client.core.responder import Responder
from ldp_common.errors import InputError
from ldp_server.engine.contract import Protocol
from ldp_server.engine.release import Guarantee, Release
from simulator.audit import audit, private_methods, slow_methods
from simulator.audit.guessing import Clues, Effort, Game, lower_bound, play
from simulator.audit.pairs import describe, pairs_by_kind
from simulator.central import tmf
from simulator.central.contract import CentralMethod
from simulator.cli import audit as command
from simulator.methods import METHODS

NOTHING = Release(Guarantee(1.0), np.zeros((0, 2), int))


def measure(method, pairs=6000, epsilon=UNIT):
    """A cached plan keeps its flip rate, which must not outlive a test that breaks it."""
    decode_plan.cache_clear()
    try:
        return audit(method, epsilon, Effort(math.inf, pairs), seed=1)
    finally:
        decode_plan.cache_clear()


@pytest.fixture
def enrol(monkeypatch):
    """Adds a protocol called "new" that asks `rounds(nodes)`."""

    def add(rounds, max_rounds, ends=1):
        def step(setting, state, history):
            return state, [*rounds(setting.nodes), NOTHING][len(history)]

        monkeypatch.setitem(METHODS, "new", Protocol("new", "", max_rounds, ends, function=step))
        assert "new" in private_methods()

    return add


def counts(nodes, epsilon, groups=1, **options):
    everyone = np.ones(nodes, bool)
    return Counts(epsilon=epsilon, asked=everyone, groups=np.arange(nodes) % groups, **options)


@pytest.mark.parametrize(
    ("method", "pairs", "least"),
    [("rr", 20_000, 0.85), ("dgg", 20_000, 0.85), ("ldpgen", 40_000, 0.75), ("tmf", 300_000, 0.7)],
)
def test_the_bound_comes_near_an_honest_claim(method, pairs, least):
    assert least < measure(method, pairs).bound <= 1


@pytest.mark.parametrize("method", [m for m in private_methods() if m not in slow_methods()])
def test_every_method_is_enrolled_and_passes(method):
    finding = audit(method, 4 * UNIT, Effort(seconds=0.5), seed=1)
    assert sum(result.pairs for result in finding.results) > 0
    assert not finding.leaks


@pytest.mark.parametrize("method", ["dgg", "ldpgen"])
def test_catches_half_the_noise(monkeypatch, method):
    def halved(stream, epsilon, members, width):
        return noise.two_sided_geometric(stream, 2 * epsilon, members, width)

    monkeypatch.setattr(mechanisms, "two_sided_geometric", halved)
    assert measure(method).leaks


def test_catches_a_wrong_flip_rate(monkeypatch):
    # Flipping with half the chance exp(-epsilon) keeps the truth too often.
    monkeypatch.setattr(questions, "flip_chance", lambda epsilon: noise.decay(epsilon) / 2)
    assert measure("rr").leaks


def test_catches_noise_reused_between_rounds(monkeypatch, enrol):
    enrol(lambda nodes: [[counts(nodes, UNIT // 4, groups)] for groups in (2, 3)], 2, ends=2)
    assert not measure("new").leaks
    honest = Responder._stream
    monkeypatch.setattr(
        Responder,
        "_stream",
        lambda self, plan, q: honest(self, dataclasses.replace(plan, round=1), q),
    )
    assert measure("new").leaks


def test_catches_noise_reused_between_studies(monkeypatch):
    monkeypatch.setattr(Responder, "_stream", lambda self, plan, question: RandomStream(bytes(32)))
    assert measure("dgg").leaks
    assert measure("rr").leaks


@pytest.mark.parametrize(("method", "kept"), [("ldpgen", (1, 0)), ("dgg", (0, 1))])
def test_catches_noise_shared_by_groups_or_members(monkeypatch, method, kept):
    honest = RandomStream.words
    monkeypatch.setattr(
        RandomStream,
        "words",
        lambda self, members, slots: honest(self, members * kept[0], slots * kept[1]),
    )
    assert measure(method).leaks


def test_catches_a_pair_reported_by_both_ends(monkeypatch):
    monkeypatch.setattr(
        Bits, "span", lambda self, members: np.full(len(members), len(self.scope) - 1)
    )
    assert measure("rr").bound > 1.5


def test_catches_a_pair_asked_again_in_a_round_that_only_large_studies_have(monkeypatch, enrol):
    def rounds(nodes):
        return [[counts(nodes, UNIT, oriented=True)]] * (1 if nodes < 5000 else 2)

    enrol(rounds, max_rounds=2)
    monkeypatch.setattr(Accountant, "after", lambda self, plan: self)
    assert measure("new").bound > 1.5


def test_catches_the_swapped_threshold_of_tmf(monkeypatch):
    def swapped(epsilon, pairs, edges):
        sparsity = math.log(pairs / edges - 1)
        if epsilon < sparsity:
            return sparsity / (2 * epsilon)
        return math.log(pairs / (2 * edges) + math.expm1(epsilon) / 2) / epsilon

    monkeypatch.setattr(tmf, "threshold", swapped)
    assert measure("tmf", 50_000).leaks


def test_catches_a_central_method_that_publishes_true_degrees():
    def synthesise(setting, edges, stream):
        degrees = np.bincount(edges.ravel(), minlength=setting.nodes)
        return dataclasses.replace(NOTHING, degrees=degrees)

    assert measure(synthesise).leaks


def test_a_rare_kind_of_pair_gets_its_own_game():
    hubs = np.arange(1000) < 2
    asked = [
        counts(1000, UNIT // 4),
        Bits(epsilon=UNIT // 2, asked=hubs, scope=hubs, oriented=True),
    ]
    found = {
        describe(kind): pairs
        for kind, pairs in pairs_by_kind(asked, np.random.default_rng(0)).items()
    }
    assert len(found) == 2
    assert found["counts 0.25 | counts 0.25 + bits 0.5"].tolist() == [[0, 1]]
    common = found["counts 0.25 | counts 0.25"]
    assert len(np.unique(common)) == common.size > 500


def test_catches_a_leak_only_in_what_is_said_of_one_hub(monkeypatch, enrol):
    def rounds(nodes):
        hub = np.arange(nodes) == 7
        about_hub = Bits(epsilon=UNIT, asked=~hub, scope=hub)
        return [[about_hub, Counts(epsilon=UNIT, asked=~hub, groups=-1 * hub, oriented=True)]]

    enrol(rounds, max_rounds=1)
    assert not measure("new").leaks
    monkeypatch.setattr(questions, "flip_chance", lambda epsilon: noise.decay(epsilon) / 2)
    assert measure("new").leaks


def test_the_bound_is_where_the_binomial_tail_equals_the_chance():
    loss = lower_bound(730, 270, 0.001)
    assert binom.sf(729, 1000, 1 / (1 + math.exp(-loss))) == pytest.approx(0.001)
    assert lower_bound(0, 0, 0.001) == lower_bound(3, 900, 0.001) == 0


def test_false_alarms_are_no_more_common_than_stated():
    """Many useless clues tempt the guesser to overfit, which must not raise the bound."""
    rng = np.random.default_rng(0)

    def run(present):
        told = present ^ (rng.random(len(present)) < 1 / (1 + math.e))
        clues = np.column_stack([told, rng.random((len(present), 20)) < 0.5])
        return Clues(clues, clues.astype(float))

    games = [play(Game("", 100, run), Effort(math.inf, 800), rng) for _ in range(200)]
    bounds = np.array([max(lower_bound(r.right, r.wrong, 0.05 / len(g)) for r in g) for g in games])
    assert np.median(bounds) > 0.5
    assert (bounds > 1).sum() <= binom.ppf(0.99, 200, 0.05)


def run_command(*arguments):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.execute(parser.parse_args(arguments))


def test_the_command_fails_only_above_the_claim(monkeypatch, capsys):
    arguments = "--method", "dgg", "--epsilon", "2", "--effort", "0.05"
    assert run_command(*arguments) == 0
    assert "passes" in capsys.readouterr().out
    monkeypatch.setattr(mechanisms, "two_sided_geometric", lambda *_: 0)
    assert run_command(*arguments) == 1
    assert "Above the claim: dgg." in capsys.readouterr().out


def test_a_slow_method_is_named_as_left_out_unless_all_are_asked_for(monkeypatch, capsys):
    monkeypatch.setattr("simulator.audit.METHODS", {name: METHODS[name] for name in ("dgg", "tmf")})
    monkeypatch.setitem(simulator.audit.METHODS, "tmf", CentralMethod("tmf", "", slow=True))
    for option, audited in ([], 2), (["--all"], 3):
        assert run_command("--effort", "0.01", *option) == 0
        output = capsys.readouterr().out
        assert output.count("passes") == audited
        assert ("slow: tmf." in output) == (not option)


@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [
        ("--method", "random", "reference line"),
        ("--method", "nonesuch", "no method"),
        ("--epsilon", "0", "epsilon must be"),
        ("--effort", "nan", "positive number"),
    ],
)
def test_the_command_refuses_bad_options(option, value, complaint):
    with pytest.raises(InputError, match=complaint):
        run_command(option, value)
