"""Estimates for many small, noisy cells, each under a prior learnt from them all."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.inference.blocks import LEVELS, BlockModel

_HUB_LEVELS = np.array([0.0001, 0.002, 0.006, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.99])


def shrunk_affinity(
    model: BlockModel, seen: Flags, expected: Floats, score: Floats, information: Floats
) -> tuple[Floats, Floats]:
    """The posterior mean and geometric mean of each affinity. Updates `model.level_priors`.

    The evidence on one affinity is summed up as the Poisson count over a background that has
    the same score and information. Plain EM would crawl wherever the background dominates.
    """
    inside = np.eye(model.count, dtype=bool)
    volumes = model.block_volumes(seen)
    unit = np.where(inside, volumes.sum() / volumes, 1) / (model.weights.sum() + 1)
    expected, score, information = np.array([expected, score, information]) / (1 + inside)
    expected = np.maximum(expected, information) + 1e-9
    signal = np.clip(information / expected, 1e-6, 1)
    observed = np.maximum(expected + score, 0) / signal
    change = (unit / model.affinity)[..., None] * LEVELS - 1
    log = observed[..., None] * np.log1p(signal[..., None] * change) - expected[..., None] * change
    likelihoods = softmax(log, axis=-1) + 1e-30

    mean, typical, mass = unit.copy(), unit.copy(), np.outer(volumes, volumes)
    for prior, cells, weights in zip(
        model.level_priors, (inside, ~inside), (np.sqrt(mass), mass), strict=True
    ):
        if not cells.any():
            continue
        cases, weights = likelihoods[cells], weights[cells] / weights[cells].sum()
        for _ in range(3):
            learnt = prior * ((weights / (cases @ prior)) @ cases)
            prior[:] = np.convolve(learnt, [0.01, 0.98, 0.01], "same") + 1e-6
        posterior = cases * prior / (cases @ prior)[:, None]
        mean[cells] *= posterior @ LEVELS
        typical[cells] *= np.exp(posterior @ np.log(LEVELS))
    return mean, typical


def shrunk_hub_chances(signs: Ints, blocks: Ints, count: int, flip: float) -> Floats:
    """For each hub and block, the posterior mean chance of an edge to a member."""
    one = flip + (1 - 2 * flip) * _HUB_LEVELS
    log_by_sign = np.array([np.log1p(-one), np.zeros(len(one)), np.log(one)])
    cells = (np.arange(signs.shape[1]) * count + blocks[:, None]) * 3 + signs + 1
    accountant = np.bincount(cells.ravel(), minlength=3 * count * signs.shape[1]).reshape(
        -1, count, 3
    )
    posterior = likelihoods = softmax(accountant @ log_by_sign, axis=2)
    for _ in range(3):
        posterior = likelihoods * (posterior.mean(axis=1, keepdims=True) + 0.005)
        posterior /= posterior.sum(axis=2, keepdims=True)
    return posterior @ _HUB_LEVELS
