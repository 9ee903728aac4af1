"""How well two samples, partitions or rankings agree."""

import numpy as np

from ldp_common.arrays import Floats, Ints


def wasserstein(first: Floats | Ints, second: Floats | Ints) -> float:
    """The earth mover's distance between two samples of one size."""
    return float(np.abs(np.sort(first) - np.sort(second)).mean())


def relative_distance(original: Floats | Ints, synthetic: Floats | Ints) -> float:
    """The same distance over the original's mean, unless that is 0."""
    return wasserstein(original, synthetic) / (float(original.mean()) or 1)


def hellinger(first: Ints, second: Ints) -> float:
    """Between two samples of categories: 0 for equal shares, 1 if they have none in common."""
    (kinds, counts), (others, other_counts) = (
        np.unique(sample, return_counts=True) for sample in (first, second)
    )
    if not len(first) or not len(second):
        return float(len(first) != len(second))
    _, here, there = np.intersect1d(kinds, others, assume_unique=True, return_indices=True)
    overlap = np.sqrt(counts[here] * other_counts[there] / (len(first) * len(second))).sum()
    return max(round(1 - float(overlap), 12), 0.0) ** 0.5


def classes_of(labels: Ints) -> Ints:
    """The labels renumbered from 0 without gaps. Unknown ones stay -1."""
    classes, known = np.full(labels.shape, -1), labels >= 0
    classes[known] = np.unique(labels[known], return_inverse=True)[1]
    return classes


def adjusted_rand(first: Ints, second: Ints) -> float:
    """1 for the same partition, about 0 for unrelated ones. Labels are from 0 to 2^31."""

    def pairs_together(labels: Ints) -> int:
        sizes = np.unique(labels, return_counts=True)[1]
        return int((sizes * (sizes - 1) // 2).sum())

    in_first, in_second = pairs_together(first), pairs_together(second)
    in_both = pairs_together(first.astype(np.int64) << 32 | second)
    if in_first == in_second == in_both:
        return 1.0
    by_chance = in_first * in_second / (len(first) * (len(first) - 1) // 2)
    return (in_both - by_chance) / ((in_first + in_second) / 2 - by_chance)


def ndcg(gains: Floats, scores: Floats, top: int) -> float:
    """The discounted gain of the `top` highest scores, as a share of the best possible."""
    # Tied nodes share their gains: the order of the nodes must earn nothing.
    _, tie, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    ranked = np.repeat(np.bincount(tie, gains) / sizes, sizes)[:top]
    discounts = np.log2(np.arange(len(ranked)) + 2)
    return float((ranked / discounts).sum() / (np.sort(gains)[::-1][:top] / discounts).sum())


def auroc(positives: Floats | Ints, negatives: Floats | Ints) -> float:
    """The chance that a positive scores above a negative, a tie counting half."""
    if not len(positives) or not len(negatives):
        return 0.5
    ordered = np.sort(negatives)
    below = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def macro_f1(truth: Ints, guess: Ints) -> float:
    """The mean F1 score of the classes that occur in either."""
    totals = np.bincount(np.concatenate([truth, guess]))
    hits = np.bincount(truth[truth == guess], minlength=len(totals))
    return float((2 * hits[totals > 0] / totals[totals > 0]).mean())
