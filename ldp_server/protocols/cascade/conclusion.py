"""One joint pass over every report, which corrects early labels and sharpens degrees."""

from __future__ import annotations

import numpy as np

from ldp_client.core.noise import flip_chance
from ldp_server.engine.contract import History, Setting
from ldp_server.inference.blocks import BlockModel
from ldp_server.inference.degrees import estimate_degrees
from ldp_server.inference.fitting import Fit
from ldp_server.inference.realisation import Findings
from ldp_server.inference.summary import summarise
from ldp_server.protocols.cascade.opening import choose_hubs
from ldp_server.protocols.cascade.reading import (
    degree_evidence,
    edge_count,
    pair_evidence,
    sightings,
)
from ldp_server.protocols.cascade.schedule import Schedule

_ITERATIONS = 10


def conclude(
    setting: Setting, model: BlockModel, schedule: Schedule, history: History, epsilon: int
) -> Findings:
    rng = setting.rng
    degrees = estimate_degrees(degree_evidence(history, sightings(history, schedule.degrees)), rng)

    silent = np.flatnonzero(schedule.silent)
    ranking = silent[np.argsort(-degrees.mean[silent])]
    silent_hubs = choose_hubs(degrees.mean, ranking, float(flip_chance(epsilon)))
    hubs = np.concatenate([schedule.hubs, silent_hubs])
    model.admit(silent, silent_hubs, degrees)

    fit = Fit(model, pair_evidence(history, schedule, epsilon, hubs), rng)
    fit.run(np.flatnonzero(model.weights > 0), _ITERATIONS)

    summary = summarise(fit, degrees.sequence(2 * edge_count(history, degrees), rng))
    core = np.flatnonzero(schedule.core & schedule.present)
    return Findings(summary, degrees.mean, fit.evidence, core[np.argsort(schedule.rank[core])])
