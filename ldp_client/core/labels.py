"""A member's private label: randomised once, and then only ever repeated.

Of L declared labels, the true one is kept with probability e^epsilon / (e^epsilon + L - 1), and
each other is given with probability 1 / (e^epsilon + L - 1). So any two labels give any answer
with odds of at most e^epsilon. A member with no label, or an undeclared one, answers uniformly,
which is the average of those distributions and so is within the same odds of each.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ldp_client.core.noise import WORD, RandomStream, decay
from ldp_client.core.questions import Counts
from ldp_common.arrays import Ints
from ldp_common.errors import MalformedError

MAX_CHOICES = 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class Label(Counts):
    """What is your randomised label? One number below `choices`. It reads no list of contacts."""

    choices: int

    def __post_init__(self) -> None:
        plain = not (self.oriented or self.gaussian or self.sparse)
        if not (plain and 2 <= self.choices <= MAX_CHOICES and len(self.group_sizes) == 1):
            raise MalformedError("the plan has a malformed label question")

    @property
    def bounds(self) -> tuple[int, Ints]:
        return 0, np.array([self.choices - 1])


def truthful_share(epsilon: int, choices: int) -> Fraction:
    """The answer is the true label this often, and otherwise is uniform over all the labels."""
    return 1 - Fraction(choices * _words_for_each(epsilon, choices), WORD)


def randomised_labels(
    labels: Ints, choices: int, epsilon: int, members: Ints, stream: RandomStream
) -> Ints:
    """Each label owns an equal run of the 64-bit words, and the true one owns the rest as well."""
    each = _words_for_each(epsilon, choices)
    words, spare = (stream.words(members, np.full_like(members, slot)) for slot in (0, 1))
    known = (labels >= 0) & (labels < choices)
    own = np.where(known, labels, (spare % choices).astype(np.int64))
    drawn = (words // each).clip(max=choices).astype(np.int64)
    return np.where(drawn < choices, drawn, own)


def _words_for_each(epsilon: int, choices: int) -> int:
    """Rounded up, which is toward more noise."""
    ratio = decay(epsilon)
    return math.ceil(WORD * ratio / (1 + (choices - 1) * ratio))
