"""Rounds that close on arrivals, alone and under a fleet that wakes once a day."""

import math

import numpy as np
import pytest

from ldp_client.core.epsilon import UNIT
from ldp_common.errors import InputError
from ldp_server.engine.contract import RollingRound
from ldp_server.engine.pacing import GRACE_SECONDS, Pace, Rules
from ldp_server.engine.release import Guarantee, Release
from ldp_server.engine.rounds import Engine, design_study
from simulator.fleets import run_fleet
from simulator.fleets.population import Keys, Population
from tests.core.helpers import counts, devices
from tests.core.test_engine import protocol_of, scripted

DAY = 86_400.0


def in_waves(setting, state, history):
    """After joining, each member counts those of earlier waves, at the whole budget."""
    everyone = np.zeros(setting.nodes, int)
    if not history:
        return state, [counts(everyone, 1)]
    handed = sum((past[0].question.asked for past in history[1:]), everyone) > 0
    rest = setting.joined & ~handed
    if not rest.any() or (len(history) > 1 and history[-1][0].question.asked.sum() < 10):
        return state, Release(Guarantee(1.0), np.zeros((0, 2), int))
    groups, epsilon = (handed - 1, UNIT - 4) if handed.any() else (everyone, 1)
    return state, RollingRound([counts(groups, epsilon, asked=np.flatnonzero(rest))], 10)


def woken(nodes=200, **fleet):
    protocol = protocol_of(in_waves, 100)
    engine = Engine(design_study("s", protocol, nodes, UNIT), protocol, 0)
    edges = np.zeros((0, 2), int)
    population = Population.of(engine.study, edges, Keys.of(0), wake_seconds=DAY, **fleet)
    return engine, run_fleet("grpc", engine, population, list(map(str, range(nodes))))


def test_twenty_waves_take_one_day_and_each_member_is_in_one():
    engine, cost = woken()
    assert len(engine.rounds) == 21
    assert (sum(past.plan.asked.astype(int) for past in engine.rounds[1:]) == 1).all()
    assert cost.turnout == 1 and 47 < cost.study_hours <= 48 and cost.visits_mean <= 2


def test_absentees_cost_hours_and_not_days():
    _, cost = woken(dropout=0.02, max_rounds=2)
    assert cost.turnout == 0.99 and cost.study_hours < 80


def test_joining_stays_open_for_most_of_those_who_miss_a_wake():
    assert woken(missed_wakes=1 / 3)[1].turnout > 0.8


def test_a_study_that_cannot_reach_its_turnout_says_so():
    with pytest.raises(InputError, match="minimum turnout"):
        woken(nodes=20, dropout=0.6)


def test_one_sided_edges_are_listed_by_one_end():
    study = design_study("s", scripted(), 2000, UNIT)
    edges = np.arange(2000).reshape(-1, 2)
    listed = Population.of(study, edges, Keys.of(0), one_sided=0.5).contacts.sizes.reshape(-1, 2)
    assert listed.any(axis=1).all() and listed.mean(axis=0) == pytest.approx(0.75, abs=0.05)
    assert Population.of(study, edges, Keys.of(0), directed=True).contacts[0].tolist() == [1]
    assert not Population.of(study, edges, Keys.of(0), directed=True).contacts.sizes[1::2].any()


class Paced:
    """Ten members, who are asked in round 1 and then as `later` says."""

    def __init__(self, *later, deadline=600):
        protocol = scripted([counts([0] * 10, 1)], *later)
        self.engine = Engine(design_study("s", protocol, 10, UNIT), protocol, 0)
        self.engine.intermittent = True
        self.pace = Pace(self.engine, Rules(deadline))
        self.advance(0)

    def advance(self, now):
        self.engine.advance()
        self.pace.open(now)

    def answer(self, members, gap=0, start=0):
        for turn, member in enumerate(members):
            self.pace.note_visit(member)
            self.engine.receive(devices(10, {member: []}).answer(self.engine.rounds[-1].plan))
            self.pace.note_arrival(start + turn * gap)
        return self.pace.closes_at()

    def visit(self, members):
        for member in members:
            self.pace.note_visit(member)
        return self.pace.closes_at()


def test_a_round_waits_below_half_and_then_for_a_deadline_after_its_last_report():
    study = Paced()
    assert study.answer(range(4)) == study.visit([*range(4)] * 5) == math.inf
    assert Paced().answer(range(5), start=1000) == 1600
    assert Paced().answer(range(10)) == -math.inf


def test_a_short_deadline_does_not_cut_off_a_slow_fleet():
    assert Paced(deadline=1).answer(range(5), gap=100) > 400 + 100


def test_devices_that_come_back_close_a_round_but_restarts_and_polling_do_not():
    study = Paced()
    for member in range(9):
        study.answer([member])
        assert study.visit([member] * 5) >= 600
    assert study.visit([0, 0, 0, 1]) == 600
    assert study.visit([2]) < 0


def test_the_clock_does_not_run_during_an_outage():
    study = Paced()
    study.answer(range(6))
    for now in range(100, 1000):
        study.pace.interrupt(now)
    assert study.pace.closes_at() > 1000 + 600


def test_a_wave_waits_for_a_sleeping_fleet_but_not_for_one_who_took_its_plan():
    study = Paced(RollingRound([counts([0] * 10, 1)], 2))
    study.answer(range(10))
    study.advance(5)
    assert study.pace.closes_at() == math.inf
    assert study.engine.rounds[1].hand_to(3) and study.engine.rounds[1].hand_to(4)
    assert study.answer([3], start=7) == 7 + GRACE_SECONDS
