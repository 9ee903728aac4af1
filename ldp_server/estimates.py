"""Small estimators that the published methods share."""

from __future__ import annotations

import numpy as np

from ldp_client.arrays import Floats, Ints
from ldp_server.answers import Answers


def norm_sub(noisy: Floats | Ints) -> Floats:
    """The nearest values that are not negative and have the same sum.

    Clamping alone would keep all the upward noise, and inflate the sum by it.
    """
    total = noisy.sum()
    if total <= 0:
        return np.zeros(len(noisy))
    descending = np.sort(noisy)[::-1]
    shift = ((np.cumsum(descending) - total) / np.arange(1, len(noisy) + 1)).max()
    return np.maximum(noisy - shift, 0)


def filled_counts(answers: Answers) -> Floats:
    """A row of counts for every member. Those who dropped out get the mean of the others."""
    mean = answers.counts.sum(0) / max(len(answers.members), 1)
    rows = np.tile(mean, (len(answers.answered), 1))
    rows[answers.members] = answers.counts
    return rows


def possible_degrees(noisy: Floats) -> Floats:
    """Noisy degrees, brought within what a simple graph allows."""
    return np.minimum(norm_sub(noisy), len(noisy) - 1)
